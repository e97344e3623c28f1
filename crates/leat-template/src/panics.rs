//! MiniJinja panics on a few templates, such as one that calls `loop.cycle()`. Only that template fails.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use leat_core::effect::Failure;

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Keeps Rust from printing a panic that becomes a failure. The fuzzer does not call this, so it still sees them.
pub fn silence_contained_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_CONTAINED.get() {
            print(info);
        }
    }));
}

/// What a render changes is its own, so a panic leaves nothing half changed for the next one.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    let was_contained = IS_CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(was_contained);
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no reason was given");
        Failure::fatal(format!("the template engine cannot run this template: {reason}"))
            .hint("look for a call or a filter with a missing or unusual argument")
    })
}
