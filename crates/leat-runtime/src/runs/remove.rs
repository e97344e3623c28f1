//! Removing old runs, and deleting a run or a user for good.

use std::sync::Arc;
use std::time::Duration;

use leat_core::Status;
use leat_project::Problem;
use leat_store::{Db, Erased, Prune, RunFilter, RunRow};

use super::{Rejection, Runs};
use crate::journal::conversations_of;

/// A run's inputs are stored shortly before it begins, and a batch's some time before.
const FILE_GRACE_MS: i64 = 3_600_000;

#[derive(Clone, Copy)]
pub struct Pruning {
    pub older_than: Duration,
    /// The newest this many runs stay, however old.
    pub keep: usize,
    /// Whether conversations that have been idle as long go too.
    pub conversations: bool,
}

impl Runs {
    /// Gives how many runs were removed.
    pub async fn prune(&self, Pruning { older_than, keep, conversations }: Pruning) -> Result<usize, Problem> {
        let started_before = leat_store::now().saturating_sub(older_than.as_millis().try_into().unwrap_or(i64::MAX));
        let stores = self.runtime().services.stores.clone();
        stores.reserve_room(false).await;
        let history = self.history()?;
        let mut removed = 0;
        while let some @ 1.. = history.write(move |db| db.prune_some(Prune { started_before, keep })).await? {
            removed += some;
        }
        while conversations && history.write(move |db| db.prune_some_conversations(started_before)).await? > 0 {}
        let unused_since = started_before.saturating_sub(FILE_GRACE_MS);
        history.write(move |db| db.prune_uploads(unused_since)).await?;
        while history.write(|db| db.shrink()).await? {}
        stores.files.prune(unused_since, history.read(|db| db.held_files()).await?).await?;
        Ok(removed)
    }

    /// Stops it first, if this process or the workers have it.
    pub async fn delete(self: &Arc<Self>, id: &str) -> Result<Erased, Rejection> {
        let named = id.trim().to_owned();
        let has_turn = self.history()?.read(move |db| db.turn_of_run(&named)).await?.is_some();
        let (id, app) = match self.find(id).await {
            Ok(row) => (row.id, row.served_as),
            Err(_) if has_turn => (id.trim().to_owned(), None),
            Err(problem) => return Err(problem.into()),
        };
        let wanted = id.clone();
        let find = move |db: &Db<'_>| Ok(Vec::from_iter(db.run(&wanted)?));
        self.erase(find, move |db, _| db.erase_run(&id, |scope| app.is_some() && is_of(app.as_deref(), scope))).await
    }

    /// Of all apps and of the command line, unless an `app` is named.
    pub async fn delete_user(self: &Arc<Self>, user: &str, app: Option<String>) -> Result<Erased, Rejection> {
        if user.is_empty() {
            return Err(Problem::invalid("the user's name is empty").hint("name the user to delete").into());
        }
        let filter = RunFilter {
            end_user: Some(user.into()),
            served_as: app.clone(),
            limit: usize::MAX,
            ..RunFilter::default()
        };
        let filter = Arc::new(filter);
        let user = user.to_owned();
        let is_of_app = move |scope: &str| is_of(app.as_deref(), scope);
        self.erase(move |db| db.runs(&filter), move |db, runs| db.erase_user(&user, runs, is_of_app)).await
    }

    async fn erase(
        self: &Arc<Self>,
        find: impl Fn(&Db<'_>) -> leat_store::Result<Vec<RunRow>> + Clone + Send + 'static,
        erase: impl FnOnce(&Db<'_>, &[RunRow]) -> leat_store::Result<Erased> + Send + 'static,
    ) -> Result<Erased, Rejection> {
        let history = self.history()?;
        for run in history.read(find.clone()).await?.iter().filter(|run| run.status == Status::Running) {
            self.stop(&run.id).await?;
        }
        let unless_running = move |db: &Db<'_>| {
            let runs = find(db)?;
            match runs.iter().find(|run| run.status == Status::Running) {
                Some(running) => Ok(Err(running.id.clone())),
                None => erase(db, &runs).map(Ok),
            }
        };
        let mut erased = history.write(unless_running).await?.map_err(|id| {
            let problem = Problem::failed(format!("nothing was deleted, since run `{id}` is running"));
            Rejection::Conflict(problem.hint("wait for it to end, or stop it where it runs"))
        })?;
        let files = std::mem::take(&mut erased.files);
        self.runtime().services.stores.files.remove(files).await.map_err(Problem::from)?;
        history.scrub().await.map_err(|problem| {
            let message = format!("it is deleted, but traces of it may be left on the disk: {}", problem.error.message);
            Problem::failed(message).hint("deleting any user, even one who is not there, clears them")
        })?;
        Ok(erased)
    }
}

/// Whether conversations or uploads under this name are an app's, whatever inputs are pinned. Without one, all are.
fn is_of(app: Option<&str>, scope: &str) -> bool {
    let rest = |app| scope.strip_prefix(&conversations_of(app));
    app.is_none_or(|app| rest(app).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}
