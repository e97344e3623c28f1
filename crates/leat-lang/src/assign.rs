//! The `assign` step.

use leat_core::expr::{Expr, Ref, Root};
use leat_core::step::{Assignment, Change, Step};
use leat_core::{Code, Diagnostic, Node, Type};
use leat_yaml::{Entry, Keys};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let append = keys.optional("append");
    let set = if append.is_some() { keys.optional("set") } else { keys.required("set") };
    let read = lowering.read;
    let changes = [(set, Change::Set), (append, Change::Append)].into_iter();
    let entries = changes
        .flat_map(|(yaml, change)| yaml.map_or(&[][..], |it| read.entries(it)).iter().map(move |it| (it, change)));
    Step::Assign(entries.map(|(entry, change)| lowering.assignment(entry, change)).collect())
}

impl Lowering<'_> {
    /// A conversation variable by its name, or a loop's as `LOOP.NAME`.
    fn target(&mut self, Entry { key, key_span, .. }: &Entry) -> Ref {
        let Some((owner, name)) = key.split_once('.') else {
            return Ref::new(Root::Conversation, key.clone(), *key_span);
        };
        let root = self.resolve(owner, *key_span);
        let declares =
            |node: &Node| matches!(&node.step, Step::Loop(it) if it.variables.iter().any(|it| *it.0 == *name));
        let is_variable = match root {
            // A loop's `max` is still 0 while its own steps are being read, so this step is inside it.
            Root::Step(node) => {
                matches!(&self.graph[node].step, Step::Loop(it) if it.max == 0) && declares(&self.graph[node])
            }
            other => matches!(other, Root::Conversation | Root::Unknown),
        };
        if !is_variable {
            let message = format!("`{key}` is no variable of the conversation, or of a loop around this step");
            self.read.refuse::<()>(Code::BadReference, *key_span, message, "declare it under the loop's `variables`");
            return crate::reference::unknown(*key_span);
        }
        Ref::new(root, name, *key_span)
    }

    fn assignment(&mut self, entry: &Entry, change: Change) -> Assignment {
        let target = self.target(entry);
        let value = self.expr(&entry.value);
        let declared = self.graph.field_type(&target).unwrap_or_default();
        let wanted = match (change, &declared) {
            (Change::Append, Type::Array(_)) if matches!(self.graph.type_of(&value), Type::Array(_)) => {
                declared.clone()
            }
            (Change::Append, Type::Array(_)) => declared.item(),
            (Change::Append, Type::String) => Type::Any,
            (Change::Append, Type::Number | Type::Boolean | Type::Object(_)) => {
                let message = format!("`{}` is {}, so nothing can be appended to it", entry.key, declared.described());
                self.read.report(Diagnostic::error(Code::WrongType, entry.key_span, message).hint("use `set`"));
                Type::Any
            }
            _ => declared,
        };
        let given = self.graph.type_of(&value);
        // Text converts to any type that it can be parsed as. Before the run, that can be checked only for a literal.
        let fault = match &value {
            Expr::Value(value) => wanted.accept(value).err(),
            _ => (given != Type::String && wanted.is_unlike(&given))
                .then(|| format!("must be {}, but is {}", wanted.described(), given.described())),
        };
        if let Some(fault) = fault {
            let warning = Diagnostic::warning(Code::UnlikeTypes, entry.value.span, format!("this {fault}"));
            self.read.report(warning.hint("the step will fail; change the value, or the variable's `type`"));
        }
        Assignment { target, change, value }
    }
}
