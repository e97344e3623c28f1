//! The runs that this process drives, or follows for their workers. Each is a task, and belongs to no connection.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use leat_core::lock;
use leat_core::{Name, Status, background, size};
use leat_project::{Flow, Problem, RunError, StoreFault};
use leat_store::{Db, RunRow, Signal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::{Rejection, Resumption, Runs, check_set_up, run_here};
use crate::records::{RunRequest, RunResult, StepRecord, pinned_text};
use crate::runtime::Runtime;
use crate::watch::{Observer, Update};
use crate::{drive, journal};

pub(super) type OnEnd = Box<dyn Fn(&LiveRun, &RunResult) + Send + Sync>;

pub(super) struct LiveRuns {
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
    /// The inputs that its caller's key pins, as text.
    pub pinned: Option<String>,
    pub started_at: i64,
}

pub struct LiveRun {
    pub owner: Owner,
    pub(super) stop: CancellationToken,
    /// All that has happened. The run only appends, and each client reads at its own pace, so none can hold it up or
    /// make it keep more than this one copy.
    pub(super) log: watch::Sender<Vec<RunEvent>>,
}

#[derive(Clone)]
pub enum RunEvent {
    /// With its position in the trace.
    Step(usize, Arc<StepRecord>),
    Text(Name),
    /// The answer so far, in place of all that was sent.
    Replace(Name),
    /// A step's id, and more of its text, which is an output of the workflow.
    OutputText(Name, Name),
    /// The run ended or paused.
    Ended(Arc<RunResult>),
}

/// Only the server that began or resumed a run counts it, so that it is counted once.
#[derive(PartialEq, Eq)]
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
            Update::Step(position, step) => RunEvent::Step(position, Arc::new(step.clone())),
            Update::Text(text) => RunEvent::Text(text.into()),
            Update::Replace(text) => RunEvent::Replace(text.into()),
            Update::OutputText(node, text) => RunEvent::OutputText(node.into(), text.into()),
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
    fn add(&self, event: RunEvent) {
        self.log.send_modify(|log| log.push(event));
    }

    /// Asks it to stop, and does not wait.
    pub fn cancel(&self) {
        self.stop.cancel();
    }

    pub async fn result(&self) -> Arc<RunResult> {
        let mut log = self.log.subscribe();
        let ended = log.wait_for(|log| matches!(log.last(), Some(RunEvent::Ended(_)))).await;
        if let Ok(Some(RunEvent::Ended(result))) = ended.as_ref().map(|log| log.last()) {
            result.clone()
        } else {
            Arc::default()
        }
    }

    /// The latest record of each step.
    pub fn steps(&self) -> Vec<Arc<StepRecord>> {
        let mut steps = Vec::new();
        for event in self.log.borrow().iter() {
            match event {
                RunEvent::Step(position, step) if *position < steps.len() => steps[*position] = step.clone(),
                RunEvent::Step(_, step) => steps.push(step.clone()),
                _ => {}
            }
        }
        steps
    }
}

impl LiveRuns {
    pub fn new(most: u32) -> LiveRuns {
        LiveRuns { by_id: Mutex::default(), slots: Arc::new(Semaphore::new(most as usize)), most }
    }
}

impl Runs {
    /// Is told of each run that was begun or resumed in a task of its own, when it ends or pauses.
    pub fn on_end(&self, hook: impl Fn(&LiveRun, &RunResult) + Send + Sync + 'static) {
        self.on_end.get_or_init(|| Box::new(hook));
    }

    /// A run that this process drives or follows now.
    pub fn live(&self, id: &str) -> Option<Arc<LiveRun>> {
        lock(&self.live.by_id).get(id).cloned()
    }

    pub fn live_count(&self) -> usize {
        self.live.most as usize - self.live.slots.available_permits()
    }

    pub async fn all_ended(&self) {
        let _ = self.live.slots.acquire_many(self.live.most).await;
    }

    /// Runs a flow in a task of its own, and refuses at once what cannot run. Unless it `streams`, its text is given
    /// only at the end, and its model calls can always be retried.
    pub async fn start(
        self: &Arc<Self>,
        runtime: Runtime,
        flow: Arc<Flow>,
        mut request: RunRequest,
        streams: bool,
    ) -> Result<Arc<LiveRun>, Rejection> {
        let slot = self.slot()?;
        let run_id = request.id();
        request.run_id = Some(run_id.clone());
        drive::start(&runtime, &flow, &request, &run_id)?;
        check_set_up(&runtime, &flow, &request).await.map_err(Rejection::NotSetUp)?;
        let owner = Owner {
            run_id,
            app: request.served_as.clone().unwrap_or_default(),
            user: request.user.clone().unwrap_or_default(),
            pinned: pinned_text(&request.pinned),
            started_at: leat_store::now(),
        };
        let cluster = self.cluster().cloned();
        let is_bulky = request.is_bulky();
        Ok(self.spawn(owner, slot, Role::Begun, is_bulky, |run| async move {
            let recorder = &mut Recorder { run: &run, streams };
            let Some(cluster) = cluster else { return run_here(&runtime, &flow, request, recorder, &run.stop).await };
            Box::pin(async {
                let mut start = drive::start(&runtime, &flow, &request, &run.owner.run_id)?;
                let journal = journal::begin(&runtime, &flow, &request, &mut start, &run.stop).await?;
                cluster.hand_over(journal, streams, Signal::Wake).await?;
                let mut result = cluster.follow(&runtime, &run.owner.run_id, recorder, &run.stop).await?;
                result.warnings.extend(drive::unknown_inputs(&flow.graph, &request.inputs));
                Ok(result)
            })
            .await
        }))
    }

    /// Goes on in a task of its own. Returns once the run is this process's, and any answer is on the disk.
    pub async fn resume(self: &Arc<Self>, resumption: Resumption) -> Result<Arc<LiveRun>, Rejection> {
        let slot = self.slot()?;
        let runs = self.clone();
        let owner = Owner::of(&resumption.run.row);
        let runtime = resumption.runtime().clone();
        let is_bulky = size::is_bulky_map(&resumption.run.record.inputs);
        // A run that was claimed must be driven, even if the caller has gone.
        let claimed = tokio::spawn(async move {
            let claimed = resumption.claim(&runs.closing).await.map_err(Rejection::Conflict)?;
            let cluster = runs.cluster().cloned();
            Ok(runs.spawn(owner, slot, Role::Begun, is_bulky, |run| async move {
                let recorder = &mut Recorder { run: &run, streams: true };
                let Some(cluster) = cluster else { return claimed.run(recorder, &run.stop).await };
                let signal = claimed.signal;
                Box::pin(cluster.hand_over(claimed.into_journal()?, true, signal)).await?;
                Box::pin(cluster.follow(&runtime, &run.owner.run_id, recorder, &run.stop)).await
            }))
        });
        let run =
            claimed.await.unwrap_or_else(|error| Err::<_, Rejection>(Problem::failed(error.to_string()).into()))?;
        self.history()?.sync().await?;
        Ok(run)
    }

    /// A run that this process has, or else one that the workers have, which it then follows.
    pub(super) async fn join(self: &Arc<Self>, run_id: &str) -> Result<Option<Arc<LiveRun>>, Rejection> {
        let (None, Some(cluster)) = (self.live(run_id), self.cluster().cloned()) else { return Ok(self.live(run_id)) };
        let id = run_id.to_owned();
        let handed_over = move |db: &Db<'_>| {
            let Some(row) = db.run(&id)? else { return Ok(None) };
            Ok(db.handover(row.key)?.map(|_| Owner::of(&row)))
        };
        let Some(owner) = self.history()?.read(handed_over).await? else { return Ok(None) };
        let runtime = self.runtime();
        Ok(Some(self.spawn(owner, self.slot()?, Role::Joined, false, |run| async move {
            cluster.follow(&runtime, &run.owner.run_id, &mut Recorder { run: &run, streams: true }, &run.stop).await
        })))
    }

    /// A sender that is told "accepted" does not send again, so by then the run must be able to survive a power cut.
    pub async fn acknowledge(&self, run: &LiveRun) -> Result<(), Problem> {
        self.wait_until_stored(run).await;
        if self.row(&run.owner.run_id).await?.is_none() {
            let error = run.result().await.error.clone();
            return Err(Problem::failed(error.map_or("the run was not stored".into(), |error| error.message)));
        }
        self.history()?.sync().await
    }

    /// Or until it has ended without that.
    pub async fn wait_until_stored(&self, run: &LiveRun) {
        let stored = async {
            while matches!(self.row(&run.owner.run_id).await, Ok(None)) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::select! {
            () = stored => {}
            _ = run.result() => {}
        }
    }

    pub async fn owner_of(&self, run_id: &str) -> Result<Owner, Rejection> {
        match self.live(run_id) {
            Some(run) => Ok(run.owner.clone()),
            None => self.row(run_id).await?.as_ref().map(Owner::of).ok_or(Rejection::NoSuchRun),
        }
    }

    pub(super) async fn row(&self, run_id: &str) -> Result<Option<RunRow>, Problem> {
        let id = run_id.to_owned();
        self.history()?.read(move |db| db.run(&id)).await
    }

    fn slot(&self) -> Result<OwnedSemaphorePermit, Rejection> {
        if self.closing.is_cancelled() {
            return Err(Rejection::Closing);
        }
        self.live.slots.clone().try_acquire_owned().map_err(|_| Rejection::TooManyRuns)
    }

    fn spawn<F: Future<Output = Result<RunResult, Problem>> + Send + 'static>(
        self: &Arc<Self>,
        owner: Owner,
        slot: OwnedSemaphorePermit,
        role: Role,
        is_bulky: bool,
        work: impl FnOnce(Arc<LiveRun>) -> F,
    ) -> Arc<LiveRun> {
        let run = Arc::new(LiveRun { owner, stop: CancellationToken::new(), log: watch::Sender::default() });
        lock(&self.live.by_id).insert(run.owner.run_id.clone(), run.clone());
        let runs = self.clone();
        let started = run.clone();
        let work = AssertUnwindSafe(Box::pin(work(run.clone()))).catch_unwind();
        tokio::spawn(async move {
            let id = &run.owner.run_id;
            let panicked = |_| Err(Problem::failed("leat itself failed; please report it, with the server's log"));
            let mut result =
                background::poll(is_bulky, work).await.unwrap_or_else(panicked).unwrap_or_else(RunResult::from);
            result.run_id = Some(id.clone());
            if role == Role::Begun {
                Box::pin(runs.account_for(&run, &result)).await;
            }
            // Another task may have resumed it already.
            let mut by_id = lock(&runs.live.by_id);
            if by_id.get(id).is_some_and(|it| Arc::ptr_eq(it, &run)) {
                by_id.remove(id);
            }
            drop((by_id, slot));
            run.add(RunEvent::Ended(Arc::new(result)));
        });
        started
    }

    async fn account_for(&self, run: &LiveRun, result: &RunResult) {
        match &result.error {
            // Several servers try to begin a scheduled run, and one does.
            Some(RunError { store_fault: Some(StoreFault::AlreadyBegun), .. }) => return,
            // It is another task's or server's now.
            Some(RunError { store_fault: Some(StoreFault::HoldLost), .. }) => {}
            Some(RunError { node: None, .. }) if result.status == Status::Failed => {
                self.give_up(&run.owner.run_id, result).await
            }
            _ => {}
        }
        if let Some(on_end) = self.on_end.get() {
            on_end(run, result);
        }
    }
}

impl Owner {
    /// For showing to staff: a run of the command line goes by its flow's name.
    pub fn named(row: &RunRow) -> Owner {
        Owner { app: row.served_as.clone().unwrap_or_else(|| row.app.clone()), ..Owner::of(row) }
    }

    pub fn of(row: &RunRow) -> Owner {
        let app = row.served_as.clone().unwrap_or_default();
        let user = row.end_user.clone().unwrap_or_default();
        Owner { run_id: row.id.clone(), app, user, pinned: row.pinned.clone(), started_at: row.started_at }
    }
}
