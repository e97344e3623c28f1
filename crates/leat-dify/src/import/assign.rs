//! Variable assigners. An operation that `assign` has no key for becomes an expression.

use leat_core::expr::{Expr, Root};
use leat_core::step::{Assignment, Change};
use leat_core::{Map, Name, Value, map, print};

use super::terms::Term;
use super::{Importer, without_empty};

impl Importer<'_> {
    /// A step sets first and then appends, and names a variable once in each, so some nodes need several.
    pub(super) fn assign(&mut self, assignments: &[Assignment]) -> Vec<Map> {
        let mut groups = Vec::<(Map, Map)>::new();
        for assignment in assignments {
            let Some(key) = self.target(assignment) else { continue };
            let appends = assignment.change == Change::Append;
            let has_room = |(set, append): &(Map, Map)| {
                if appends { !append.contains_key(&key) } else { append.is_empty() && !set.contains_key(&key) }
            };
            groups.extend((!groups.last().is_some_and(has_room)).then(Default::default));
            let value = self.assigned(assignment);
            groups.last_mut().map(|(set, append)| if appends { append } else { set }.insert(key, value));
        }
        let id = self.current;
        let step = |(index, (set, append))| {
            let head = if index == 0 {
                self.head(id)
            } else {
                map! { "id" => self.ids.fresh(&self.ids.get(id)) }
            };
            head.into_iter()
                .chain(without_empty(map! { "type" => "assign", "set" => set, "append" => append }))
                .collect()
        };
        groups.into_iter().enumerate().map(step).collect()
    }

    fn target(&mut self, Assignment { target, .. }: &Assignment) -> Option<Name> {
        match target.root {
            Root::Conversation if self.graph.field_type(target).is_some() => Some(target.field.clone()),
            Root::Step(node) => Some(format!("{}.{}", self.ids.get(node), target.field).into()),
            _ => {
                let hint = "choose a conversation variable or a loop's variable in Dify's editor";
                self.refuse(target.span, "this is no variable that can be assigned", hint);
                None
            }
        }
    }

    fn assigned(&mut self, Assignment { target, change, value }: &Assignment) -> Value {
        let old = self.term(target).jinja();
        let expression = |text: String| Value::from(Term::Jinja(text).printed());
        match (change, value) {
            (Change::Clear, _) => self.graph.field_type(target).unwrap_or_default().blank(),
            (Change::RemoveFirst, _) => expression(format!("{old}[1:]")),
            (Change::RemoveLast, _) => expression(format!("{old}[:-1]")),
            // In Dify, null changes nothing.
            (Change::Replace | Change::Arithmetic(_), Expr::Value(Value::Null)) => expression(old),
            (Change::Replace, Expr::Ref(new)) if self.may_be_null(new) => {
                self.term(new).filtered(&format!("default({old})")).printed().into()
            }
            (Change::Arithmetic(sign), Expr::Ref(by)) => {
                let neutral = if matches!(sign, '+' | '-') { "default(0)" } else { "default(1)" };
                let term = self.term(by);
                let by = if self.may_be_null(by) { term.filtered(neutral) } else { term };
                expression(format!("{old} {sign} {}", by.jinja()))
            }
            (Change::Arithmetic(sign), Expr::Value(by)) => expression(format!(
                "{old} {sign} {}",
                Value::parse_exact_number(&print::text(by)).unwrap_or(by.clone())
            )),
            _ => self.value(value),
        }
    }
}
