//! Long pure work, kept off the threads that serve requests.
//!
//! A command has nobody to hold up, so there this does next to nothing. A server sets [`Hooks`] when it starts.

use std::pin::Pin;
use std::sync::OnceLock;
use std::{io, panic, thread};

const USUAL_STACK_BYTES: usize = 8 << 20;

pub struct Hooks {
    /// Runs a closure that blocks, while the async runtime gives this thread's other tasks to another thread.
    pub block: fn(&mut dyn FnMut()),
    /// Lowers the priority of the calling thread.
    pub lower_priority: fn(),
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

pub fn set_hooks(hooks: Hooks) {
    HOOKS.get_or_init(|| hooks);
}

/// Runs `work` on this thread, without holding up the async runtime's other tasks.
pub fn block<T>(work: impl FnOnce() -> T) -> T {
    let Some(hooks) = HOOKS.get() else { return work() };
    let mut work = Some(work);
    let mut result = None;
    (hooks.block)(&mut || result = work.take().map(|work| work()));
    result.expect("the hook runs its closure once")
}

/// A future that works on large values between its waits is polled with [`block`].
pub fn poll<F: Future + Unpin>(is_bulky: bool, mut future: F) -> impl Future<Output = F::Output> {
    std::future::poll_fn(move |context| {
        let mut poll = || Pin::new(&mut future).poll(context);
        if is_bulky { block(poll) } else { poll() }
    })
}

/// In a server, runs `work` on a thread of low priority. It must not use the async runtime.
pub fn run<T: Send>(mut work: impl FnMut() -> T + Send) -> T {
    if HOOKS.get().is_none() {
        return work();
    }
    run_with_stack(0, &mut work).unwrap_or_else(|_| block(work))
}

/// Runs `work` on a thread of its own, which has `extra_bytes` more stack than usual. Fails if no thread can be started.
pub fn run_with_stack<T: Send>(extra_bytes: usize, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let work = || {
        HOOKS.get().inspect(|hooks| (hooks.lower_priority)());
        work()
    };
    block(|| {
        thread::scope(|scope| {
            let thread =
                thread::Builder::new().stack_size(USUAL_STACK_BYTES + extra_bytes).spawn_scoped(scope, work)?;
            Ok(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
        })
    })
}
