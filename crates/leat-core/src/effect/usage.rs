//! What model calls have used.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Value, print};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
    /// The part of the prompt that the provider read from its cache.
    pub cached_tokens: u64,
    /// The part of the completion that was reasoning.
    pub reasoning_tokens: u64,
    /// In US dollars. `None` if the price of any of the calls is not known, as in a record that has none.
    #[serde(default)]
    pub cost: Option<f64>,
}

impl Usage {
    pub const FIELDS: [&str; 6] =
        ["prompt_tokens", "completion_tokens", "total_tokens", "cached_tokens", "reasoning_tokens", "cost"];

    /// Of no calls at all.
    pub const NONE: Usage = Usage {
        prompt_tokens: 0,
        completion_tokens: 0,
        total_tokens: 0,
        cached_tokens: 0,
        reasoning_tokens: 0,
        cost: Some(0.0),
    };

    /// Drops the noise that floating point leaves in a price.
    pub fn round_cost(dollars: f64) -> f64 {
        (dollars * 1e12).round() / 1e12
    }
}

impl Default for Usage {
    fn default() -> Usage {
        Usage::NONE
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.prompt_tokens += other.prompt_tokens;
        self.completion_tokens += other.completion_tokens;
        self.total_tokens += other.total_tokens;
        self.cached_tokens += other.cached_tokens;
        self.reasoning_tokens += other.reasoning_tokens;
        self.cost = self.cost.zip(other.cost).map(|(ours, theirs)| Usage::round_cost(ours + theirs));
    }
}

/// `1200 tokens, $0.0034`
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&print::count(self.total_tokens as usize, "token"))?;
        self.cost.map_or(Ok(()), |cost| write!(f, ", {}", print::dollars(cost)))
    }
}

impl From<Usage> for Value {
    fn from(usage: Usage) -> Value {
        Value::of(&usage)
    }
}
