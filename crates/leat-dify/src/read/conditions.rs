//! Conditions, and the nodes that are made of them.

use leat_core::expr::{Comparison, Condition, Expr, Op};
use leat_core::step::{Filter, List, Step};
use leat_core::{Name, NodeId, Value};

use super::{Data, Lowering};

/// Besides those that flows have too.
const OPERATORS: [(&str, Op); 6] = [
    ("start with", Op::StartsWith),
    ("end with", Op::EndsWith),
    ("is null", Op::Null),
    ("not exists", Op::Null),
    ("is not null", Op::NotNull),
    ("exists", Op::NotNull),
];

pub fn if_else(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let cases = if data.get("cases").exists() { data.get("cases").items().collect() } else { vec![data] };
    let case = |case: Data<'_>| {
        let operator = case.get("logical_operator");
        lowering.conditions(case.get("conditions"), operator).unwrap_or_else(|| joined(Vec::new(), operator))
    };
    Step::Branch(cases.into_iter().map(case).collect())
}

pub fn list(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let filter = |it: Data<'_>| {
        let key = it.get("key").name();
        Some(Filter { op: lowering.operator(it)?, right: lowering.right(it, &key), key })
    };
    let conditions = data.get("filter_by").enabled().into_iter().flat_map(|it| it.get("conditions").items());
    Step::List(Box::new(List {
        over: lowering.selected(data.get("variable")),
        filters: conditions
            .filter(|it| !lowering.lacks_operator(*it, "it filters nothing out"))
            .filter_map(filter)
            .collect(),
        nth: data.get("extract_by").enabled().map(|it| lowering.template(it.get("serial"))),
        order: data.get("order_by").enabled().map(|it| (it.get("key").name(), it.get("value").text() == "desc")),
        limit: data.get("limit").enabled().and_then(|it| it.get("size").count()).map(|size| size as usize),
    }))
}

fn joined(parts: Vec<Condition>, operator: Data<'_>) -> Condition {
    if operator.text() == "or" { Condition::Any(parts) } else { Condition::All(parts) }
}

impl Lowering<'_> {
    /// `None` if there are none.
    pub(super) fn conditions(&self, list: Data<'_>, operator: Data<'_>) -> Option<Condition> {
        let parts: Vec<_> = list.items().filter_map(|it| self.condition(it)).collect();
        (!parts.is_empty()).then(|| joined(parts, operator))
    }

    fn condition(&self, data: Data<'_>) -> Option<Condition> {
        let left = self.selected(data.get("variable_selector"));
        let compare = |it: Data<'_>, item_key: Option<Name>| {
            if self.lacks_operator(it, "the condition never holds") {
                return Some(Condition::Any(Vec::new()));
            }
            let right = self.right(it, item_key.as_deref().unwrap_or_default());
            let span = it.get("comparison_operator").span;
            Some(Condition::Compare(Comparison { left: left.clone(), op: self.operator(it)?, right, item_key, span }))
        };
        let of_files = data.get("sub_variable_condition");
        let is_about_items = matches!(data.get("comparison_operator").text(), "contains" | "not contains" | "all of");
        match Vec::from_iter(of_files.get("conditions").items().filter(|_| is_about_items)) {
            none if none.is_empty() => compare(data, None),
            each => Some(joined(
                each.into_iter().filter_map(|it| compare(it, Some(it.get("key").name()))).collect(),
                of_files.get("logical_operator"),
            )),
        }
    }

    fn lacks_operator(&self, condition: Data<'_>, outcome: &str) -> bool {
        let operator = condition.get("comparison_operator");
        if operator.is_blank() {
            self.warn_of_blank(operator.span, "operator in this condition", outcome);
        }
        operator.is_blank()
    }

    fn operator(&self, condition: Data<'_>) -> Option<Op> {
        // Unquoted, the operator `null` is YAML's null.
        let Some(word) = condition.get("comparison_operator").yaml else { return Some(Op::Null) };
        self.read.choice(word, "operator", &[Op::SPELLINGS, &OPERATORS].concat())
    }

    /// `key` is the part of a file that it is compared with, if any.
    fn right(&self, condition: Data<'_>, key: &str) -> Expr {
        match self.expr(condition.get("value")) {
            Expr::Value(Value::String(text)) if key == "extension" && !text.is_empty() && !text.starts_with('.') => {
                Expr::Value(format!(".{}", text.to_lowercase()).into())
            }
            other => other,
        }
    }
}
