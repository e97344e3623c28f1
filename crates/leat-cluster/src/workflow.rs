//! One run, as Temporal sees it: advance it, perform the calls that it waits for, and advance it again.
//!
//! Runs that are under way replay this code after an upgrade. A change to what it does needs `patched`, and
//! `tests/histories/` must go on replaying.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use temporalio_client::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, CancellableFuture, ContinueAsNewOptions, LocalActivityOptions, SyncWorkflowContext, TimerOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowResult,
};

use crate::activities::{Activities, Advance, Awaited};

/// A worker that has been silent for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(8);

/// Steps have time limits of their own, and this only has to be longer.
const LONGEST_CALL: Duration = Duration::from_secs(7 * 86_400);
const LONGEST_ADVANCE: Duration = Duration::from_secs(3600);

/// A worker that takes a run over replays its history, which this keeps short.
const MOST_EVENTS: u32 = 2000;

#[workflow]
#[derive(Default)]
pub struct Run {
    signalled: bool,
}

#[workflow_methods]
impl Run {
    #[run(name = "leat-run")]
    pub async fn run(context: &mut WorkflowContext<Self>, run_id: String) -> WorkflowResult<()> {
        let context = &*context;
        let mut in_flight = BTreeMap::new();
        loop {
            context.state_mut(|run| run.signalled = false);
            // To cancel the workflow is to stop the run.
            let stop = context.cancellation_token().is_cancelled();
            let Awaited { calls, wait_ms } = advance(context, Advance { run_id: run_id.clone(), stop }).await?;
            if context.state(|run| run.signalled) {
                continue;
            }
            if calls.is_empty() && wait_ms.is_none() {
                return Ok(());
            }
            // Calls in flight go on under their leases, and the new workflow waits for them.
            if !stop && (context.history_length() > MOST_EVENTS || context.continue_as_new_suggested()) {
                context.continue_as_new(run_id.clone(), ContinueAsNewOptions::default())?;
            }
            for &call in &calls {
                in_flight.entry(call).or_insert_with(|| perform(context, call));
            }
            if wait_ms != Some(0) {
                wait(context, &mut in_flight, &calls, wait_ms).await;
            }
        }
    }

    #[signal]
    pub fn wake(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.signalled = true;
    }

    /// The answer itself is in the journal.
    #[signal]
    pub fn answer(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.signalled = true;
    }

    /// The database says whether it is still meant, since a run may have been resumed before this comes.
    #[signal]
    pub fn stop(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.signalled = true;
    }
}

/// Both activities are safe to repeat, and fail only while the database or a worker is away.
fn for_ever() -> RetryPolicy {
    RetryPolicy::builder().initial_interval(Duration::from_millis(200)).maximum_interval(Duration::from_secs(3)).build()
}

/// A local activity, since that is one event of history, and stays with the worker that has the run's replica.
async fn advance(context: &WorkflowContext<Run>, order: Advance) -> WorkflowResult<Awaited> {
    let options = LocalActivityOptions::builder()
        .start_to_close_timeout(LONGEST_ADVANCE)
        .retry_policy(for_ever())
        .cancellation_token(WorkflowCancellationToken::new());
    Ok(context.execute_local_activity(Activities::advance, order, options.build()).await?)
}

fn perform(context: &WorkflowContext<Run>, call: i64) -> LocalBoxFuture<'_, ()> {
    let options = ActivityOptions::with_start_to_close_timeout(LONGEST_CALL)
        .heartbeat_timeout(SILENCE)
        .retry_policy(for_ever())
        .cancellation_token(WorkflowCancellationToken::new());
    context.execute_activity(Activities::perform, call, options.build()).map(drop).boxed_local()
}

/// Until one of the `wanted` calls has ended, the time is up, or there is a signal or a cancellation.
async fn wait(
    context: &WorkflowContext<Run>,
    in_flight: &mut BTreeMap<i64, LocalBoxFuture<'_, ()>>,
    wanted: &[i64],
    ms: Option<u64>,
) {
    let mut timer = ms.map(|ms| Box::pin(context.timer(TimerOptions::from(Duration::from_millis(ms)))));
    let mut signalled = Box::pin(context.wait_condition(|run| run.signalled));
    let mut has_news = |task: &mut Context<'_>| {
        let ended: Vec<_> = in_flight.extract_if(.., |_, call| call.poll_unpin(task).is_ready()).collect();
        ended.iter().any(|(call, _)| wanted.contains(call))
            || timer.take_if(|timer| timer.poll_unpin(task).is_ready()).is_some()
            || signalled.poll_unpin(task).is_ready()
    };
    poll_fn(|task| if has_news(task) { Poll::Ready(()) } else { Poll::Pending }).await;
    timer.inspect(|unspent| unspent.cancel());
}
