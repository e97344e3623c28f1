//! What the history knows of a batch, so that one which was cut short can go on.

use leat_core::Status;
use leat_project::Problem;
use leat_store::{BegunBatch, Db, RunKey};

use super::{Resumption, Runs};
use crate::records::RunResult;

/// What an interrupted batch has of one row.
pub enum EarlierRow {
    Finished(Box<RunResult>),
    Unfinished(Box<Resumption>),
    Pruned,
}

impl Runs {
    /// `None` if another process is running the batch that has this fingerprint.
    pub async fn begin_batch(&self, fingerprint: String, afresh: bool) -> Result<Option<BegunBatch>, Problem> {
        self.history()?.write(move |db| db.begin_batch(&fingerprint, afresh)).await
    }

    pub async fn finish_batch(&self, id: String) -> Result<(), Problem> {
        self.history()?.write(move |db| db.finish_batch(&id)).await
    }

    pub async fn earlier_row(&self, run: RunKey) -> Result<EarlierRow, Problem> {
        let find = move |db: &Db<'_>| {
            db.run_by_key(run)?.map(|row| Ok((db.result_of(row.key)?.to_record()?, row))).transpose()
        };
        Ok(match self.history()?.read(find).await? {
            Some((Some(result), row)) if row.status != Status::Stopped && !RunResult::awaits_resend(&result) => {
                EarlierRow::Finished(Box::new(result))
            }
            Some((_, row)) => EarlierRow::Unfinished(Box::new(self.resumption_of(row, None).await?)),
            None => EarlierRow::Pruned,
        })
    }
}
