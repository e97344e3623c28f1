//! Holds a provider's `requests_per_minute` and `concurrency` across all the runs of this process.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use leat_core::lock;
use leat_settings::Provider;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

pub struct Throttle {
    slots: Semaphore,
    gap: Duration,
    /// When the next request may go. The lock is held while waiting, so requests go in the order in which they came.
    next: tokio::sync::Mutex<Instant>,
}

/// A provider's name, with its two limits.
type Key = (String, Option<NonZeroU32>, Option<NonZeroU32>);

impl Throttle {
    /// `None` if the provider has no limit. A throttle outlives a reload, and is shared by an eval's models.
    pub fn of(name: &str, provider: &Provider) -> Option<Arc<Throttle>> {
        static ALL: LazyLock<Mutex<HashMap<Key, Arc<Throttle>>>> = LazyLock::new(Mutex::default);
        let Provider { requests_per_minute, concurrency, .. } = *provider;
        requests_per_minute.or(concurrency)?;
        let new = || Throttle {
            slots: Semaphore::new(concurrency.map_or(Semaphore::MAX_PERMITS, |most| most.get() as usize)),
            gap: requests_per_minute.map_or(Duration::ZERO, |most| Duration::from_secs(60) / most.get()),
            next: Instant::now().into(),
        };
        let mut all = lock(&ALL);
        Some(all.entry((name.into(), requests_per_minute, concurrency)).or_insert_with(|| Arc::new(new())).clone())
    }

    /// Waits until a request may be sent. The permit is to be kept until its reply has been read.
    pub async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.slots.acquire().await.expect("the semaphore is never closed");
        self.pace().await;
        permit
    }

    /// For a further request under the same permit.
    pub async fn pace(&self) {
        if !self.gap.is_zero() {
            let mut next = self.next.lock().await;
            sleep_until(*next).await;
            *next = Instant::now() + self.gap;
        }
    }
}
