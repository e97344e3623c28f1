//! Whether a condition holds.

use std::cmp::Ordering;

use leat_core::effect::Failure;
use leat_core::expr::{Condition, Op};
use leat_core::{Value, map, print};

use crate::scope::Scope;

impl Scope<'_> {
    /// The index of the first case that holds, or one past the last. Each comparison made is added to `log`.
    pub fn first_that_holds(&self, cases: &[Condition], log: &mut Vec<Value>) -> Result<usize, Failure> {
        self.first_that_is(true, cases, log).map(|index| index.unwrap_or(cases.len()))
    }

    fn first_that_is(&self, wanted: bool, parts: &[Condition], log: &mut Vec<Value>) -> Result<Option<usize>, Failure> {
        for (index, part) in parts.iter().enumerate() {
            if self.holds(part, log)? == wanted {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    pub fn holds(&self, condition: &Condition, log: &mut Vec<Value>) -> Result<bool, Failure> {
        match condition {
            Condition::All(parts) => Ok(self.first_that_is(false, parts, log)?.is_none()),
            Condition::Any(parts) => Ok(self.first_that_is(true, parts, log)?.is_some()),
            Condition::Holds(expr) => {
                let value = self.eval(expr)?;
                let holds = !value.is_empty();
                log.push(map! { "left" => value, "op" => Op::NotEmpty.name(), "holds" => holds }.into());
                Ok(holds)
            }
            Condition::Compare(comparison) => {
                let left = self.eval(&comparison.left)?;
                let op = comparison.op;
                let right = self.eval(&comparison.right)?;
                let holds = match &comparison.item_key {
                    Some(key) => compare_items(&left, key, op, &right),
                    None => compare(&left, op, &right),
                };
                log.push(
                    map! { "left" => left, "op" => op.name(), "right" => right, "holds" => holds.clone().ok() }.into(),
                );
                holds
            }
        }
    }
}

fn compare_items(list: &Value, key: &str, op: Op, right: &Value) -> Result<bool, Failure> {
    let items = list.as_array().unwrap_or_default().iter();
    let each =
        items.map(|item| compare(item.get(key).unwrap_or(&Value::Null), op, right)).collect::<Result<Vec<_>, _>>()?;
    Ok(if op.is_negation() { !each.contains(&false) } else { each.contains(&true) })
}

pub fn compare(left: &Value, op: Op, right: &Value) -> Result<bool, Failure> {
    let text = || print::text(right);
    Ok(match (op, left) {
        (Op::Empty, _) => left.is_empty(),
        (Op::NotEmpty, _) => !left.is_empty(),
        (Op::Null, _) => left.is_null(),
        (Op::NotNull, _) => !left.is_null(),
        (Op::NotContains, _) => !compare(left, Op::Contains, right)?,
        (Op::NotIn, _) => !compare(left, Op::In, right)?,
        // A missing value fails the comparison, even a negated one.
        (_, Value::Null) => false,
        (Op::Same, _) | (Op::Is, Value::String(_) | Value::Bool(_)) | (Op::Eq, Value::Bool(_)) => same(left, right),
        (Op::Differs, _) | (Op::IsNot, Value::String(_) | Value::Bool(_)) | (Op::Ne, Value::Bool(_)) => {
            !same(left, right)
        }
        (Op::Contains | Op::StartsWith | Op::EndsWith | Op::AllOf, _) if left.is_empty() => false,
        (Op::AllOf, _) => {
            let wanted = right.as_array().unwrap_or(std::slice::from_ref(right));
            wanted.iter().try_fold(true, |all, item| Ok(all && compare(left, Op::Contains, item)?))?
        }
        (Op::Contains, Value::String(left)) => left.contains(&*text()),
        (Op::Contains, Value::Array(items)) => items.iter().any(|item| same(item, right)),
        (Op::StartsWith, Value::String(left)) => left.starts_with(&*text()),
        (Op::EndsWith, Value::String(left)) => left.ends_with(&*text()),
        (Op::In, Value::String(left)) if left.is_empty() => false,
        (Op::In, _) => match right {
            Value::Array(items) => items.iter().any(|item| same(left, item)),
            _ => text().contains(&*print::text(left)),
        },
        (_, Value::Number(_) | Value::LongInteger(_)) if op.is_numeric() => {
            let Some(order) = as_number(right).and_then(|right| order(left, &right)) else {
                let right = print::excerpt(&right.to_string(), 60);
                return Err(Failure::fatal(format!("`{}` needs a number on its right, but got {right}", op.name())));
            };
            match op {
                Op::Eq => order.is_eq(),
                Op::Ne => order.is_ne(),
                Op::Gt => order.is_gt(),
                Op::Lt => order.is_lt(),
                Op::Ge => order.is_ge(),
                _ => order.is_le(),
            }
        }
        _ => {
            let shown = print::excerpt(&left.to_string(), 60);
            let message = format!("`{}` cannot take {} on its left: {shown}", op.name(), left.kind());
            return Err(Failure::fatal(message).hint("`is` compares text, `=` and `>` numbers, and `==` any type"));
        }
    })
}

/// Compares by the type of the left side, since the right side is often written as text.
fn same(left: &Value, right: &Value) -> bool {
    match left {
        Value::String(left) => *left == print::text(right),
        Value::Number(_) | Value::LongInteger(_) => {
            as_number(right).and_then(|right| order(left, &right)) == Some(Ordering::Equal)
        }
        Value::Bool(left) => match print::text(right).to_lowercase().as_str() {
            "true" | "1" => *left,
            "false" | "0" => !left,
            _ => false,
        },
        _ => left == right,
    }
}

pub fn as_number(value: &Value) -> Option<Value> {
    match value {
        Value::Number(_) | Value::LongInteger(_) => Some(value.clone()),
        Value::String(text) => Value::parse_exact_number(text),
        _ => None,
    }
}

/// `None` unless both are numbers. Whole numbers compare exactly, however large.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    let by_size = || left.as_f64()?.partial_cmp(&right.as_f64()?);
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => a.as_i128().zip(b.as_i128()).map(|(a, b)| a.cmp(&b)).or_else(by_size),
        (Value::LongInteger(a), Value::LongInteger(b)) if a.starts_with('-') == b.starts_with('-') => {
            let by_digits = (a.len(), a).cmp(&(b.len(), b));
            Some(if a.starts_with('-') { by_digits.reverse() } else { by_digits })
        }
        _ => by_size(),
    }
}
