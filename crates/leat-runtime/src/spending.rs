//! What a command sets on the model calls of all its runs: a cap on their cost, and replies that need not be paid for.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use leat_core::effect::{Cause, Failure, ModelName, ModelReply, Usage};
use leat_core::lock;
use leat_core::print;
use leat_model::Routes;

pub struct CostCap {
    dollars: f64,
    spent: Mutex<Usage>,
}

/// Keeps models' replies, by a hash of the whole request and of where it goes. Secrets in a reply are sealed.
pub trait ReplyCache: Send + Sync {
    fn look_up(&self, request_hash: &str) -> CacheEntry;

    /// `slot` is what [`CacheEntry::Vacant`] gave.
    fn keep(&self, slot: &str, reply: &ModelReply, took: Duration);
}

pub enum CacheEntry {
    Found(Box<ModelReply>),
    Vacant { slot: String },
}

impl CostCap {
    pub fn new(dollars: f64) -> CostCap {
        CostCap { dollars, spent: Mutex::default() }
    }

    pub(crate) fn add(&self, usage: Usage) {
        *self.spent() += usage;
    }

    /// Whether one more call may be made.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        let failure = match self.spent().cost {
            Some(spent) if spent < self.dollars => return Ok(()),
            Some(spent) => {
                let message = format!(
                    "{} has been spent, and `--max-cost` is {}",
                    print::dollars(spent),
                    print::dollars(self.dollars)
                );
                Failure::fatal(message).hint("nothing that was paid for is lost; go on with a new budget, or with none")
            }
            None => Failure::fatal("a reply did not say how many tokens it took, so `--max-cost` cannot be held")
                .hint("go on without `--max-cost`"),
        };
        Err(failure.caused_by(Cause::Budget))
    }

    fn spent(&self) -> MutexGuard<'_, Usage> {
        lock(&self.spent)
    }
}

/// A budget cannot be held against calls whose price is not known.
pub fn require_price(routes: &Routes, named: Option<&ModelName>) -> Result<(), Failure> {
    let Some(model) = routes.choose(named).ok().filter(|model| !routes.knows_price(model)) else { return Ok(()) };
    let hint = format!(
        "give it one in leat.toml, in US dollars for a million tokens:\n[prices.\"{model}\"]\ninput = 0.5\noutput = 2.0"
    );
    let message = format!("the price of `{model}` is not known, so its cost cannot be capped");
    Err(Failure::fatal(message).hint(hint).caused_by(Cause::Budget))
}
