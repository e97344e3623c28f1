//! A limited number of slots, which go round the apps that wait for one, and within an app round its runs.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use leat_core::Name;
use leat_core::lock;
use tokio::sync::oneshot;

/// On whose behalf work is done.
#[derive(Clone, Debug, Default)]
pub struct Tenant {
    pub app: Name,
    pub run: Name,
}

#[derive(Clone)]
pub struct Slots(Arc<Mutex<State>>);

struct State {
    free: usize,
    waiting: Ring<Ring<VecDeque<oneshot::Sender<Slot>>>>,
}

/// It goes to the next in turn when it is dropped.
pub struct Slot(Option<Slots>);

/// Queues that take turns. None of them is empty.
#[derive(Default)]
struct Ring<T> {
    order: VecDeque<Name>,
    queues: HashMap<Name, T>,
}

impl<T: Default> Ring<T> {
    fn queue(&mut self, name: &Name) -> &mut T {
        self.queues.entry(name.clone()).or_insert_with(|| {
            self.order.push_back(name.clone());
            T::default()
        })
    }

    /// `take` gives an item of the queue whose turn it is, and says whether that was its last.
    fn pop<Item>(&mut self, take: impl FnOnce(&mut T) -> Option<(Item, bool)>) -> Option<(Item, bool)> {
        let name = self.order.pop_front()?;
        let (item, was_last) = take(self.queues.get_mut(&name)?)?;
        if was_last {
            self.queues.remove(&name);
        } else {
            self.order.push_back(name);
        }
        Some((item, self.order.is_empty()))
    }
}

impl Slots {
    pub fn new(count: usize) -> Slots {
        Slots(Arc::new(Mutex::new(State { free: count, waiting: Ring::default() })))
    }

    pub async fn take(&self, tenant: &Tenant) -> Slot {
        let (sender, slot) = oneshot::channel();
        {
            let mut state = self.state();
            if state.free > 0 {
                state.free -= 1;
                return Slot(Some(self.clone()));
            }
            state.waiting.queue(&tenant.app).queue(&tenant.run).push_back(sender);
        }
        slot.await.expect("whoever waits is kept until it is given a slot")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(slots) = self.0.take() else { return };
        let mut state = slots.state();
        let first = |calls: &mut VecDeque<_>| calls.pop_front().map(|call| (call, calls.is_empty()));
        while let Some((next, _)) = state.waiting.pop(|runs| runs.pop(first)) {
            match next.send(Slot(Some(slots.clone()))) {
                Ok(()) => return,
                // It has stopped waiting.
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
        state.free += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn slots_go_round_the_apps_and_their_runs() {
        let slots = Slots::new(1);
        let held = slots.take(&Tenant::default()).await;
        let order = Arc::new(Mutex::new(Vec::new()));
        let mut tasks = Vec::new();
        for name in ["a1", "a1", "a1", "a2", "c1", "b1", "b1"] {
            let slots = slots.clone();
            let order = order.clone();
            tasks.push(tokio::spawn(async move {
                let _slot = slots.take(&Tenant { app: name[..1].into(), run: name.into() }).await;
                order.lock().unwrap().push(name);
            }));
            tokio::task::yield_now().await;
        }
        tasks[4].abort();
        tokio::task::yield_now().await;
        drop(held);
        for task in tasks {
            let _ = task.await;
        }
        assert_eq!(*order.lock().unwrap(), ["a1", "b1", "a2", "b1", "a1", "a1"]);
        assert_eq!(slots.state().free, 1);
    }
}
