//! The one service for runs. The command line, the APIs, the pages and the workers all call it, so each rule about a
//! run stands once.

mod approvals;
mod batches;
mod follow;
mod live;
mod remove;
mod replay;
mod resume;
mod retire;
mod reuse;
mod show;
mod upkeep;
mod usage;
mod worker;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use leat_core::Value;
use leat_core::effect::ToolRequest;
use leat_core::lock;
use leat_project::{Flow, Problem};
use leat_store::{RunFilter, RunRow};
use tokio_util::sync::CancellationToken;

pub use self::batches::{EarlierRow, OnFailedRow};
pub use self::live::{LiveRun, Owner, RunEvent};
use self::live::{LiveRuns, OnEnd};
pub use self::remove::Pruning;
pub use self::replay::Replay;
pub use self::resume::Resumption;
pub use self::reuse::Consent;
pub use self::show::{Recorded, RunDetails, RunSummary};
pub use self::usage::{UsageGroup, parse_time};
pub use self::worker::Worker;
use crate::cluster::Cluster;
use crate::drive::{self, Drive, Dry, Live};
use crate::effects::{CallScope, tool};
use crate::records::{RunRequest, RunResult};
use crate::runtime::Runtime;
use crate::services::History;
use crate::watch::{Observer, Silent};
use crate::{checks, journal};

pub struct Runs {
    /// With the project as it was last read.
    runtime: Mutex<Runtime>,
    live: LiveRuns,
    /// If it is set, workers carry the runs out, and this process follows them.
    cluster: OnceLock<Arc<Cluster>>,
    on_end: OnceLock<OnEnd>,
    /// The runs that upkeep is resuming.
    in_upkeep: Mutex<HashSet<String>>,
    /// The overdue runs that cannot be loaded with this version of the project.
    unloadable: Mutex<HashSet<String>>,
    /// The runs that have failed here, and whose failure could not be stored yet.
    stranded: Mutex<BTreeMap<String, RunResult>>,
    /// No more work is taken on.
    pub closing: CancellationToken,
}

/// Why a request about a run was not carried out.
#[derive(Debug)]
pub enum Rejection {
    Closing,
    TooManyRuns,
    NoSuchRun,
    NoSuchApproval,
    ApprovalExpired,
    /// It has been answered or withdrawn.
    ApprovalClosed,
    BadAnswer(Problem),
    /// The flow needs a key, a secret or a binding that is not set.
    NotSetUp(Problem),
    /// The run is not in a state to be taken up.
    Conflict(Problem),
    /// The run will stop when a worker comes to it.
    StopPending,
    Other(Problem),
}

impl From<Problem> for Rejection {
    fn from(problem: Problem) -> Rejection {
        Rejection::Other(problem)
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Problem {
        match rejection {
            Rejection::BadAnswer(problem)
            | Rejection::NotSetUp(problem)
            | Rejection::Conflict(problem)
            | Rejection::Other(problem) => problem,
            Rejection::NoSuchRun => Problem::invalid("there is no such run"),
            Rejection::NoSuchApproval | Rejection::ApprovalExpired | Rejection::ApprovalClosed => {
                Problem::invalid(journal::INVALID_TOKEN)
            }
            Rejection::Closing | Rejection::TooManyRuns | Rejection::StopPending => {
                Problem::failed("it cannot be done just now").hint("try again")
            }
        }
    }
}

impl Runs {
    pub fn new(runtime: Runtime) -> Arc<Runs> {
        Runs::with_capacity(runtime.project.settings.serve.max_runs, runtime)
    }

    /// No more than `max_runs` are under way in tasks of their own.
    pub fn with_capacity(max_runs: u32, runtime: Runtime) -> Arc<Runs> {
        Arc::new(Runs {
            live: LiveRuns::new(max_runs),
            runtime: Mutex::new(runtime),
            cluster: OnceLock::new(),
            on_end: OnceLock::new(),
            in_upkeep: Mutex::default(),
            unloadable: Mutex::default(),
            stranded: Mutex::default(),
            closing: CancellationToken::new(),
        })
    }

    pub fn runtime(&self) -> Runtime {
        lock(&self.runtime).clone()
    }

    /// For the runs that begin or resume from now on.
    pub fn set_runtime(&self, runtime: Runtime) {
        *lock(&self.runtime) = runtime;
        lock(&self.unloadable).clear();
    }

    pub fn hand_over_to(&self, cluster: Arc<Cluster>) {
        self.cluster.get_or_init(|| cluster);
    }

    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        self.cluster.get()
    }

    /// Refuses a request that the flow cannot take, and a flow that is sure to fail, before either costs anything.
    pub async fn check(&self, flow: &Flow, request: &RunRequest) -> Result<(), Problem> {
        let runtime = self.runtime();
        check_set_up(&runtime, flow, request).await?;
        drive::start(&runtime, flow, request, "").map(drop)
    }

    /// Runs a flow in the caller's own task, until it ends or pauses.
    pub async fn run(
        &self,
        flow: &Arc<Flow>,
        request: RunRequest,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> RunResult {
        run_here(&self.runtime(), flow, request, observer, stop).await.unwrap_or_else(Into::into)
    }

    /// Runs one tool by itself, and gives its outputs with secrets masked.
    pub async fn run_tool(&self, request: &ToolRequest, stop: &CancellationToken) -> Result<Value, Problem> {
        let runtime = &self.runtime();
        let masked = |mut problem: Problem| {
            problem.error.message = runtime.masker().message(&problem.error.message);
            problem
        };
        let spec = tool::spec(runtime, &request.name).await.map_err(|failure| match failure.kind {
            leat_core::effect::FailureKind::Final => Problem::invalid_from(failure),
            _ => failure.into(),
        });
        let inputs = spec.and_then(|spec| tool::accept(&spec, request)).map_err(masked)?;
        if let Some(published) = runtime.project.published_flow(&request.name) {
            let flow = runtime.project.load(&published.path)?;
            return self.run(&flow, drive::request_of_tool(inputs), &mut Silent, stop).await.into_outputs();
        }
        let called = stop
            .run_until_cancelled(tool::call(runtime, request, &CallScope::open(runtime, Default::default())))
            .await
            .ok_or_else(|| Problem::failed("stopped"))?;
        Ok(runtime.masker().value(&called.map_err(|failure| masked(failure.into()))?.into()))
    }

    fn history(&self) -> Result<History, Problem> {
        self.runtime().history()
    }

    /// `last` is the newest run.
    async fn find(&self, id: &str) -> Result<RunRow, Problem> {
        let history = self.history()?;
        let wanted = id.trim().to_owned();
        let newest = RunFilter { limit: 1, ..RunFilter::default() };
        let found =
            history.read(move |db| if wanted == "last" { Ok(db.runs(&newest)?.pop()) } else { db.run(&wanted) });
        found.await?.ok_or_else(|| not_in(&history, &format!("there is no run `{id}`")))
    }
}

/// A dry run and a greeting need no key or secret.
async fn check_set_up(runtime: &Runtime, flow: &Flow, request: &RunRequest) -> Result<(), Problem> {
    if request.dry || flow.only_greets(request.query.as_deref()) {
        return Ok(());
    }
    checks::preflight(runtime, flow).await
}

/// What comes before and after the drive is boxed, so that a run that waits is small.
async fn run_here(
    runtime: &Runtime,
    flow: &Arc<Flow>,
    request: RunRequest,
    observer: &mut dyn Observer,
    stop: &CancellationToken,
) -> Result<RunResult, Problem> {
    let run_id = request.id();
    let mut start = drive::start(runtime, flow, &request, &run_id)?;
    // Pauses and conversations need a store even where no history is kept. It is then in memory.
    let needs_store = || request.conversation.is_some() || runtime.project.may_pause(flow);
    let journal = if !request.dry && (runtime.services.stores.keeps_history || needs_store()) {
        Some(Box::pin(journal::begin(runtime, flow, &request, &mut start, stop)).await?)
    } else {
        None
    };
    let answerer = if request.dry { &mut Dry as _ } else { &mut Live as _ };
    let driven =
        drive::drive(runtime, flow, start, Drive { answerer, observer, journal, stop, keep_trace: request.dry }).await;
    let mut result = Box::pin(drive::conclude(runtime, flow, run_id, driven)).await;
    result.warnings.extend(drive::unknown_inputs(&flow.graph, &request.inputs));
    Ok(result)
}

fn not_in(history: &History, message: &str) -> Problem {
    Problem::invalid(format!("{message} in {}", history.place()))
        .hint("`leat runs list` shows the runs here; for another project's, pass `--project DIR`")
}

pub fn log_problem(Problem { error, .. }: &Problem) {
    tracing::error!(file = error.file, line = error.line, hint = error.hint, "{}", error.message);
}
