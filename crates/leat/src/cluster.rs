//! `leat worker`, and the Temporal side of `leat serve`.

use std::sync::Arc;
use std::time::Duration;

use leat_cluster::Temporal;
use leat_project::Problem;
use leat_runtime::cluster::Cluster;
use leat_runtime::runs::Worker;
use leat_server::Server;
use leat_settings::TemporalSettings;

use crate::signals::Stop;

pub async fn hand_runs_over(server: &Server, settings: TemporalSettings) -> Result<(), Problem> {
    let temporal = Temporal::connect(settings).await?;
    server.runs.hand_over_to(Cluster::new(&server.runtime().services.stores, temporal)?);
    Ok(())
}

/// `server` only keeps the project as fresh as its files.
pub async fn work(server: Arc<Server>, settings: TemporalSettings, stop: &Stop) -> Result<(), Problem> {
    let runtime = server.runtime();
    let queue = settings.task_queue.clone();
    runtime.services.stores.persistent()?.read(|_| Ok(())).await?;
    let worker = Worker::new(server.runs.clone(), settings.max_calls.get(), stop.child_token())?;
    let temporal = Temporal::connect(settings).await?;
    server.watch_files();
    tracing::info!(task_queue = queue, "working");
    let out_of_time = async {
        stop.cancelled().await;
        tracing::info!("draining");
        tokio::time::sleep(Duration::from_secs(runtime.project.settings.serve.drain_seconds)).await;
        tracing::warn!("stopping now; other workers take over the unfinished calls");
    };
    tokio::select! {
        ended = temporal.work(worker, stop) => ended,
        () = out_of_time => Ok(()),
    }
}
