//! Conditions. A comparison becomes an expression only where that means the same for every value that it can meet.

use std::collections::HashSet;

use leat_core::expr::{Comparison, Condition, Expr, Op, Ref, Root};
use leat_core::{Name, Type, Value, map, print};

use super::terms::{Term, quoted};
use super::{Importer, list};

pub fn negated(test: &str) -> String {
    match test.strip_prefix("not ") {
        Some(plain) if !plain.contains(' ') => plain.into(),
        _ if test.contains(' ') => format!("not ({test})"),
        _ => format!("not {test}"),
    }
}

impl Importer<'_> {
    pub(super) fn condition(&mut self, condition: &Condition) -> Value {
        let (parts, word, key, of_none) = match condition {
            Condition::Compare(comparison) => return self.comparison(comparison),
            Condition::Holds(value) => return self.string(value),
            Condition::All(parts) => (parts, " and ", "all", "true"),
            Condition::Any(parts) => (parts, " or ", "any", "false"),
        };
        let mut parts: Vec<_> = parts.iter().map(|part| self.condition(part)).collect();
        let bracketed = |test: &str| {
            if key == "all" && test.contains(" or ") && !test.contains(" or '')") {
                format!("({test})")
            } else {
                test.into()
            }
        };
        match parts.iter().map(|part| part.as_str().map(bracketed)).collect::<Option<Vec<_>>>() {
            _ if parts.is_empty() => of_none.into(),
            _ if parts.len() == 1 => parts.remove(0),
            Some(tests) => tests.join(word).into(),
            None => map! { key => parts }.into(),
        }
    }

    /// With its parts kept apart, so that a loop can test some of them before its first round.
    pub(super) fn condition_in_parts(&mut self, condition: &Condition) -> Value {
        match condition {
            Condition::Any(parts) if parts.len() > 1 => {
                map! { "any" => list(parts.iter().map(|it| self.condition(it))) }.into()
            }
            other => self.condition(other),
        }
    }

    fn comparison(&mut self, comparison: &Comparison) -> Value {
        if let Some(test) = self.as_expression(comparison) {
            return test.into();
        }
        let mut map = map! { "left" => self.string(&comparison.left) };
        map.extend(comparison.item_key.clone().map(|key| ("key".into(), key.into())));
        map.insert("op".into(), comparison.op.name().into());
        if !comparison.op.is_unary() {
            let right = self.value(&comparison.right);
            let number = right.as_str().and_then(Value::parse_exact_number).filter(|_| comparison.op.is_numeric());
            map.insert("right".into(), number.unwrap_or(right));
        }
        map.into()
    }

    fn as_expression(&mut self, Comparison { left, op, right, item_key, .. }: &Comparison) -> Option<String> {
        let reference = match left {
            Expr::Ref(it) if it.root != Root::Secrets && item_key.is_none() => it,
            _ => return None,
        };
        let it = self.term(reference).jinja();
        let may_be_null = self.may_be_null(reference);
        let text = self.text_beside(reference, right);
        let haystack = if may_be_null { format!("({it} or '')") } else { it.clone() };
        let written = if let Expr::Value(value) = right { print::text(value) } else { "".into() };
        Some(match (op, self.graph.type_of(left)) {
            (Op::Empty, _) => negated(&it),
            (Op::NotEmpty, _) => it,
            (Op::Null, _) => format!("{it} is none"),
            (Op::NotNull, _) => format!("{it} is not none"),
            (Op::Is, Type::String) => format!("{it} == {}", text?),
            (Op::IsNot, Type::String) if may_be_null => format!("{it} not in [none, {}]", text?),
            (Op::IsNot, Type::String) => format!("{it} != {}", text?),
            (Op::Is | Op::Eq, Type::Boolean) if written.eq_ignore_ascii_case("true") => it,
            (Op::Is | Op::Eq, Type::Boolean) if written.eq_ignore_ascii_case("false") => format!("{it} == false"),
            (Op::Eq, Type::Number) => format!("{it} == {}", Value::parse_exact_number(&written)?),
            (Op::Ne | Op::Gt | Op::Lt | Op::Ge | Op::Le, Type::Number) if !may_be_null => {
                format!("{it} {} {}", op.name().replace('≠', "!="), Value::parse_exact_number(&written)?)
            }
            // Every text contains the empty text in Jinja, and in Dify an empty one does not.
            _ if written.is_empty() => return None,
            (Op::Contains, Type::String) => format!("{} in {haystack}", quoted(&written)),
            (Op::NotContains, Type::String) => format!("{} not in {haystack}", quoted(&written)),
            (Op::StartsWith | Op::EndsWith, Type::String) if !haystack.contains('|') => {
                format!("{haystack}.{}({})", op.name().replace(' ', ""), quoted(&written))
            }
            _ => return None,
        })
    }

    /// The text that a reference is compared with, unless `check` would say that it never has that value.
    fn text_beside(&mut self, left: &Ref, right: &Expr) -> Option<String> {
        match right {
            Expr::Value(value) => self.possible_text(left, value).map(|text| quoted(&text)),
            Expr::Ref(it)
                if it.root != Root::Secrets && self.graph.type_of(right) == Type::String && !self.may_be_null(it) =>
            {
                Some(self.term(it).jinja())
            }
            _ => None,
        }
    }

    fn possible_text(&self, left: &Ref, value: &Value) -> Option<Name> {
        let text = print::text(value);
        if left.root == Root::Sys && &*left.field == "trigger" {
            return Some(self.trigger_name(&text));
        }
        let as_in_flow = Ref { field: self.renamed(left).into(), ..left.clone() };
        self.graph.choices(&as_in_flow).is_none_or(|choices| text.is_empty() || choices.contains(&text)).then_some(text)
    }

    fn renamed<'r>(&self, reference: &'r Ref) -> &'r str {
        if let Root::Step(node) = reference.root {
            self.renamed_field(node, &reference.field)
        } else {
            &reference.field
        }
    }

    /// The value and the keys, if there are several cases and each asks whether one and the same text is some word.
    pub(super) fn as_switch(&mut self, cases: &[Condition]) -> Option<(String, Vec<Name>)> {
        let mut values = HashSet::new();
        let mut keys = Vec::new();
        for case in cases {
            let (Condition::All(parts) | Condition::Any(parts)) = case else { return None };
            let [Condition::Compare(Comparison { left, op: Op::Is, right: Expr::Value(key), item_key: None, .. })] =
                &parts[..]
            else {
                return None;
            };
            let Expr::Ref(reference) = left else { return None };
            let key = self.possible_text(reference, key).filter(|key| !keys.contains(key) && &**key != "default")?;
            let term = Some(self.term(reference))
                .filter(|it| *it != Term::Null && self.graph.type_of(left) == Type::String)?;
            values.insert(term.printed());
            keys.push(key);
        }
        (values.len() == 1 && keys.len() > 1).then(|| (values.into_iter().collect(), keys))
    }
}
