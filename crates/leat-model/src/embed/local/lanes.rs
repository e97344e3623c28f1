//! One thread for each core, on which models run.
//!
//! RTen splits each matrix product over the pool that it is in. With a text on every core already, that only wastes a
//! sixth of the time, so each lane is a pool of one.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

static LANES: LazyLock<Vec<ThreadPool>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    (0..cores).map(|_| ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started")).collect()
});

static NEXT_LANE: AtomicUsize = AtomicUsize::new(0);

/// Keeps the items' order. Callers take turns on a lane, item by item, so a search does not wait for a whole import.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next_item = AtomicUsize::new(0);
    let take_item = || {
        let index = next_item.fetch_add(1, Ordering::Relaxed);
        items.get(index).map(|item| (index, item))
    };
    let drive_a_lane = || {
        let lane = &LANES[NEXT_LANE.fetch_add(1, Ordering::Relaxed) % LANES.len()];
        iter::from_fn(take_item).map(|(index, item)| (index, lane.install(|| work(item)))).collect::<Vec<_>>()
    };
    let results: BTreeMap<usize, R> = thread::scope(|scope| {
        let running: Vec<_> = (0..LANES.len().min(items.len())).map(|_| scope.spawn(drive_a_lane)).collect();
        running.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.into_values().collect()
}
