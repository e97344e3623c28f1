//! Carrying a plan out.

use std::path::Path;
use std::sync::Arc;

use leat_core::effect::Usage;
use leat_core::{Name, Status};
use leat_plan::Verify;
use leat_project::{Flow, Problem, ProblemKind};
use leat_runtime::watch::Observer;
use leat_runtime::{RunRequest, Runs, Runtime};
use leat_tools::Workspace;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::PlanFolder;
use crate::executors::executor;
use crate::status::StatusWriter;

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

/// Gives the project's plan agents the current folder to work in.
pub fn with_workspace(runtime: &Runtime, plan: Option<&Path>) -> Result<Runtime, Problem> {
    let root = Path::new(".")
        .canonicalize()
        .map_err(|error| Problem::failed(format!("the current folder cannot be used: {error}")))?;
    let inside = |path: &Path| path.canonicalize().ok().filter(|path| path.starts_with(&root) && *path != root);
    let own = plan.iter().flat_map(|folder| [leat_plan::PLAN_FILE, ".task"].map(|name| folder.join(name)));
    let data = runtime.services.stores.home.iter().flat_map(|home| {
        ["", "leat.db", "leat.db-wal", "leat.db-shm", "files", "processes"].map(|name| home.join(name))
    });
    runtime.history()?;
    let hidden = data.filter_map(|path| inside(&path)).collect();
    let read_only = own.filter_map(|path| inside(&path)).collect();
    Ok(Runtime { workspace: Some(Arc::new(Workspace { root, hidden, read_only })), ..runtime.clone() })
}

/// Runs the tasks that are not completed, and writes each one's status into its file as it goes.
pub async fn run_plan(
    runtime: &Runtime,
    path: &Path,
    options: PlanOptions,
    observer: &mut dyn Observer,
    stop: &CancellationToken,
) -> Result<PlanResult, Problem> {
    let read = || PlanFolder::read(path, &runtime.project.settings.limits, false);
    let _lock = read().validated().map(drop).and_then(|()| read().lock())?;
    let folder = read();
    let plan = folder.validated()?;
    let executor_of = |task: &leat_plan::Task| {
        (!task.is_completed()).then(|| executor(runtime, plan, task, options.executor.as_deref())).transpose()
    };
    let executors = plan.tasks.iter().map(executor_of).collect::<Result<Vec<_>, _>>()?;
    let mut writer = StatusWriter::new(
        &folder,
        plan,
        runtime.project.settings.limits.file_bytes,
        options.verify,
        observer,
        stop.child_token(),
    );
    let mut run_id = None;
    let mut usage = Usage::default();
    let mut status = Status::Succeeded;
    if executors.iter().any(Option::is_some) {
        let runtime = with_workspace(runtime, Some(&folder.path))?;
        let root = &runtime.workspace.as_ref().expect("it was just given one").root;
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
        let flow = Arc::new(Flow::generated(folder.files[0].source.clone(), graph, None));
        let stop = writer.stop.clone();
        let result = Runs::new(runtime).run(&flow, RunRequest::default(), &mut writer, &stop).await;
        writer.finish()?;
        if let Some(error) = result.error.filter(|error| error.node.is_none()) {
            return Err(Problem { kind: ProblemKind::Failed, error: error.into() });
        }
        run_id = result.run_id;
        usage = result.usage;
        status = result.status;
    }
    Ok(PlanResult { status, run_id, tasks: writer.tasks, usage })
}
