//! Do the two sides of a comparison suit its operator?

use crate::diagnostic::{Code, Diagnostic, Severity, suggest};
use crate::expr::{Comparison, Condition, Expr, Op, Ref};
use crate::graph::{Graph, Node};
use crate::print;
use crate::source::Span;
use crate::types::Type;
use crate::value::Value;

pub fn check(graph: &Graph, node: &Node, condition: &Condition, found: &mut Vec<Diagnostic>) {
    for comparison in condition.comparisons().into_iter().filter(|it| it.item_key.is_none()) {
        if let (Expr::Ref(left), Expr::Value(right)) = (&comparison.left, &comparison.right)
            && matches!(comparison.op, Op::Is | Op::IsNot | Op::Same | Op::Differs)
            && let Some(error) = impossible_value(graph, left, &print::text(right), comparison.span)
        {
            // A flow with such a `when` has always run.
            let severity = if node.type_name == "switch" { Severity::Error } else { Severity::Warning };
            found.push(Diagnostic { severity, ..error });
        }
        if let Some((message, hint)) = mismatch(graph, comparison) {
            found.push(Diagnostic::warning(Code::UnlikeTypes, comparison.span, message).hint(hint));
        }
    }
}

/// An error if the reference can never have this value. Any may be blank.
pub fn impossible_value(graph: &Graph, reference: &Ref, value: &str, span: Span) -> Option<Diagnostic> {
    let choices = graph.choices(reference).filter(|all| !value.is_empty() && !all.iter().any(|it| **it == *value))?;
    let message = format!("`{}` is never `{value}`", graph.spell(reference));
    let hint = suggest(value, choices.iter().map(|choice| &**choice), "its values");
    Some(Diagnostic::error(Code::BadValue, span, message).hint(hint))
}

fn mismatch(graph: &Graph, comparison: &Comparison) -> Option<(String, &'static str)> {
    let Comparison { left, op, right, .. } = comparison;
    let left = graph.type_of(left);
    let suits = match op {
        Op::Is | Op::IsNot => matches!(left, Type::String | Type::Boolean),
        Op::StartsWith | Op::EndsWith => left == Type::String,
        Op::Contains | Op::NotContains => matches!(left, Type::String | Type::Array(_)),
        Op::Eq | Op::Ne => matches!(left, Type::Number | Type::Boolean),
        _ => !op.is_numeric() || left == Type::Number,
    };
    if !suits && left != Type::Any {
        let hint = match left {
            Type::String => "compare text with `is` or `contains`",
            Type::Number => "compare numbers with `=`, `>` and the like",
            _ => "`==`, `!=`, `empty` and `not empty` take any type",
        };
        return Some((format!("`{}` cannot take {} on its left", op.name(), left.described()), hint));
    }
    let wanted = match op {
        Op::Same | Op::Differs | Op::Is | Op::IsNot | Op::Eq | Op::Ne if left != Type::Any => left,
        _ if op.is_numeric() => Type::Number,
        _ => return None,
    };
    let unlike = match (&wanted, right) {
        (Type::Number, Expr::Value(value)) => Value::parse_number(&print::text(value)).is_none(),
        (Type::Boolean, Expr::Value(value)) => !matches!(&*print::text(value), "true" | "false" | "1" | "0"),
        (Type::String, Expr::Value(_)) | (_, Expr::Text(_)) => false,
        _ => wanted.is_unlike(&graph.type_of(right)),
    };
    let right = if let Expr::Value(value) = right { value.to_string() } else { graph.type_of(right).described() };
    let message = format!("this compares {} with {right}", wanted.described());
    unlike.then_some((message, "give both sides the same type"))
}
