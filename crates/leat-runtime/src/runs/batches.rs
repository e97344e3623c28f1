//! What the history knows of a batch, so that one which was cut short can go on, and its failures can be retried.

use std::path::Path;

use leat_core::Status;
use leat_core::effect::Cause;
use leat_project::Problem;
use leat_store::{BegunBatch, Db, RunKey};

use super::{Resumption, Runs};
use crate::records::RunResult;

/// What an earlier batch has of one row.
pub enum EarlierRow {
    Finished(Box<RunResult>),
    Unfinished(Box<Resumption>),
    Pruned,
}

/// What becomes of a row that failed in an earlier batch.
#[derive(Clone, Copy)]
pub enum OnFailedRow<'a> {
    Keep,
    /// It goes on from the step that failed, with this file if it has one.
    Retry(Option<&'a Path>),
}

impl Runs {
    /// `None` if another process is running the batch that has this fingerprint.
    pub async fn begin_batch(&self, fingerprint: String, afresh: bool) -> Result<Option<BegunBatch>, Problem> {
        self.history()?.write(move |db| db.begin_batch(&fingerprint, afresh)).await
    }

    pub async fn has_batch(&self, fingerprint: String) -> Result<bool, Problem> {
        self.history()?.read(move |db| db.has_batch(&fingerprint)).await
    }

    pub async fn finish_batch(&self, id: String, kept_as: String) -> Result<(), Problem> {
        self.history()?.write(move |db| db.finish_batch(&id, &kept_as)).await
    }

    pub async fn earlier_row(&self, run: RunKey, on_failed: OnFailedRow<'_>) -> Result<EarlierRow, Problem> {
        let find = move |db: &Db<'_>| {
            db.run_by_key(run)?.map(|row| Ok((db.result_of(row.key)?.to_record()?, row))).transpose()
        };
        let Some((result, row)): Option<(Option<RunResult>, _)> = self.history()?.read(find).await? else {
            return Ok(EarlierRow::Pruned);
        };
        let was_cut_short = |result: &RunResult| {
            row.status == Status::Stopped || matches!(result.cause(), Some(Cause::Unconfirmed | Cause::Budget))
        };
        let corrected = match (result, on_failed) {
            (_, OnFailedRow::Retry(file)) if row.status == Status::Failed => file,
            (Some(result), _) if !was_cut_short(&result) => return Ok(EarlierRow::Finished(Box::new(result))),
            _ => None,
        };
        Ok(EarlierRow::Unfinished(Box::new(self.resumption_of(row, corrected).await?.keeping_side_effects())))
    }
}
