//! Limits on what a run builds up round by round.

use std::collections::BTreeMap;

use leat_core::effect::Failure;
use leat_core::{Limits, NodeId, Value, limits, size};

/// Measuring a large value in every round would take quadratic time.
const ROUNDS_PER_CHECK: usize = 16;

/// By node: the items that it has gone through, or how often it has carried values forward.
#[derive(Default)]
pub struct Growth(BTreeMap<NodeId, usize>);

impl Growth {
    /// The count is for the whole run, so that nested lists cannot multiply it.
    pub fn count_items(&mut self, iterate: NodeId, items: usize, limits: &Limits) -> Result<(), Failure> {
        let count = self.0.entry(iterate).or_default();
        if *count + items > limits.iterate_items {
            let message =
                format!("it would go through {} items, and may take {}", *count + items, limits.iterate_items);
            return Err(Failure::fatal(message).hint(limits::raise("iterate_items")));
        }
        *count += items;
        Ok(())
    }

    /// For values that outlive a round, and so may be wrapped once more in each.
    pub fn check_depth<'a>(
        &mut self,
        node: NodeId,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Result<(), Failure> {
        let count = self.0.entry(node).or_default();
        let is_due = count.is_multiple_of(ROUNDS_PER_CHECK);
        *count += 1;
        if is_due && values.into_iter().any(size::is_too_deep) {
            return Err(Failure::fatal(format!("a value nests more than {} levels deep", size::MAX_DEPTH))
                .hint("append to a list, instead of putting the last value inside the next"));
        }
        Ok(())
    }
}
