//! How often each key, link and visitor may call.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use leat_core::lock;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Rates(Mutex<HashMap<String, Bucket>>);

/// It holds a minute's requests, and fills steadily.
struct Bucket {
    left: f64,
    since: Instant,
}

impl Rates {
    pub fn allow(&self, who: &str, per_minute: u32) -> bool {
        let per_minute = f64::from(per_minute);
        let now = Instant::now();
        let mut buckets = lock(&self.0);
        let bucket = buckets.entry(who.to_owned()).or_insert(Bucket { left: per_minute, since: now });
        let earned = per_minute * now.saturating_duration_since(bucket.since).div_duration_f64(MINUTE);
        bucket.left = per_minute.min(bucket.left + earned);
        bucket.since = now;
        let is_allowed = bucket.left >= 1.0;
        bucket.left -= f64::from(is_allowed);
        is_allowed
    }

    /// Forgets the buckets that are full again, since visitors come and go.
    pub fn tidy(&self) {
        lock(&self.0).retain(|_, bucket| bucket.since.elapsed() < MINUTE);
    }
}
