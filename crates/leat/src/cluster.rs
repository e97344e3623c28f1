//! `leat worker`, and the Temporal side of `leat serve`.

use std::sync::Arc;
use std::time::Duration;

use leat_cluster::Temporal;
use leat_runtime::Problem;
use leat_runtime::cluster::{Cluster, TemporalSettings, Worker};
use leat_server::Server;

use crate::signals::Stop;

pub async fn hand_runs_over(server: &Server, settings: TemporalSettings) -> Result<(), Problem> {
    server.hand_runs_to(Cluster::new(&server.project(), Temporal::connect(settings).await?)?);
    Ok(())
}

/// `server` only keeps the project as fresh as its files.
pub async fn work(server: Arc<Server>, settings: TemporalSettings, stop: &Stop) -> Result<(), Problem> {
    let (project, queue) = (server.project(), settings.task_queue.clone());
    project.stored()?.read(|_| Ok(())).await?;
    let temporal = Temporal::connect(settings).await?;
    server.watch_files();
    tracing::info!(task_queue = queue, "working");
    let out_of_time = async {
        stop.cancelled().await;
        tracing::info!("draining");
        tokio::time::sleep(Duration::from_secs(project.settings.serve.drain_seconds)).await;
        tracing::warn!("stopping now; other workers take over the unfinished calls");
    };
    tokio::select! {
        ended = temporal.work(Worker::new(move || server.project())?, stop) => ended,
        () = out_of_time => Ok(()),
    }
}
