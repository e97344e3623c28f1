//! What the workflow has workers do. Arguments and results enter Temporal's history, so they hold only keys.

use std::sync::Arc;
use std::time::Duration;

use leat_project::Problem;
use leat_runtime::cluster::log_retry;
use leat_runtime::runs::Worker;
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

pub const HEARTBEAT: Duration = Duration::from_secs(2);

/// How many calls of one run are made at once. Temporal allows a workflow 2,000.
const MOST_CALLS: usize = 500;

pub struct Activities(pub Worker);

#[derive(Serialize, Deserialize)]
pub struct Advance {
    pub run_id: String,
    pub stop: bool,
}

/// What a run waits for. Recorded histories hold it, so a field may be added, with a default, but not changed.
#[derive(Serialize, Deserialize)]
pub struct Awaited {
    pub calls: Vec<i64>,
    pub wait_ms: Option<u64>,
}

#[activities]
impl Activities {
    #[activity(name = "advance")]
    pub async fn advance(self: Arc<Self>, _: ActivityContext, order: Advance) -> Result<Awaited, ActivityError> {
        let mut progress = self.0.advance(&order.run_id, order.stop).await.map_err(to_try_again)?;
        progress.calls.truncate(MOST_CALLS);
        Ok(Awaited { calls: progress.calls, wait_ms: progress.wait.map(|wait| wait.as_millis() as u64) })
    }

    #[activity(name = "perform")]
    pub async fn perform(self: Arc<Self>, context: ActivityContext, call: i64) -> Result<(), ActivityError> {
        let beat = async {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                let _ = context.record_heartbeat(()).await;
            }
        };
        tokio::select! {
            done = self.0.perform(call) => done.map_err(to_try_again),
            never = beat => never,
        }
    }
}

/// The reason goes to the log alone, since it might quote a run's data.
fn to_try_again(problem: Problem) -> ActivityError {
    log_retry(&problem);
    ApplicationFailure::new("see the worker's log").into()
}
