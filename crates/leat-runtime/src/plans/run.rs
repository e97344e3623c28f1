//! Carrying a plan out.

use std::path::Path;
use std::sync::Arc;

use leat_core::Name;
use leat_core::effect::Usage;
use leat_plan::Verify;
use leat_tools::Workspace;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::PlanFolder;
use super::status::Scribe;
use crate::{Flow, Observer, Problem, Project, RunRequest, Status};

pub struct PlanOptions {
    pub executor: Option<String>,
    pub jobs: usize,
    pub verify: Verify,
}

#[derive(Serialize)]
pub struct PlanResult {
    pub status: Status,
    /// `None` if nothing was left to do.
    pub run_id: Option<String>,
    /// In the plan's order.
    pub tasks: Vec<TaskResult>,
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct TaskResult {
    pub id: Name,
    pub title: Name,
    pub status: Name,
    pub error: Option<String>,
    /// Those of a completed task that nothing has shown to be met.
    pub unverified: Vec<Name>,
    /// Why a `verification` that was asked for has shown nothing.
    pub note: Option<String>,
}

impl Project {
    /// Gives the project's plan agents the current folder to work in.
    pub(super) fn open_workspace(&self, plan: Option<&Path>) -> Result<&Workspace, Problem> {
        let root = Path::new(".")
            .canonicalize()
            .map_err(|error| Problem::failed(format!("the current folder cannot be used: {error}")))?;
        let inside = |path: &Path| path.canonicalize().ok().filter(|path| path.starts_with(&root) && *path != root);
        let own = plan.iter().flat_map(|folder| [leat_plan::PLAN_FILE, ".task"].map(|name| folder.join(name)));
        let data = self.home.iter().flat_map(|home| {
            ["", "leat.db", "leat.db-wal", "leat.db-shm", "files", "processes"].map(|name| home.join(name))
        });
        self.history()?;
        let (hidden, read_only) =
            (data.filter_map(|path| inside(&path)).collect(), own.filter_map(|path| inside(&path)).collect());
        Ok(self.workspace.get_or_init(|| Workspace { root, hidden, read_only }))
    }

    /// Runs the tasks that are not completed, and writes each one's status into its file as it goes.
    pub async fn run_plan(
        &self,
        path: &Path,
        options: PlanOptions,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<PlanResult, Problem> {
        let read = || PlanFolder::read(path, &self.settings.limits, false);
        let _lock = read().sound().map(drop).and_then(|()| read().lock())?;
        let folder = read();
        let plan = folder.sound()?;
        let executor = |task: &leat_plan::Task| {
            (!task.is_completed()).then(|| self.executor(plan, task, options.executor.as_deref())).transpose()
        };
        let executors = plan.tasks.iter().map(executor).collect::<Result<Vec<_>, _>>()?;
        let mut scribe =
            Scribe::new(&folder, plan, self.settings.limits.file_bytes, options.verify, observer, stop.child_token());
        let (mut run_id, mut usage, mut status) = (None, Usage::default(), Status::Succeeded);
        if executors.iter().any(Option::is_some) {
            let root = &self.open_workspace(Some(&folder.path))?.root;
            let locks = leat_plan::locks(plan, root, |path| path.canonicalize().ok());
            let name = folder
                .path
                .canonicalize()
                .unwrap_or_default()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let graph =
                leat_plan::lower(plan, format!("plan {name}").into(), &executors, &locks, options.jobs, options.verify);
            let (flow, stop) = (Arc::new(Flow::made(folder.files[0].source.clone(), graph, None)), scribe.stop.clone());
            let result = self.run(&flow, RunRequest::default(), &mut scribe, &stop).await;
            scribe.finish()?;
            if let Some(error) = result.error.filter(|error| error.node.is_none()) {
                return Err(Problem { invalid: false, error: error.into() });
            }
            (run_id, usage, status) = (result.run_id, result.usage, result.status);
        }
        Ok(PlanResult { status, run_id, tasks: scribe.tasks, usage })
    }
}
