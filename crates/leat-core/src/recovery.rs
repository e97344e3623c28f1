//! What a node does about a failure.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::effect::{Failure, FailureKind};
use crate::expr::Bindings;
use crate::limits::Limits;
use crate::tool;
use crate::value::Map;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retry {
    /// Attempts after the first.
    pub max_retries: u32,
    pub interval_ms: u64,
    /// Doubles the interval after each attempt.
    pub backoff: bool,
    /// The most serious kind of failure that is still retried.
    pub up_to: FailureKind,
}

impl Retry {
    /// For model calls, where the file says nothing.
    pub const MODEL: Retry = Retry { max_retries: 3, interval_ms: 500, backoff: true, up_to: FailureKind::Transient };

    /// Nothing is known of what an MCP server's tool does, so it is called again only if it surely did nothing.
    pub fn of_tool(name: &str) -> Retry {
        Retry {
            up_to: if tool::is_remote(name) { FailureKind::Unsent } else { FailureKind::Transient },
            ..Retry::MODEL
        }
    }

    /// How long to wait after this attempt, counted from 1. `None` if there is to be no retry.
    ///
    /// Up to 25% of jitter is added, so that calls which failed together do not retry together. The jitter is a hash of
    /// `call`, a text that identifies this call, so a replay waits just as long.
    pub fn wait_ms(&self, attempt: u32, failure: &Failure, limits: &Limits, call: &str) -> Option<u64> {
        if attempt > self.max_retries || failure.kind > self.up_to {
            return None;
        }
        let planned = self.interval_ms.saturating_mul(if self.backoff { 1 << (attempt - 1).min(16) } else { 1 });
        let asked = failure.retry_after_ms.unwrap_or(0).min(limits.retry_after_seconds.saturating_mul(1000));
        let wait = planned.max(asked);
        let jitter = BuildHasherDefault::<DefaultHasher>::default().hash_one((call, attempt)) % (wait / 4 + 1);
        Some(wait.saturating_add(jitter))
    }
}

#[derive(Clone, Debug, Default)]
pub enum OnError {
    #[default]
    Fail,
    /// Goes on with these values for the fields.
    Continue(Bindings),
    /// Goes on through [`Port::Fail`](crate::graph::Port::Fail).
    Branch,
}

/// How a node that has failed tells later ones of it.
#[derive(Clone, Copy, Debug, Default)]
pub enum ErrorFields {
    /// In `error`. Its other fields are null.
    #[default]
    Plain,
    /// In `error_message` and `error_type`, which is one of these. It has no other fields.
    Typed { usual: &'static str, for_status: &'static str },
}

impl ErrorFields {
    pub fn of(self, failure: &Failure) -> Map {
        match self {
            ErrorFields::Plain => crate::map! { "error" => failure.message.as_str() },
            ErrorFields::Typed { usual, for_status } => {
                let error_type = if failure.status.is_some() { for_status } else { usual };
                crate::map! { "error_message" => failure.message.as_str(), "error_type" => error_type }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_are_spread_out_and_never_shorter_than_was_asked() {
        let busy = Failure { retry_after_ms: Some(4000), ..Failure::new(FailureKind::Unsent, "busy") };
        let wait = |call: u32| Retry::MODEL.wait_ms(1, &busy, &Limits::default(), &call.to_string()).unwrap();
        let waits: std::collections::BTreeSet<_> = (0..100).map(wait).collect();
        assert!(waits.len() > 80 && waits.iter().all(|wait| (4000..=5000).contains(wait)), "{waits:?}");
        assert_eq!(wait(7), wait(7));
    }
}
