//! Writing to the variables of a conversation or of a loop.

use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::expr::{Ref, Root};
use leat_core::step::{Assignment, Change};
use leat_core::value::Number;
use leat_core::{Map, Type, Value, print};

use crate::Run;
use crate::condition::as_number;
use crate::frame::Place;

impl Run {
    /// Each assignment sees those before it. If one fails, none stands.
    pub(crate) fn assign(&mut self, place: Place, assignments: &[Assignment]) -> Result<Map, Failure> {
        let (mut written, mut undo) = (Map::new(), Vec::new());
        for assignment in assignments {
            let target = &assignment.target;
            let value = self.assigned(place, assignment);
            match value.and_then(|value| Ok((self.write(place, target, value.clone())?, value))) {
                Ok((old, value)) => {
                    undo.push((target, old));
                    written.insert(target.field.clone(), value);
                }
                Err(failure) => {
                    undo.into_iter().rev().for_each(|(target, old)| drop(self.write(place, target, old)));
                    return Err(failure);
                }
            }
        }
        Ok(written)
    }

    /// Gives the value that was there.
    fn write(&mut self, place: Place, target: &Ref, value: Value) -> Result<Value, Failure> {
        let mut outward = std::iter::successors(Some(place.frame), |frame| Some(self.frames[*frame].parent?.frame));
        let round =
            outward.find(|frame| self.frames[*frame].parent.is_some_and(|it| Root::Step(it.node) == target.root));
        let variables = match (target.root, round) {
            (Root::Conversation, _) => &mut self.start.conversation,
            (_, Some(round)) => &mut self.frames[round].locals,
            _ => {
                let message = format!(
                    "`{}` is no variable of the conversation, or of a loop around this step",
                    self.graph.spell(target)
                );
                return Err(Failure::fatal(message));
            }
        };
        Ok(variables.insert(target.field.clone(), value).unwrap_or_default())
    }

    fn assigned(&self, place: Place, Assignment { target, change, value }: &Assignment) -> Result<Value, Failure> {
        let scope = self.scope(place);
        let (old, new) = (scope.read(target)?, scope.eval(value)?);
        let (ty, items) = (self.graph.field_type(target).unwrap_or_default(), old.as_array().unwrap_or_default());
        let accepted = match (change, &ty) {
            (Change::Set, _) => ty.accept(&new),
            (Change::Clear, _) => Ok(ty.blank()),
            (Change::RemoveFirst, _) => Ok(items.iter().skip(1).cloned().collect()),
            (Change::RemoveLast, _) => Ok(items[..items.len().saturating_sub(1)].to_vec().into()),
            _ if new.is_null() => Ok(old),
            (Change::Replace, _) => ty.mismatch(&new).map_or(Ok(new), Err),
            (Change::Arithmetic(operator), _) => match (as_number(&old), as_number(&new)) {
                (Some(old), Some(new)) => calculate(&old, *operator, &new)
                    .ok_or(format!("would be {old} {operator} {new}, which is no number")),
                _ => Err(format!("needs numbers for `{operator}=`, and has {} and {}", old.kind(), new.kind())),
            },
            (Change::Append, Type::String) => Ok(format!("{}{}", print::text(&old), print::text(&new)).into()),
            (Change::Append, _) => {
                let added = if let Value::Array(items) = new { Arc::unwrap_or_clone(items) } else { vec![new] };
                items.iter().cloned().map(Ok).chain(added.iter().map(|item| ty.item().accept(item))).collect()
            }
        };
        accepted.map_err(|fault| Failure::fatal(format!("the value for `{}` {fault}", self.graph.spell(target))))
    }
}

/// Whole numbers stay whole, except in a division.
fn calculate(left: &Number, operator: char, right: &Number) -> Option<Value> {
    let (a, b) = (left.as_f64()?, right.as_f64()?);
    let whole = |operation: fn(i64, i64) -> Option<i64>| operation(left.as_i64()?, right.as_i64()?);
    let (exact, real) = match operator {
        '+' => (whole(i64::checked_add), a + b),
        '-' => (whole(i64::checked_sub), a - b),
        '*' => (whole(i64::checked_mul), a * b),
        _ => (None, a / b),
    };
    exact.map(Number::from).or_else(|| Number::from_f64(real)).map(Value::from)
}
