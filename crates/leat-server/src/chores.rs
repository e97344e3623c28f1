//! What a server does with nobody asking.

use std::sync::Arc;
use std::time::Duration;

use leat_project::Problem;
use leat_runtime::runs::{Pruning, log_problem};

use crate::notify::Notifier;
use crate::{Server, Shared};

impl Server {
    pub(crate) fn start_chores(self: &Arc<Self>, notifier: Option<Notifier>) {
        self.watch_files();
        self.every(Duration::from_millis(250), |server, memory| async move { server.fire_schedules(memory).await });
        self.every(Duration::from_secs(1), |server, ()| async move {
            server.runs.end_stranded().await;
            server.runs.time_out_approvals().await.unwrap_or_else(|it| log_problem(&it))
        });
        self.every(Duration::from_secs(5), |server, ()| async move {
            server.rates.tidy();
            server.runs.resume_interrupted().await.unwrap_or_else(|it| log_problem(&it))
        });
        self.every(Duration::from_secs(3600), |server, ()| async move {
            server.forget_old_runs().await.unwrap_or_else(|it| log_problem(&it));
            server.runtime().services.stores.reserve_room(true).await;
        });
        if let Some(notifier) = notifier.map(Arc::new) {
            self.every(Duration::from_millis(250), move |server, ()| {
                let notifier = notifier.clone();
                async move { notifier.send_due(&server).await.unwrap_or_else(|it| log_problem(&it)) }
            });
        }
        if let Some(cluster) = self.runs.cluster() {
            let signals = cluster.clone();
            let texts = cluster.clone();
            self.every(Duration::from_secs(2), move |_, ()| {
                let cluster = signals.clone();
                async move { cluster.send_owed_signals().await.unwrap_or_else(|it| log_problem(&it)) }
            });
            self.every(Duration::from_secs(60), move |_, ()| {
                let cluster = texts.clone();
                async move { cluster.forget_old_texts().await.unwrap_or_else(|it| log_problem(&it)) }
            });
        }
    }

    pub fn watch_files(self: &Arc<Self>) {
        self.every(Duration::from_millis(500), |server, ()| async move { server.reload_if_changed().await });
    }

    /// Does a chore now and again until the server closes. It is handed what it gave the last time.
    fn every<M: Default + Send, F: Future<Output = M> + Send>(
        self: &Arc<Self>,
        pause: Duration,
        chore: impl Fn(Shared, M) -> F + Send + 'static,
    ) {
        let server = self.clone();
        tokio::spawn(async move {
            let mut memory = M::default();
            while !server.runs.closing.is_cancelled() {
                memory = chore(server.clone(), memory).await;
                tokio::time::sleep(pause).await;
            }
        });
    }

    async fn forget_old_runs(&self) -> Result<(), Problem> {
        let Some(days) = self.settings.keep_days else { return Ok(()) };
        let older_than = Duration::try_from_secs_f64(days * 86_400.0).unwrap_or(Duration::MAX);
        let removed = self.runs.prune(Pruning { older_than, keep: 0, conversations: true }).await?;
        if removed > 0 {
            tracing::info!(removed, "pruned old runs");
        }
        Ok(())
    }
}
