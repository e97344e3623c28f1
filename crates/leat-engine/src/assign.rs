//! Writing to variables.

use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::step::{Assignment, Change};
use leat_core::{Map, Type, Value, print};

use crate::Run;
use crate::frame::Place;

impl Run {
    /// Each assignment sees those before it. If one fails, none stands.
    pub(crate) fn assign(&mut self, place: Place, assignments: &[Assignment]) -> Result<Map, Failure> {
        let before = self.start.conversation.clone();
        let mut written = Map::new();
        for assignment in assignments {
            let value =
                self.assigned(place, assignment).inspect_err(|_| self.start.conversation.clone_from(&before))?;
            self.start.conversation.insert(assignment.target.field.clone(), value.clone());
            written.insert(assignment.target.field.clone(), value);
        }
        Ok(written)
    }

    fn assigned(&self, place: Place, Assignment { target, change, value }: &Assignment) -> Result<Value, Failure> {
        let scope = self.scope(place);
        let (old, new) = (scope.read(target)?, scope.eval(value)?);
        let ty = self.graph.field_type(target).unwrap_or_default();
        let accepted = match (change, &ty) {
            (Change::Set, _) => ty.accept(&new),
            (Change::Append, _) if new.is_null() => Ok(old),
            (Change::Append, Type::String) => Ok(format!("{}{}", print::text(&old), print::text(&new)).into()),
            (Change::Append, _) => {
                let added = if let Value::Array(items) = new { Arc::unwrap_or_clone(items) } else { vec![new] };
                let kept = old.as_array().unwrap_or_default().iter().cloned().map(Ok);
                kept.chain(added.iter().map(|item| ty.item().accept(item))).collect()
            }
        };
        accepted.map_err(|fault| Failure::fatal(format!("the value for `{}` {fault}", self.graph.spell(target))))
    }
}
