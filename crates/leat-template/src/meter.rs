//! Counts what a template reads from lists and dicts.
//!
//! MiniJinja charges fuel for the outermost items of a comparison, and not for what they hold. Our own containers count
//! every read here, and seem empty once the budget is spent, so that such work soon ends.

use std::cell::Cell;

use crate::JinjaValue;

const READS_PER_FUEL: u64 = 8;

/// Comparing this much text takes about as long as one read.
const BYTES_PER_READ: usize = 256;

thread_local! {
    static READS_LEFT: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// `None` if `render` read more than its fuel allows, since its result is then wrong.
pub fn within<T>(fuel: u64, render: impl FnOnce() -> T) -> Option<T> {
    READS_LEFT.set(fuel.saturating_mul(READS_PER_FUEL));
    let result = render();
    (READS_LEFT.replace(u64::MAX) > 0).then_some(result)
}

/// Says whether the budget covers them.
pub fn spend(reads: usize) -> bool {
    READS_LEFT.set(READS_LEFT.get().saturating_sub(reads as u64));
    READS_LEFT.get() > 0
}

pub fn read(value: JinjaValue) -> Option<JinjaValue> {
    spend(1 + value.as_str().map_or(0, |text| text.len() / BYTES_PER_READ)).then_some(value)
}

/// The length that a container may show.
pub fn length(length: usize) -> usize {
    if spend(0) { length } else { 0 }
}
