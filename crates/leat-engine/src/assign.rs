//! Writing to the variables of a conversation or of a loop.

use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::expr::{Ref, Root};
use leat_core::step::{Assignment, Change};
use leat_core::value::Number;
use leat_core::{Map, Type, Value, limits, print, size};

use crate::Run;
use crate::condition::as_number;
use crate::frame::Place;

/// A list grows in place, or else gathering its items one by one would take quadratic time.
enum Edit {
    Set(Value),
    Extend(Vec<Value>),
    Truncate(usize),
}

impl Edit {
    /// Gives the edit that undoes it.
    fn apply(self, variable: &mut Value) -> Edit {
        match (self, &mut *variable) {
            (Edit::Extend(added), Value::Array(items)) => {
                let undo = Edit::Truncate(items.len());
                Arc::make_mut(items).extend(added);
                undo
            }
            (Edit::Extend(added), _) => Edit::Set(std::mem::replace(variable, added.into())),
            (Edit::Truncate(length), Value::Array(items)) => Edit::Extend(Arc::make_mut(items).split_off(length)),
            (Edit::Truncate(_), _) => Edit::Extend(Vec::new()),
            (Edit::Set(value), _) => Edit::Set(std::mem::replace(variable, value)),
        }
    }
}

impl Run {
    /// Each assignment sees the results of the earlier ones. If one fails, all are undone. Returns each variable's new
    /// value, or what was appended to it, for the trace.
    pub(crate) fn assign(&mut self, place: Place, assignments: &[Assignment]) -> Result<Map, Failure> {
        let mut written = Map::new();
        let mut undos = Vec::new();
        let made = assignments.iter().try_for_each(|assignment| {
            let target = &assignment.target;
            let given = self.scope(place).eval(&assignment.value)?;
            let edit = self.edit(place, assignment, given.clone())?;
            let variable = self.variable(place, target)?;
            undos.push((target, edit.apply(variable)));
            let shown = if matches!(assignment.change, Change::Append) { given } else { variable.clone() };
            written.insert(target.field.clone(), shown);
            Ok(())
        });
        let made = made.and_then(|()| self.growth.check_depth(place.node, written.values()));
        if made.is_err() {
            for (target, undo) in undos.into_iter().rev() {
                undo.apply(self.variable(place, target)?);
            }
        }
        made.map(|()| written)
    }

    fn variable(&mut self, place: Place, target: &Ref) -> Result<&mut Value, Failure> {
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
        Ok(variables.entry(target.field.clone()).or_default())
    }

    fn edit(&self, place: Place, Assignment { target, change, .. }: &Assignment, new: Value) -> Result<Edit, Failure> {
        let refuse = |fault| Failure::fatal(format!("the value for `{}` {fault}", self.graph.spell(target)));
        let old = self.scope(place).read(target)?;
        let ty = self.graph.field_type(target).unwrap_or_default();
        let items = old.as_array().unwrap_or_default();
        let accepted = match (change, &ty) {
            (Change::Set, _) => ty.accept(&new),
            (Change::Clear, _) => Ok(ty.blank()),
            (Change::RemoveFirst, _) => Ok(items.iter().skip(1).cloned().collect()),
            (Change::RemoveLast, _) => Ok(items[..items.len().saturating_sub(1)].to_vec().into()),
            _ if new.is_null() => Ok(old),
            (Change::Replace, _) => ty.mismatch(&new).map_or(Ok(new), Err),
            (Change::Arithmetic(operator), _) => match (as_number(&old), as_number(&new)) {
                (Some(Value::Number(old)), Some(Value::Number(new))) => calculate(&old, *operator, &new)
                    .ok_or(format!("would be {old} {operator} {new}, which is no number")),
                (Some(_), Some(_)) => Err("would be rounded, since it needs over 64 bits; use a code step".into()),
                _ => Err(format!("needs numbers for `{operator}=`, and has {} and {}", old.kind(), new.kind())),
            },
            (Change::Append, Type::String) => {
                let joined = [print::text(&old), print::text(&new)].concat();
                let most = self.start.limits.text_bytes;
                if joined.len() > most {
                    return Err(refuse(format!("is larger than {most} bytes")).hint(limits::raise("text_bytes")));
                }
                Ok(joined.into())
            }
            (Change::Append, _) => {
                let added = new.as_array().unwrap_or(std::slice::from_ref(&new));
                if items.len() + added.len() > size::MAX_VALUES {
                    return Err(refuse(format!("would have more than {} items", size::MAX_VALUES)));
                }
                let added: Result<_, String> = added.iter().map(|item| ty.item().accept(item)).collect();
                return added.map(Edit::Extend).map_err(refuse);
            }
        };
        accepted.map(Edit::Set).map_err(refuse)
    }
}

/// Whole numbers stay whole, except in a division.
fn calculate(left: &Number, operator: char, right: &Number) -> Option<Value> {
    let a = left.as_f64()?;
    let b = right.as_f64()?;
    let whole = |operation: fn(i64, i64) -> Option<i64>| operation(left.as_i64()?, right.as_i64()?);
    let (exact, real) = match operator {
        '+' => (whole(i64::checked_add), a + b),
        '-' => (whole(i64::checked_sub), a - b),
        '*' => (whole(i64::checked_mul), a * b),
        _ => (None, a / b),
    };
    exact.map(Number::from).or_else(|| Number::from_f64(real)).map(Value::from)
}
