//! Stopping runs and answering their approvals, for every API.

use std::sync::Arc;
use std::time::Duration;

use leat_core::Map;
use leat_runtime::{Pending, Status};
use leat_store::Db;

use crate::Server;
use crate::error::{ApiError, Result};
use crate::live::{LiveRun, Owner};

/// Longer than it takes to notice a dead worker.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

fn closed(expired: bool) -> ApiError {
    match expired {
        true => ApiError::new(412, "human_input_form_expired", "the time for this form has run out"),
        false => ApiError::new(412, "human_input_form_submitted", "this form has been answered or withdrawn"),
    }
}

impl Server {
    /// Returns once it has stopped. A run that has ended is left as it is.
    pub(crate) async fn stop(self: &Arc<Self>, run_id: &str) -> Result<()> {
        if let Some(run) = self.live(run_id).await? {
            run.stop.cancel();
            let late = |_| ApiError::new(503, "app_unavailable", "the run will stop as soon as a worker comes to it");
            tokio::time::timeout(STOP_PATIENCE, run.result()).await.map_err(late)?;
        }
        let result = self.project().stored_result(run_id).await.unwrap_or_default();
        match result.status {
            Status::Running => {
                Err(ApiError::new(409, "conflict", "another process is driving this run; stop it there"))
            }
            Status::Paused | Status::Interrupted => Ok(self.project().stop_idle(run_id, result).await?),
            // Its approvals would otherwise still be listed, and an answer would start it again.
            Status::Stopped => {
                let id = run_id.to_owned();
                let withdraw = move |db: &Db<'_>| match db.run(&id)?.filter(|row| row.status == "stopped") {
                    Some(row) => db.approvals(row.key)?.iter().try_for_each(|approval| db.withdraw(&approval.token)),
                    None => Ok(()),
                };
                Ok(self.store.write(withdraw).await?)
            }
            _ => Ok(()),
        }
    }

    /// Whose a token is, and its question or why that can no longer be answered.
    pub(crate) async fn approval(&self, token: &str) -> Result<(Owner, Result<Pending>)> {
        let token = token.to_owned();
        let find = move |db: &Db<'_>| {
            let Some((run, state)) = db.approval(&token)? else { return Ok(None) };
            Ok(db.run_by_key(run)?.map(|row| (Owner::of(&row), state)))
        };
        let (owner, state) = self.store.read(find).await?.ok_or_else(|| ApiError::not_found("form"))?;
        let question = state.map_err(closed).map(|question| question.to_record::<Pending>().unwrap_or_default());
        Ok((owner, question.and_then(|it| if it.is_overdue() { Err(closed(true)) } else { Ok(it) })))
    }

    pub(crate) async fn answer(self: &Arc<Self>, form: &Pending, action: &str, fields: &Map) -> Result<Arc<LiveRun>> {
        form.accept(action, fields).map_err(|problem| ApiError::from(problem).with_code(400, "invalid_form_data"))?;
        let answered = async { self.resume(self.project().answering(&form.token, action, fields).await?).await };
        match answered.await {
            // Someone else may have been quicker.
            Err(error) => Err(self.approval(&form.token).await?.1.err().unwrap_or(error)),
            run => run,
        }
    }
}
