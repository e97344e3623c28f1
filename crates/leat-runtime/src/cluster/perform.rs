//! A worker's other part: making one call.
//!
//! The lease, and not Temporal, says who makes it and whether it is still wanted. So a call goes on while Temporal is
//! down, and an attempt that Temporal starts meanwhile waits for it instead of paying for it again.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use leat_core::Value;
use leat_core::effect::{Failure, Outcome};
use leat_core::lock;
use leat_project::Problem;
use leat_store::{Changes, Db, Lease, Leasing, RunKey, Scope};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::replicas::{Assignment, Replicas};
use super::{listen, log_retry};
use crate::effects::CallScope;
use crate::journal::{MAX_CRASHES, crashed_too_often};
use crate::secrets::Masker;
use crate::services::{History, Stores};

const LEASE_MS: i64 = 8000;
const RENEWAL: Duration = Duration::from_secs(2);

/// Text that comes within this time is stored together.
const TEXT_PAUSE: Duration = Duration::from_millis(40);

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// How often an outcome is offered to a database that does not take it.
const OFFERS: usize = 240;

/// A model's text on its way to the database.
#[derive(Default)]
struct PendingText {
    text: Mutex<Unsent>,
    more: Notify,
}

#[derive(Default)]
struct Unsent {
    /// It may end in the start of a secret.
    held: String,
    sealed: String,
    /// The bytes of the call's text before `sealed`, and up to its end.
    start: usize,
    end: usize,
}

impl PendingText {
    fn unsent(&self) -> MutexGuard<'_, Unsent> {
        lock(&self.text)
    }

    fn add(&self, text: &str, is_last: bool, masker: &Masker) {
        let mut unsent = self.unsent();
        unsent.held.push_str(text);
        let free = if is_last { std::mem::take(&mut unsent.held) } else { masker.take_whole(&mut unsent.held) };
        unsent.end += free.len();
        unsent.sealed.push_str(&masker.seal_text(&free));
        self.more.notify_one();
    }

    fn take(&self) -> (usize, String) {
        let unsent = &mut *self.unsent();
        (std::mem::replace(&mut unsent.start, unsent.end), std::mem::take(&mut unsent.sealed))
    }
}

fn scope_of(lease: &Lease) -> Scope {
    Scope::run(lease.handover.run)
}

pub struct Performer {
    history: History,
    changes: Changes,
    replicas: Arc<Replicas>,
    slots: Arc<Semaphore>,
}

/// The right to make one of the calls that a worker makes at once.
pub type Slot = OwnedSemaphorePermit;

#[derive(PartialEq)]
enum Attempt {
    /// The call has its outcome, or is no longer wanted.
    Over,
    HeldByAnother,
}

impl Performer {
    pub fn new(stores: &Stores, replicas: Arc<Replicas>, max_calls: usize) -> Result<Performer, Problem> {
        let slots = Arc::new(Semaphore::new(max_calls.min(Semaphore::MAX_PERMITS)));
        Ok(Performer { history: stores.persistent()?, changes: listen(stores)?, replicas, slots })
    }

    pub fn free_slot(&self) -> Option<Slot> {
        self.slots.clone().try_acquire_owned().ok()
    }

    /// Returns once the call has its outcome or is no longer wanted. An error means that it should be tried again.
    pub async fn perform(&self, call: i64) -> Result<(), Problem> {
        let Some(run) = self.run_of_open_call(call).await? else { return Ok(()) };
        let mut changes = self.changes.of(run);
        loop {
            let slot = self.slots.clone().acquire_owned().await.expect("the semaphore is never closed");
            if self.attempt(run, call, slot).await? == Attempt::Over {
                return Ok(());
            }
            // Asking for the lease is a write, so in between it only reads whether the call has ended.
            let next_attempt = Instant::now() + RETRY_PAUSE;
            while Instant::now() < next_attempt && timeout_at(next_attempt, changes.changed()).await.is_ok() {
                if self.run_of_open_call(call).await?.is_none() {
                    return Ok(());
                }
            }
        }
    }

    /// Makes the call, unless somebody else is making it.
    pub async fn try_perform(&self, call: i64, slot: Slot) -> Result<(), Problem> {
        let Some(run) = self.run_of_open_call(call).await? else { return Ok(()) };
        self.attempt(run, call, slot).await.map(drop)
    }

    async fn run_of_open_call(&self, call: i64) -> Result<Option<RunKey>, Problem> {
        self.history.read(move |db| db.run_of_open_call(call)).await
    }

    /// The slot comes before the lease, so that a busy worker does not keep a call from an idle one.
    async fn attempt(&self, run: RunKey, call: i64, _slot: Slot) -> Result<Attempt, Problem> {
        loop {
            let lease = match self.history.write_in(Scope::run(run), move |db| db.lease_call(call, LEASE_MS)).await? {
                Leasing::Over => return Ok(Attempt::Over),
                Leasing::HeldByAnother => return Ok(Attempt::HeldByAnother),
                Leasing::Granted(lease) => lease,
            };
            let pending = PendingText::default();
            tokio::select! {
                outcome = self.outcome(&lease, &pending) => {
                    if let Some(outcome) = outcome? {
                        return self.finish(&lease, pending.take(), outcome).await.map(|()| Attempt::Over);
                    }
                }
                () = self.hold(&lease, &pending) => {}
            }
        }
    }

    /// Sealed. `None` if the lease is lost.
    async fn outcome(&self, lease: &Lease, pending: &PendingText) -> Result<Option<Value>, Problem> {
        let failed = |failure| Ok(Some(Value::of(&Outcome::Failed(failure))));
        if lease.attempt > MAX_CRASHES {
            return failed(crashed_too_often("the call").into());
        }
        let Assignment { runtime, request, tenant, budget_key } =
            match self.replicas.find(lease.handover, lease.effect.clone()).await {
                Ok(Some(assignment)) => assignment,
                Ok(None) => {
                    let failure = Failure::fatal("the worker that was given this call does not come to it");
                    return failed(failure.hint("give all workers the same settings and secrets, and resume the run"));
                }
                Err(problem) if problem.is_invalid() => return failed(problem.into()),
                Err(problem) => return Err(problem),
            };
        let files = self.history.files_of(&tenant.run, &runtime.services.stores.files);
        let scope = CallScope { files, tenant, budget_key };
        let masker = runtime.masker();
        let held = lease.clone();
        let intend = move |db: &Db<'_>| db.renew(&held, LEASE_MS)?.then(|| db.intend(&held)).transpose();
        let may_send = if request.is_safe_to_repeat() {
            Some(true)
        } else {
            self.history.write_in(scope_of(lease), intend).await?
        };
        let say = |text: &str| {
            if lease.handover.streams {
                pending.add(text, false, &masker);
            }
        };
        let mut outcome = match may_send {
            Some(true) => crate::effects::perform(&runtime, &request, &scope, say).await,
            Some(false) => crate::journal::lost(&request),
            None => return Ok(None),
        };
        match &mut outcome {
            Outcome::Failed(failure) => failure.message = masker.message(&failure.message),
            _ => pending.add("", true, &masker),
        }
        Ok(Some(masker.seal(&Value::of(&outcome))))
    }

    /// Renews the lease and stores the text that comes. Returns if the lease is lost.
    async fn hold(&self, lease: &Lease, pending: &PendingText) {
        loop {
            let _ = tokio::time::timeout(RENEWAL, pending.more.notified()).await;
            let lease = lease.clone();
            let (start, text) = pending.take();
            let scope = scope_of(&lease);
            let renew = move |db: &Db<'_>| db.add_text(&lease, start, &text).and_then(|()| db.renew(&lease, LEASE_MS));
            match self.history.write_in(scope, renew).await {
                Ok(false) => return,
                Ok(true) => tokio::time::sleep(TEXT_PAUSE).await,
                Err(problem) => {
                    log_retry(&problem);
                    tokio::time::sleep(RETRY_PAUSE).await;
                    // The lease is running out, so the next try does not wait for text.
                    pending.more.notify_one();
                }
            }
        }
    }

    /// The call has been paid for, so its outcome waits out a database that is away.
    async fn finish(&self, lease: &Lease, (start, text): (usize, String), outcome: Value) -> Result<(), Problem> {
        let scope = scope_of(lease);
        let lease = lease.clone();
        let finish =
            move |db: &Db<'_>| db.add_text(&lease, start, &text).and_then(|()| db.finish_call(&lease, &outcome));
        for _ in 1..OFFERS {
            match self.history.write_in(scope.clone(), finish.clone()).await {
                Ok(()) => return Ok(()),
                Err(problem) => log_retry(&problem),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        self.history.write_in(scope, finish).await
    }
}
