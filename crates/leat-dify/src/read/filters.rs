//! Metadata filters. One that is not carried out is an error, since it may be what keeps tenants apart.

use leat_core::expr::{Bindings, Expr};
use leat_core::{Code, Value, print};

use super::models::Special;
use super::{Data, Lowering};

impl Lowering<'_> {
    /// Of a node, or of a basic app's `dataset_configs`.
    pub(super) fn metadata_filter(&self, owner: Data<'_>, special: Special<'_>) -> Bindings {
        let mode = owner.get("metadata_filtering_mode");
        self.filter_by(mode, owner.get("metadata_filtering_conditions"), special)
    }

    pub(super) fn filter_by(&self, mode: Data<'_>, all: Data<'_>, special: Special<'_>) -> Bindings {
        let refuse = |at: Data<'_>, what: &str| {
            let hint = "filter by `is`, `=` or `in`, once for each name, and join the conditions by `and`";
            self.error(Code::Unsupported, at.span, format!("leat cannot filter documents {what}"), hint);
        };
        match mode.text() {
            "" | "disabled" => return Vec::new(),
            "manual" => {}
            _ => refuse(mode, "by conditions that a model writes"),
        }
        let is_any = all.get("logical_operator").text() == "or";
        let mut filter = Vec::<(_, Vec<Expr>)>::new();
        for condition in all.get("conditions").items().filter(|_| mode.text() == "manual") {
            let name = condition.get("name").name();
            let operator = condition.get("comparison_operator");
            let Some(values) = self.wanted_values(operator, condition.get("value"), special) else {
                refuse(operator, &format!("by `{}` with this value", operator.text()));
                continue;
            };
            match filter.iter().position(|(known, _)| *known == name) {
                Some(known) if is_any => filter[known].1.extend(values),
                None if !is_any || filter.is_empty() => filter.push((name, values)),
                _ => refuse(condition, "by this condition beside the earlier ones"),
            }
        }
        let one_or_all = |mut values: Vec<Expr>| if values.len() == 1 { values.remove(0) } else { Expr::Array(values) };
        filter.into_iter().map(|(name, values)| (name, one_or_all(values))).collect()
    }

    fn wanted_values(&self, operator: Data<'_>, value: Data<'_>, special: Special<'_>) -> Option<Vec<Expr>> {
        let text = |text: &str| Expr::from(self.template_of(text, value.span, special));
        match (operator.text(), self.value(value)) {
            ("is" | "=", Value::String(one)) => Some(vec![text(&one)]),
            ("is" | "=", number @ Value::Number(_)) => Some(vec![Expr::Value(number)]),
            ("in", Value::Array(each)) => Some(each.iter().map(|it| text(&print::text(it))).collect()),
            ("in", Value::String(all)) if !all.contains("{{") => {
                Some(all.split(',').map(|it| text(it.trim())).collect())
            }
            _ => None,
        }
    }
}
