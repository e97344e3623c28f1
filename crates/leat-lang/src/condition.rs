//! The conditions of `if`, `when` and `until`.

use leat_core::expr::{Comparison, Condition, Expr, Op};
use leat_core::{Code, Diagnostic};
use leat_yaml::{Data, Yaml};

use crate::Lowering;

impl Lowering<'_> {
    pub(crate) fn condition(&mut self, yaml: &Yaml) -> Option<Condition> {
        let read = self.read;
        if let Some(text) = yaml.spelling() {
            return self.truth(text, yaml).map(Condition::Holds);
        }
        let mut keys = read.keys(yaml, "a condition")?;
        if let Some(group) = ["all", "any"].into_iter().find(|key| yaml.get(key).is_some()) {
            let parts = read.list(keys.required(group)?, 1).iter().filter_map(|it| self.condition(it)).collect();
            return Some(if group == "all" { Condition::All(parts) } else { Condition::Any(parts) });
        }
        let left = keys.required("left").map(|it| self.varying(it, "left"));
        let item_key = keys.optional("key").and_then(|it| read.text(it));
        let op = keys.required("op").and_then(|it| read.choice(it, "operator", Op::SPELLINGS));
        let right = if op.is_none_or(Op::is_unary) { keys.optional("right") } else { keys.required("right") };
        let right = right.and_then(|it| self.right(it, op));
        let op = op?;
        let right = if op.is_unary() { Expr::default() } else { right? };
        Some(Condition::Compare(Comparison { left: left?, op, right, item_key, span: yaml.span }))
    }

    /// An expression, with or without its braces.
    fn truth(&mut self, text: &str, yaml: &Yaml) -> Option<Expr> {
        if text.trim().is_empty() {
            return self.read.refuse(Code::BadValue, yaml.span, "this condition is blank", "write an expression");
        }
        let text = text.trim();
        let bare = !text.contains("{{");
        let value = match bare && !self.is_path(text) {
            true => Expr::Formula(self.expression(text, yaml.span)?.into()),
            false if bare => Expr::Ref(self.reference(text, yaml.span)?),
            false => self.parse_template(Some(text), yaml.span).into(),
        };
        self.forbid_secrets(&value);
        if matches!(value, Expr::Text(_)) {
            let whole = text.replace("${{", "").replace("{{", "").replace("}}", "");
            let hint = format!(
                "write one expression, with no braces inside: `{}`",
                whole.split_whitespace().collect::<Vec<_>>().join(" ")
            );
            return self.read.refuse(Code::BadReference, yaml.span, "this is text, so it would always hold", hint);
        }
        Some(value)
    }

    /// A value that has to come from a reference.
    pub(crate) fn varying(&mut self, yaml: &Yaml, key: &str) -> Expr {
        let left = self.filled_template(yaml);
        if let Some(text) = left.as_literal() {
            let error = Diagnostic::error(
                Code::BadReference,
                yaml.span,
                format!("`{key}` has no reference, so it never changes"),
            );
            self.read.report(error.hint(format!("put what it reads in braces, as in \"{{{{ {text} }}}}\"")));
        }
        left.into()
    }

    fn right(&mut self, yaml: &Yaml, op: Option<Op>) -> Option<Expr> {
        match yaml.data {
            Data::List(_) if matches!(op, None | Some(Op::In | Op::NotIn | Op::AllOf)) => Some(self.expr(yaml)),
            Data::List(_) | Data::Map(_) => {
                self.read.wrong_type(yaml, "text, a number or a boolean", "only `in` and `not in` take a list")
            }
            // TACO takes `right` as it is written, so braces that hold no path are text.
            _ if let Some(text) = yaml.spelling().filter(|text| text.contains("{{") && !text.contains(['.', '"'])) => {
                let warning =
                    Diagnostic::warning(Code::BadReference, yaml.span, "this is compared as text, braces and all");
                self.read
                    .report(warning.hint("a reference is `{{ step.field }}`; the braces alone are `{{ \"{{\" }}`"));
                Some(Expr::Value(text.clone().into()))
            }
            _ => Some(self.expr(yaml)),
        }
    }
}
