//! Going on with a stored run: after a failure, a kill or a person's answer.

use std::path::Path;

use leat_project::Problem;
use leat_store::{RunRow, Signal};
use tokio_util::sync::CancellationToken;

use super::Runs;
use crate::checks;
use crate::drive::{self, Drive, Live, Restored};
use crate::journal::{Answered, Claim, Journal, Taken};
use crate::records::RunResult;
use crate::runtime::Runtime;
use crate::watch::Observer;

/// A stored run, loaded and checked, which no process has claimed yet.
pub struct Resumption {
    pub(super) run: Restored,
    pub(super) answer: Option<Answered>,
    only_if_unchanged: bool,
}

/// A stored run that is now this process's, and has to be driven.
pub(super) struct Claimed {
    run: Restored,
    taken: Taken,
    /// What the workers are told, if it goes to them.
    pub signal: Signal,
}

impl Runs {
    /// With `corrected`, the run goes on with that file, and with the other files and settings as they are now.
    pub async fn resumption(&self, id: &str, corrected: Option<&Path>) -> Result<Resumption, Problem> {
        self.resumption_of(self.find(id).await?, corrected).await
    }

    pub(super) async fn resumption_of(&self, row: RunRow, corrected: Option<&Path>) -> Result<Resumption, Problem> {
        let run = Restored::load(&self.runtime(), row, corrected).await?;
        if run.runtime.cap.is_some() {
            checks::require_prices(&run.runtime, &run.flow)?;
        }
        Ok(Resumption { run, answer: None, only_if_unchanged: false })
    }
}

impl Resumption {
    /// With the project of the run's own file.
    pub fn runtime(&self) -> &Runtime {
        &self.run.runtime
    }

    /// For a resume that nobody asked for: it is cancelled if the run has changed since it was read.
    pub(super) fn only_if_unchanged(self) -> Resumption {
        Resumption { only_if_unchanged: true, ..self }
    }

    pub(super) async fn claim(self, stop: &CancellationToken) -> Result<Claimed, Problem> {
        let Resumption { run, answer, only_if_unchanged } = self;
        let signal = if answer.is_some() { Signal::Answer } else { Signal::Wake };
        let start = run.record.sealed(&run.runtime.masker());
        let conversation = run.record.conversation_scope();
        let claim =
            Claim { row: run.row.clone(), start, conversation, edition: run.record.edition, answer, only_if_unchanged };
        let taken = claim.take(&run.runtime.history()?, stop).await?;
        Ok(Claimed { run, taken, signal })
    }

    /// Goes on in the caller's own task, until the run ends or pauses.
    pub async fn run(self, observer: &mut dyn Observer, stop: &CancellationToken) -> Result<RunResult, Problem> {
        self.claim(stop).await?.run(observer, stop).await
    }
}

impl Claimed {
    /// For handing it over.
    pub fn into_journal(self) -> Result<Journal, Problem> {
        Ok(self.run.journal()?.held_by(self.taken.holder))
    }

    pub async fn run(self, observer: &mut dyn Observer, stop: &CancellationToken) -> Result<RunResult, Problem> {
        let Claimed { run, taken, .. } = self;
        let journal = Some(run.journal()?.held_by(taken.holder).recalling(taken.entries, taken.approvals));
        let with = Drive { answerer: &mut Live, observer, journal, stop, keep_trace: true };
        let driven = drive::drive(&run.runtime, &run.flow, run.start(), with).await;
        let mut result = drive::conclude(&run.runtime, &run.flow, run.row.id, driven).await;
        result.warnings.extend(run.warnings);
        Ok(result)
    }
}
