//! The runs that this process drives, or follows for their workers. Each is a task, and belongs to no connection.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use leat_core::Name;
use leat_runtime::{Observer, Problem, Resumption, RunError, RunRequest, RunResult, Status, StepRecord, Update};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::{Server, lock};

pub struct Runs {
    by_id: Mutex<HashMap<String, Arc<LiveRun>>>,
    slots: Arc<Semaphore>,
    most: u32,
}

/// Whose a run is, and when it began.
#[derive(Clone, Default)]
pub struct Owner {
    pub run_id: String,
    pub app: String,
    pub user: String,
    pub started_at: i64,
}

pub struct LiveRun {
    pub owner: Owner,
    pub stop: CancellationToken,
    /// All that has happened. The run only appends, and each client reads at its own pace, so none can hold it up or
    /// make it keep more than this one copy.
    pub log: watch::Sender<Vec<Happening>>,
}

#[derive(Clone)]
pub enum Happening {
    /// With its position in the trace.
    Step(usize, Arc<StepRecord>),
    Text(Name),
    /// The answer so far, in place of all that was sent.
    Replace(Name),
    /// A step's id, and more of its text, which is an output of the workflow.
    OutputText(Name, Name),
    /// Or paused.
    Ended(Arc<RunResult>),
}

/// Only the server that began or resumed a run counts it, so that it is counted once.
enum Role {
    Begun,
    Joined,
}

struct Recorder<'a> {
    run: &'a LiveRun,
    streams: bool,
}

impl Observer for Recorder<'_> {
    fn observe(&mut self, update: Update<'_>) {
        self.run.add(match update {
            Update::Step(position, step) => Happening::Step(position, Arc::new(step.clone())),
            Update::Text(text) => Happening::Text(text.into()),
            Update::Replace(text) => Happening::Replace(text.into()),
            Update::OutputText(node, text) => Happening::OutputText(node.into(), text.into()),
        });
    }

    fn wants_steps(&self) -> bool {
        true
    }

    fn wants_text(&self) -> bool {
        self.streams
    }

    fn wants_output_text(&self) -> bool {
        self.streams
    }
}

impl LiveRun {
    fn add(&self, happening: Happening) {
        self.log.send_modify(|log| log.push(happening));
    }

    pub async fn result(&self) -> Arc<RunResult> {
        let mut log = self.log.subscribe();
        let ended = log.wait_for(|log| matches!(log.last(), Some(Happening::Ended(_)))).await;
        if let Ok(Some(Happening::Ended(result))) = ended.as_ref().map(|log| log.last()) {
            result.clone()
        } else {
            Arc::default()
        }
    }

    /// Each as it last stood.
    pub fn steps(&self) -> Vec<Arc<StepRecord>> {
        let mut steps = Vec::new();
        for happening in self.log.borrow().iter() {
            match happening {
                Happening::Step(position, step) if *position < steps.len() => steps[*position] = step.clone(),
                Happening::Step(_, step) => steps.push(step.clone()),
                _ => {}
            }
        }
        steps
    }
}

impl Runs {
    pub fn new(most: u32) -> Runs {
        Runs { by_id: Mutex::default(), slots: Arc::new(Semaphore::new(most as usize)), most }
    }

    pub fn get(&self, id: &str) -> Option<Arc<LiveRun>> {
        lock(&self.by_id).get(id).cloned()
    }

    pub fn count(&self) -> usize {
        self.most as usize - self.slots.available_permits()
    }

    pub async fn all_ended(&self) {
        let _ = self.slots.acquire_many(self.most).await;
    }
}

impl Server {
    /// Refuses at once what cannot run. Unless it `streams`, its text is given only at the end, and its model calls can
    /// always be retried.
    pub(crate) async fn start(
        self: &Arc<Self>,
        app: &App,
        mut request: RunRequest,
        streams: bool,
    ) -> Result<Arc<LiveRun>> {
        let (slot, App { name, flow, project }) = (self.slot()?, app.clone());
        project.check_request(&flow, &request)?;
        if !flow.only_greets(&request) {
            project
                .preflight(&flow)
                .await
                .map_err(|problem| ApiError::from(problem).with_code(400, "provider_not_initialize"))?;
        }
        let run_id = request.run_id.get_or_insert_with(|| uuid::Uuid::now_v7().to_string()).clone();
        request.served_as = Some(name.clone());
        let owner =
            Owner { run_id, app: name, user: request.user.clone().unwrap_or_default(), started_at: leat_store::now() };
        let cluster = self.cluster.get().cloned();
        Ok(self.see_through(owner, slot, Role::Begun, |run| async move {
            let recorder = &mut Recorder { run: &run, streams };
            match cluster {
                Some(cluster) => Box::pin(cluster.run(&project, &flow, request, recorder, &run.stop)).await,
                None => Ok(project.run(&flow, request, recorder, &run.stop).await),
            }
        }))
    }

    /// Returns once the run is this process's.
    pub(crate) async fn resume(self: &Arc<Self>, resumption: Resumption) -> Result<Arc<LiveRun>> {
        let (slot, server, owner) = (self.slot()?, self.clone(), Owner::of(resumption.row()));
        // A task of its own, since a run that was claimed must be driven even if the client has hung up.
        let claimed = tokio::spawn(async move {
            let claimed = resumption
                .claim(&server.closing)
                .await
                .map_err(|problem| ApiError::from(problem).with_code(409, "conflict"))?;
            let cluster = server.cluster.get().cloned();
            Ok(server.see_through(owner, slot, Role::Begun, |run| async move {
                let recorder = &mut Recorder { run: &run, streams: true };
                match cluster {
                    Some(cluster) => Box::pin(cluster.resume(claimed, recorder, &run.stop)).await,
                    None => Ok(claimed.run(recorder, &run.stop).await),
                }
            }))
        });
        claimed.await.unwrap_or_else(|error| Err(Problem::failed(error.to_string()).into()))
    }

    /// A run that this process has, or else one that the workers have, which it then follows.
    pub(crate) async fn live(self: &Arc<Self>, run_id: &str) -> Result<Option<Arc<LiveRun>>> {
        let (None, Some(cluster)) = (self.runs.get(run_id), self.cluster.get().cloned()) else {
            return Ok(self.runs.get(run_id));
        };
        let id = run_id.to_owned();
        let handed_over = move |db: &leat_store::Db<'_>| {
            let Some(row) = db.run(&id)? else { return Ok(None) };
            Ok(db.handover(row.key)?.map(|_| Owner::of(&row)))
        };
        let Some(owner) = self.store.read(handed_over).await? else { return Ok(None) };
        let project = self.project();
        Ok(Some(self.see_through(owner, self.slot()?, Role::Joined, |run| async move {
            cluster.follow(&project, &run.owner.run_id, &mut Recorder { run: &run, streams: true }, &run.stop).await
        })))
    }

    fn slot(&self) -> Result<OwnedSemaphorePermit> {
        if self.closing.is_cancelled() {
            return Err(ApiError::new(503, "app_unavailable", "the server is shutting down"));
        }
        self.runs
            .slots
            .clone()
            .try_acquire_owned()
            .map_err(|_| ApiError::too_many("too many runs are under way", "max_runs"))
    }

    fn see_through<F: Future<Output = std::result::Result<RunResult, Problem>> + Send + 'static>(
        self: &Arc<Self>,
        owner: Owner,
        slot: OwnedSemaphorePermit,
        role: Role,
        work: impl FnOnce(Arc<LiveRun>) -> F,
    ) -> Arc<LiveRun> {
        let run = Arc::new(LiveRun { owner, stop: CancellationToken::new(), log: watch::Sender::default() });
        lock(&self.runs.by_id).insert(run.owner.run_id.clone(), run.clone());
        let (server, live) = (self.clone(), run.clone());
        let work = AssertUnwindSafe(Box::pin(work(run.clone()))).catch_unwind();
        tokio::spawn(async move {
            let id = &run.owner.run_id;
            let panicked = |_| Err(Problem::failed("leat itself failed; please report it, with the server's log"));
            let mut result = work.await.unwrap_or_else(panicked).unwrap_or_else(RunResult::from);
            result.run_id = Some(id.clone());
            match (role, &result.error) {
                // Several servers try to begin a scheduled run, and one does.
                (Role::Joined, _) | (_, Some(RunError { of_store: Some(leat_store::Error::Begun), .. })) => {}
                // A run that was let go is another task's or server's now.
                (_, Some(RunError { node: None, of_store, .. }))
                    if result.status == Status::Failed && !matches!(of_store, Some(leat_store::Error::LetGo)) =>
                {
                    Box::pin(server.give_up(id, &result)).await;
                    server.record(&run, &result);
                }
                _ => server.record(&run, &result),
            }
            // Another task may have resumed it already.
            let mut by_id = lock(&server.runs.by_id);
            if by_id.get(id).is_some_and(|it| Arc::ptr_eq(it, &run)) {
                by_id.remove(id);
            }
            drop((by_id, slot));
            run.add(Happening::Ended(Arc::new(result)));
        });
        live
    }

    /// Marks a run that cannot go on, through no fault of a step, as failed, so that it does not stay `running`.
    pub(crate) async fn give_up(&self, id: &str, result: &RunResult) {
        let result = RunResult { status: Status::Failed, run_id: Some(id.into()), ..result.clone() };
        if let Err(problem) = self.project().abandon(id, result).await {
            crate::apps::log_problem(&problem);
        }
    }

    fn record(&self, run: &LiveRun, result: &RunResult) {
        let (Owner { run_id, app, started_at, .. }, status) = (&run.owner, result.status.name());
        let (ms, error) = (leat_store::now() - started_at, result.error.as_ref().map(|it| &it.message));
        let escalation =
            result.extras.escalation.as_ref().map(|it| leat_core::print::text(&leat_core::Value::of(&it.reason)));
        tracing::info!(
            run = run_id,
            app,
            status,
            ms,
            tokens = result.usage.total_tokens,
            error,
            escalation = escalation.as_deref(),
            "run"
        );
        self.metrics.run_ended(app, result, ms);
        self.traces.iter().for_each(|traces| traces.add(&self.apps(), run, result));
    }
}

impl Owner {
    pub fn of(row: &leat_store::RunRow) -> Owner {
        let (app, user) = (row.served_as.clone().unwrap_or_default(), row.end_user.clone().unwrap_or_default());
        Owner { run_id: row.id.clone(), app, user, started_at: row.started_at }
    }
}
