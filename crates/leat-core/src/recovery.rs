//! What a node does about a failure.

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
    /// The gravest kind of failure that is still tried again.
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

    /// How long to wait after this attempt, counted from 1. `None` if there is to be no other.
    pub fn wait_ms(&self, attempt: u32, failure: &Failure, limits: &Limits) -> Option<u64> {
        let planned = self.interval_ms.saturating_mul(if self.backoff { 1 << (attempt - 1).min(16) } else { 1 });
        let asked = failure.retry_after_ms.unwrap_or(0).min(limits.retry_after_seconds.saturating_mul(1000));
        (attempt <= self.max_retries && failure.kind <= self.up_to).then_some(planned.max(asked))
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
