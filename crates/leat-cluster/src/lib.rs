//! Hands runs to Temporal, and carries them out as its worker.

mod activities;
mod connection;
mod workflow;

use std::time::Duration;

use futures::future::BoxFuture;
use leat_project::Problem;
use leat_runtime::cluster::{Scheduler, Signal};
use leat_runtime::runs::Worker;
use leat_settings::TemporalSettings;
use temporalio_client::{Client, WorkflowStartOptions};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{AutoscalingOptions, PollerBehavior};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio_util::sync::CancellationToken;

use crate::activities::{Activities, HEARTBEAT};
use crate::connection::described;
pub use crate::workflow::Run;

/// How many runs one worker advances at once.
const MOST_ADVANCING: usize = 200;

pub struct Temporal {
    client: Client,
    settings: TemporalSettings,
}

impl Temporal {
    pub async fn connect(settings: TemporalSettings) -> Result<Temporal, Problem> {
        Ok(Temporal { client: connection::connect(&settings).await?, settings })
    }

    /// Works until `stop`, and then until the calls in flight have ended.
    pub async fn work(self, worker: Worker, stop: &CancellationToken) -> Result<(), Problem> {
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| failed(&error))?;
        let slots = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.settings.max_calls.get()))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(MOST_ADVANCING))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(MOST_ADVANCING))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        let options = WorkerOptions::new(&self.settings.task_queue)
            // The default would be a checksum of the whole program, which is slow to start with.
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
            .tuner(slots.build())
            .workflow_task_poller_behavior(few_pollers())
            .activity_task_poller_behavior(few_pollers())
            .max_heartbeat_throttle_interval(HEARTBEAT)
            // How long a run waits for the worker that last advanced it, which may be dead.
            .sticky_queue_schedule_to_start_timeout(Duration::from_secs(2))
            .register_activities(Activities(worker.clone()))
            .register_workflow::<Run>()
            .map_err(|error| failed(&error))?;
        let mut polling =
            temporalio_sdk::Worker::new(&runtime, self.client, options.build()).map_err(|error| failed(&error))?;
        let shut_down = polling.shutdown_handle();
        let until_stopped = async {
            stop.cancelled().await;
            shut_down();
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = polling.run() => ended,
            never = until_stopped => never,
        };
        worker.drain().await;
        ended.map_err(|error| failed(&error))
    }
}

/// No more than the load calls for, since each open poll of a machine that is lost swallows a task until it times out.
fn few_pollers() -> PollerBehavior {
    PollerBehavior::Autoscaling(AutoscalingOptions::builder().minimum(1).initial(2).maximum(50).build())
}

fn failed(error: &(dyn std::error::Error + 'static)) -> Problem {
    Problem::failed(format!("the worker failed: {}", described(error)))
}

impl Scheduler for Temporal {
    /// A run's workflow has the run's id, and is started by the first signal that finds it closed.
    fn signal<'a>(&'a self, run_id: &'a str, signal: Signal) -> BoxFuture<'a, Result<(), Problem>> {
        let client = &self.client;
        let id = run_id.to_owned();
        let options = WorkflowStartOptions::new(&self.settings.task_queue, run_id).build();
        Box::pin(async move {
            let sent = match signal {
                Signal::Wake => client.signal_with_start_workflow(Run::run, id, Run::wake, (), options).await,
                Signal::Answer => client.signal_with_start_workflow(Run::run, id, Run::answer, (), options).await,
                Signal::Stop => client.signal_with_start_workflow(Run::run, id, Run::stop, (), options).await,
            };
            sent.map(drop).map_err(|error| connection::unusable(&self.settings, &error))
        })
    }
}
