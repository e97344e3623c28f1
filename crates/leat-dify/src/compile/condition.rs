//! Conditions. Dify's own are used where they give the same result as a flow's, and Python is used otherwise.

use leat_core::expr::{Comparison, Condition, Expr, Op};
use leat_core::{Map, Type, Value, map, print};

use super::prepare::quoted;
use super::read::Selector;
use super::text::{Place, as_template};
use super::{Compiler, list, stable_uuid};

/// The right side of a comparison that Dify can make.
enum Right {
    Constant(Value),
    Text(leat_core::expr::Template),
}

impl Compiler<'_> {
    /// The handle that a case leaves by.
    pub(super) fn case_id(index: usize, cases: &[Condition]) -> String {
        match index {
            _ if index == cases.len() => "false".into(),
            0 => "true".into(),
            _ => format!("case_{}", index + 1),
        }
    }

    pub(super) fn branch(&mut self, cases: &[Condition]) -> Map {
        let case = |(index, case)| self.case(case, index, &Self::case_id(index, cases));
        map! { "cases" => list(cases.iter().enumerate().map(case)) }
    }

    fn case(&mut self, whole: &Condition, number: usize, id: &str) -> Map {
        let seed = if number == 0 { self.id().to_string() } else { format!("{}/{id}", self.id()) };
        let (operator, parts) = match whole {
            Condition::All(parts) => ("and", &parts[..]),
            Condition::Any(parts) => ("or", &parts[..]),
            one => ("and", std::slice::from_ref(one)),
        };
        let native = parts.iter().map(|part| match part {
            Condition::Compare(comparison) => Some((comparison, self.native(comparison)?)),
            _ => None,
        });
        // Python evaluates the whole condition or none of it. A part evaluated in advance could fail where the flow
        // would have skipped it.
        let conditions = match native.collect::<Option<Vec<_>>>() {
            Some(native) => native
                .into_iter()
                .enumerate()
                .map(|(index, (comparison, (op, right)))| {
                    let name =
                        if let Expr::Ref(left) = &comparison.left { self.short_name(left) } else { "left".into() };
                    let left = self.sure_selector(&name, &comparison.left);
                    let right = match right {
                        Right::Constant(value) => value,
                        Right::Text(template) => self.text(&template, Place::Plain).into(),
                    };
                    condition(&format!("{seed}/{index}"), left, &self.type_of(&comparison.left), op, right)
                })
                .collect(),
            None => {
                let python = self.python_condition(whole);
                vec![is_true(&seed, self.prepared("holds", python, &Type::Boolean))]
            }
        };
        map! {
            "id" => id,
            "case_id" => id,
            "logical_operator" => operator,
            "conditions" => list::<Map>(conditions),
        }
    }

    /// Dify's operator and right side, if they give the flow's verdict for every value of the left side's type.
    fn native(&self, Comparison { left, op, right, .. }: &Comparison) -> Option<(&'static str, Right)> {
        let constant = if let Expr::Value(value) = right { Some(print::text(value)) } else { None };
        let text = || as_template(right).map(Right::Text);
        let equal = matches!(op, Op::Is | Op::Same | Op::Eq);
        let ordering = match op {
            Op::Ge => "≥",
            Op::Le => "≤",
            other => other.name(),
        };
        Some(match (self.type_of(left), op) {
            (_, Op::Empty | Op::NotEmpty) => (op.name(), Right::Constant("".into())),
            (Type::String, Op::Is | Op::Same) => ("is", text()?),
            (Type::String, Op::IsNot | Op::Differs) => ("is not", text()?),
            (Type::String, Op::StartsWith) => ("start with", text()?),
            (Type::String, Op::EndsWith) => ("end with", text()?),
            (ty, Op::Contains | Op::NotContains) if ty == Type::String || ty.item() == Type::String => {
                (op.name(), text()?)
            }
            (Type::Number, Op::Gt | Op::Lt | Op::Ge | Op::Le) => (ordering, text()?),
            // This fails in both, and so at the step itself.
            (Type::String, _) if op.is_numeric() => (ordering, text()?),
            // Dify cannot compare a whole number with `2.5`, or with `2.0`.
            (Type::Number, Op::Eq | Op::Ne | Op::Same | Op::Differs) => {
                let whole: i64 = constant?.parse().ok()?;
                (if equal { "=" } else { "≠" }, Right::Constant(whole.to_string().into()))
            }
            (Type::Boolean, Op::Is | Op::IsNot | Op::Same | Op::Differs | Op::Eq | Op::Ne) => {
                (if equal { "is" } else { "is not" }, Right::Constant(constant?.parse::<bool>().ok()?.into()))
            }
            _ => return None,
        })
    }

    pub(super) fn python_condition(&mut self, condition: &Condition) -> String {
        let (parts, word) = match condition {
            Condition::All(parts) => (parts, " and "),
            Condition::Any(parts) => (parts, " or "),
            Condition::Holds(value) => return format!("bool({})", self.python(value)),
            Condition::Compare(Comparison { left, op, right, .. }) => {
                let left = self.python(left);
                return match op {
                    Op::Empty => format!("not {left}"),
                    Op::NotEmpty => format!("bool({left})"),
                    _ => format!("holds({left}, {}, {})", quoted(op.name()), self.python(right)),
                };
            }
        };
        format!("({})", parts.iter().map(|part| self.python_condition(part)).collect::<Vec<_>>().join(word))
    }
}

/// `seed` tells the condition from the others of its node.
fn condition(seed: &str, left: Selector, ty: &Type, op: &str, right: Value) -> Map {
    map! {
        "id" => stable_uuid(seed),
        "variable_selector" => list(left),
        "varType" => if *ty == Type::Any { "string".into() } else { ty.to_string() },
        "comparison_operator" => op,
        "value" => right,
    }
}

pub fn is_true(seed: &str, flag: Selector) -> Map {
    condition(seed, flag, &Type::Boolean, "is", true.into())
}
