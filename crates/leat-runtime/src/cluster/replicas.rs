//! The replicas that a worker keeps, so that each step of a long run costs only the journal's newest entries.
//!
//! A replica borrows its runtime, so each lives in a task of its own and takes orders.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use leat_core::effect::{EffectKey, Request};
use leat_core::lock;
use leat_project::Problem;
use leat_sandbox::Tenant;
use leat_store::{Awaited, Db, Handover};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::drive::{Drive, OnlyReplay, Replica, Restored, tenant_of, try_conclude};
use crate::runtime::Runtime;
use crate::services::History;
use crate::watch::{Observer, Update};

/// How long a replica is kept with no orders.
const IDLE: Duration = Duration::from_secs(30);

pub struct Replicas {
    runtime: Box<dyn Fn() -> Runtime + Send + Sync>,
    /// By handover, since a resume may void entries that a replica has had.
    kept: Mutex<HashMap<i64, mpsc::UnboundedSender<Order>>>,
}

/// What a run waits for now. With neither calls nor a wait, it needs nothing until it is signalled.
#[derive(Default)]
pub struct Progress {
    /// The calls to perform, oldest first. They stay listed until their outcomes are taken.
    pub calls: Vec<i64>,
    /// After this, it should be advanced in any case.
    pub wait: Option<Duration>,
    pub(crate) has_long_call: bool,
}

/// A call to be made.
pub struct Assignment {
    pub runtime: Runtime,
    pub request: Request,
    pub tenant: Tenant,
    pub budget_key: Option<String>,
}

type Reply<T> = oneshot::Sender<Result<Option<T>, Problem>>;

enum Order {
    Advance { stop: bool, reply: Reply<Progress> },
    Find { effect: EffectKey, reply: Reply<Assignment> },
}

/// Stands for a client of some server, since text that has gone out keeps a call from being tried again.
struct Elsewhere {
    streams: bool,
}

impl Observer for Elsewhere {
    fn observe(&mut self, _: Update<'_>) {}

    fn wants_text(&self) -> bool {
        self.streams
    }

    fn wants_output_text(&self) -> bool {
        self.streams
    }
}

impl Replicas {
    /// `runtime` gives the project as its files are now.
    pub fn new(runtime: impl Fn() -> Runtime + Send + Sync + 'static) -> Arc<Replicas> {
        Arc::new(Replicas { runtime: Box::new(runtime), kept: Mutex::default() })
    }

    /// `None` if the handover is over.
    pub async fn advance(self: &Arc<Self>, handover: Handover, stop: bool) -> Result<Option<Progress>, Problem> {
        self.order(handover, |reply| Order::Advance { stop, reply }).await
    }

    /// `None` if the effect is not open.
    pub async fn find(self: &Arc<Self>, handover: Handover, effect: EffectKey) -> Result<Option<Assignment>, Problem> {
        self.order(handover, |reply| Order::Find { effect, reply }).await
    }

    async fn order<T>(
        self: &Arc<Self>,
        handover: Handover,
        order: impl FnOnce(Reply<T>) -> Order,
    ) -> Result<Option<T>, Problem> {
        let (reply, replied) = oneshot::channel();
        self.send(handover, order(reply));
        let panicked = |_| Err(Problem::invalid("leat itself failed; please report it, with the worker's log"));
        replied.await.unwrap_or_else(panicked)
    }

    fn send(self: &Arc<Self>, handover: Handover, order: Order) {
        let mut kept = self.kept();
        if kept.get(&handover.key).is_none_or(mpsc::UnboundedSender::is_closed) {
            let (sender, orders) = mpsc::unbounded_channel();
            kept.insert(handover.key, sender);
            tokio::spawn(self.clone().keep(handover, orders));
        }
        let _ = kept[&handover.key].send(order);
    }

    fn kept(&self) -> MutexGuard<'_, HashMap<i64, mpsc::UnboundedSender<Order>>> {
        lock(&self.kept)
    }

    async fn keep(self: Arc<Self>, handover: Handover, mut orders: mpsc::UnboundedReceiver<Order>) {
        // Orders are sent under the same lock, so none comes between the last look and the end.
        let next = |orders: &mut mpsc::UnboundedReceiver<Order>| {
            let mut kept = self.kept();
            let order = orders.try_recv().ok();
            if order.is_none() {
                kept.remove(&handover.key);
            }
            order
        };
        while let Some(first) = next(&mut orders) {
            serve((self.runtime)(), handover, first, &mut orders).await;
        }
    }
}

/// Makes a replica and follows orders with it, until there are none or it can no longer be trusted.
async fn serve(here: Runtime, handover: Handover, first: Order, orders: &mut mpsc::UnboundedReceiver<Order>) {
    let load = async {
        let history = here.history()?;
        let row = history.read(move |db| db.run_by_key(handover.run)).await?;
        let run = Restored::load(&here, row.ok_or_else(|| Problem::invalid("the run has been pruned"))?, None).await?;
        Ok::<_, Problem>((history, run.journal()?, run))
    };
    let (history, journal, run) = match load.await {
        Ok(loaded) => loaded,
        Err(problem) => return first.refuse(problem),
    };
    let never = CancellationToken::new();
    let answerer = &mut OnlyReplay;
    let observer = &mut Elsewhere { streams: handover.streams };
    let with = Drive { answerer, observer, journal: Some(journal), stop: &never, keep_trace: true };
    let mut replica = Replica::new(&run.runtime, &run.flow, run.start(), with);
    let mut next = Some(first);
    while let Some(order) = next {
        match order {
            Order::Find { effect, reply } => {
                let tenant = tenant_of(&run.flow, &run.row.id);
                let budget_key = run.record.budget_key.clone();
                let assign = |request| Assignment { runtime: run.runtime.clone(), request, tenant, budget_key };
                let _ = reply.send(find(&history, handover, &mut replica, &effect).await.map(|it| it.map(assign)));
            }
            Order::Advance { stop, reply } => match advance(&history, handover, &mut replica, stop).await {
                Ok(Advanced::Waits(Awaited { calls, wait_ms })) => {
                    let wait = wait_ms.map(|ms| Duration::from_millis(ms.max(0) as u64));
                    let _ = reply.send(Ok(Some(Progress { calls, wait, has_long_call: replica.awaits_long_call() })));
                }
                Ok(Advanced::Ended) => {
                    let (result, stored) =
                        try_conclude(&run.runtime, &run.flow, run.row.id.clone(), replica.into_driven()).await;
                    let status = result.status.name();
                    let error = result.error.map(|error| error.message);
                    if stored.is_ok() {
                        tracing::info!(run = run.row.id, status, error, "run");
                    }
                    return drop(reply.send(stored.map(|()| None)));
                }
                Ok(Advanced::Over) => return drop(reply.send(Ok(None))),
                Err(problem) => return drop(reply.send(Err(problem))),
            },
        }
        next = tokio::time::timeout(IDLE, orders.recv()).await.ok().flatten();
    }
}

impl Order {
    fn refuse(self, problem: Problem) {
        match self {
            Order::Advance { reply, .. } => drop(reply.send(Err(problem))),
            Order::Find { reply, .. } => drop(reply.send(Err(problem))),
        }
    }
}

async fn find(
    history: &History,
    handover: Handover,
    replica: &mut Replica<'_>,
    effect: &EffectKey,
) -> Result<Option<Request>, Problem> {
    if replica.request(effect).is_none() {
        let position = replica.position();
        replica.catch_up(history.read(move |db| db.journal_from(handover.run, position)).await?, Vec::new()).await;
    }
    Ok(replica.request(effect))
}

enum Advanced {
    Waits(Awaited),
    /// The ending is still to be stored.
    Ended,
    /// Another worker has stored it.
    Over,
}

async fn advance(
    history: &History,
    Handover { key, run, .. }: Handover,
    replica: &mut Replica<'_>,
    stop: bool,
) -> Result<Advanced, Problem> {
    let position = replica.position();
    let read = move |db: &Db<'_>| {
        let Some(handover) = db.handover(run)?.filter(|now| now.key == key) else { return Ok(None) };
        Ok(Some((handover, db.journal_from(run, position)?, db.calls(run)?, db.approvals(run)?)))
    };
    let Some((mut handover, entries, calls, approvals)) = history.read(read).await? else { return Ok(Advanced::Over) };
    handover.stopping |= stop;
    replica.catch_up(entries, Vec::new()).await;
    Ok(replica.advance(handover, calls, approvals).await?.map_or(Advanced::Ended, Advanced::Waits))
}
