//! Finding an approval by its token, and answering it.

use std::sync::Arc;

use leat_core::effect::Outcome;
use leat_core::roles::Roles;
use leat_core::{Map, Value};
use leat_project::Problem;
use leat_store::{ApprovalState, Db, RunRow};

use super::{LiveRun, Owner, Rejection, Resumption, Runs, not_in};
use crate::journal::{Answered, INVALID_TOKEN, declared_files};
use crate::records::{GivenAnswer, Pending, Respondent};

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

    /// The oldest that wait, each with its run. With `roles`, only those that they may answer.
    pub async fn waiting_approvals(
        &self,
        limit: usize,
        roles: Option<Roles>,
    ) -> Result<Vec<(RunRow, Pending)>, Problem> {
        let wanted = move |question: &Value| {
            let by = || question.get("by").and_then(|by| by.to_record().ok()).unwrap_or_default();
            roles.as_ref().is_none_or(|roles| roles.overlaps(&by()))
        };
        let read = move |db: &Db<'_>| {
            let waiting = db.waiting_approvals(limit, wanted)?.into_iter();
            waiting.map(|(run, question)| Ok((run, question.to_record()?))).collect()
        };
        self.history()?.read(read).await
    }

    /// The run that a token belongs to, with the answer checked and ready to go into its journal. The caller has seen
    /// to it that `by` may answer.
    pub async fn answering(
        &self,
        token: &str,
        action: &str,
        fields: &Map,
        by: Respondent,
    ) -> Result<Resumption, Problem> {
        let (row, question) = self.open_approval(token).await?;
        let accepted = question.accept(action, fields)?;
        let mut resumption = self.resumption_of(row, None).await?;
        resumption.answer = Some(Answered {
            files: declared_files(&question.fields, &accepted),
            outcome: resumption.runtime().masker().seal(&Value::of(&Outcome::Outputs(accepted))),
            token: question.token,
            record: GivenAnswer {
                node: question.node,
                action: action.into(),
                answered_by: by,
                answered_at_ms: leat_store::now(),
            },
        });
        Ok(resumption)
    }

    /// Answers, and goes on in a task of its own.
    pub async fn answer(
        self: &Arc<Self>,
        question: &Pending,
        action: &str,
        fields: &Map,
        by: Respondent,
    ) -> Result<Arc<LiveRun>, Rejection> {
        question.accept(action, fields).map_err(Rejection::BadAnswer)?;
        let answered = async { self.resume(self.answering(&question.token, action, fields, by).await?).await };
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
