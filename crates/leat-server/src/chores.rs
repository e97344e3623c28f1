//! What a server does with nobody asking.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use leat_runtime::Problem;
use leat_store::RunFilter;

use crate::apps::log_problem;
use crate::error::ApiError;
use crate::{Server, Shared};

impl Server {
    pub(crate) fn start_chores(self: &Arc<Self>) {
        self.watch_files();
        self.every(Duration::from_millis(250), |server, memory| async move { server.fire_schedules(memory).await });
        self.every(
            Duration::from_secs(1),
            |server, passed_over| async move { server.fire_timeouts(passed_over).await },
        );
        self.every(Duration::from_secs(5), |server, ()| async move {
            server.resume_interrupted().await.unwrap_or_else(|it| log_problem(&it))
        });
        self.every(Duration::from_secs(3600), |server, ()| async move {
            server.forget_old_runs().await.unwrap_or_else(|it| log_problem(&it))
        });
        if let Some(cluster) = self.cluster.get() {
            let [signals, texts] = [cluster.clone(), cluster.clone()];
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
            while !server.closing.is_cancelled() {
                memory = chore(server.clone(), memory).await;
                tokio::time::sleep(pause).await;
            }
        });
    }

    /// Only those that a server began. A run of the command line is its user's to resume.
    async fn resume_interrupted(self: &Arc<Self>) -> Result<(), Problem> {
        let filter = RunFilter { status: Some("interrupted".into()), limit: usize::MAX, ..RunFilter::default() };
        let interrupted = self.store.read(move |db| db.runs(&filter)).await?;
        for row in interrupted.into_iter().rev().filter(|row| row.served_as.is_some()) {
            match self.project().resumption(&row.id, None).await {
                // It may have to wait for its turn in a conversation, and the others need not.
                Ok(resumption) => drop(tokio::spawn(self.clone().resume_quietly(resumption))),
                Err(problem) if problem.may_pass() => return Err(problem),
                Err(problem) => self.give_up(&row.id, &problem.into()).await,
            }
        }
        Ok(())
    }

    /// If another process has taken it, or there is no room now, a later round sees to it.
    async fn resume_quietly(self: Arc<Self>, resumption: leat_runtime::Resumption) {
        if let Err(ApiError { message, .. }) = self.resume(resumption.only_if_unchanged()).await {
            tracing::debug!("{message}");
        }
    }

    async fn fire_timeouts(self: &Arc<Self>, mut passed_over: HashSet<String>) -> HashSet<String> {
        // Temporal's timers come first. This is then for runs that paused without it.
        let due_by = leat_store::now() - if self.cluster.get().is_some() { 30_000 } else { 0 };
        for id in self.store.read(move |db| db.runs_with_approvals_due_by(due_by)).await.unwrap_or_default() {
            if !passed_over.contains(&id) {
                match self.project().resumption(&id, None).await {
                    Ok(resumption) => self.clone().resume_quietly(resumption).await,
                    Err(problem) => {
                        log_problem(&problem);
                        if !problem.may_pass() {
                            passed_over.insert(id);
                        }
                    }
                }
            }
        }
        passed_over
    }

    async fn forget_old_runs(&self) -> Result<(), Problem> {
        let Some(days) = self.settings.keep_days else { return Ok(()) };
        let removed =
            self.project().prune_runs(Duration::try_from_secs_f64(days * 86_400.0).unwrap_or(Duration::MAX), 0).await?;
        if removed > 0 {
            tracing::info!(removed, "pruned old runs");
        }
        Ok(())
    }
}
