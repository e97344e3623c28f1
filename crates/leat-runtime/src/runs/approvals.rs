//! Finding an approval by its token, and answering it.

use std::sync::Arc;

use leat_core::effect::Outcome;
use leat_core::{Map, Value};
use leat_project::Problem;
use leat_store::{ApprovalState, Db, RunRow};

use super::{LiveRun, Owner, Rejection, Resumption, Runs, not_in};
use crate::journal::INVALID_TOKEN;
use crate::records::Pending;

impl Runs {
    /// Whose a token is, and its question or why that can no longer be answered.
    pub async fn approval(&self, token: &str) -> Result<(Owner, Result<Pending, Rejection>), Rejection> {
        let (row, question) = self.find_approval(token).await?.ok_or(Rejection::NoSuchApproval)?;
        let question = question.and_then(|it| if it.is_overdue() { Err(Rejection::ApprovalExpired) } else { Ok(it) });
        Ok((Owner::of(&row), question))
    }

    /// The question that a token belongs to, if it is still open.
    pub async fn question(&self, token: &str) -> Result<Pending, Problem> {
        Ok(self.open_approval(token).await?.1)
    }

    /// The oldest that wait, each with its run.
    pub async fn waiting_approvals(&self, limit: i64) -> Result<Vec<(RunRow, Value)>, Problem> {
        self.history()?.read(move |db| db.waiting_approvals(limit)).await
    }

    /// The run that a token belongs to, with the answer checked and ready to go into its journal.
    pub async fn answering(&self, token: &str, action: &str, fields: &Map) -> Result<Resumption, Problem> {
        let (row, question) = self.open_approval(token).await?;
        let outcome = Outcome::Outputs(question.accept(action, fields)?);
        let mut resumption = self.resumption_of(row, None).await?;
        resumption.answer = Some((question.token, resumption.runtime().masker().seal(&Value::of(&outcome))));
        Ok(resumption)
    }

    /// Answers, and goes on in a task of its own.
    pub async fn answer(
        self: &Arc<Self>,
        question: &Pending,
        action: &str,
        fields: &Map,
    ) -> Result<Arc<LiveRun>, Rejection> {
        question.accept(action, fields).map_err(Rejection::BadAnswer)?;
        let answered = async { self.resume(self.answering(&question.token, action, fields).await?).await };
        match answered.await {
            // Someone else may have been quicker.
            Err(rejection) => Err(self.approval(&question.token).await?.1.err().unwrap_or(rejection)),
            run => run,
        }
    }

    async fn open_approval(&self, token: &str) -> Result<(RunRow, Pending), Problem> {
        match self.find_approval(token).await? {
            Some((row, Ok(question))) => Ok((row, question)),
            _ => Err(not_in(&self.history()?, INVALID_TOKEN)),
        }
    }

    async fn find_approval(&self, token: &str) -> Result<Option<(RunRow, Result<Pending, Rejection>)>, Problem> {
        let token = token.trim().to_owned();
        let find = move |db: &Db<'_>| {
            let Some((run, state)) = db.approval(&token)? else { return Ok(None) };
            let question = match state {
                ApprovalState::Open(question) => Ok(question.to_record()?),
                ApprovalState::Expired => Err(Rejection::ApprovalExpired),
                ApprovalState::Closed => Err(Rejection::ApprovalClosed),
            };
            Ok(db.run_by_key(run)?.map(|row| (row, question)))
        };
        self.history()?.read(find).await
    }
}
