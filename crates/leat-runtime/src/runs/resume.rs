//! Going on with a stored run: after a failure, a kill or a person's answer.

use std::path::{Path, PathBuf};

use leat_core::Value;
use leat_core::effect::Cause;
use leat_project::Problem;
use leat_store::{RunRow, Signal};
use tokio_util::sync::CancellationToken;

use super::Runs;
use super::reuse::Asking;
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

    /// With the run's own file as it is now.
    pub async fn resumption_as_mended(&self, id: &str) -> Result<Resumption, Problem> {
        let row = self.find(id).await?;
        let file = self.file_of(&row).await?;
        Ok(self.resumption_of(row, file.as_deref()).await?.keeping_side_effects())
    }

    /// `None` for a run of a stored agent.
    pub(super) async fn file_of(&self, row: &RunRow) -> Result<Option<PathBuf>, Problem> {
        let key = row.key;
        let start = self.history()?.read(move |db| db.fields_of_start(key, &["path"])).await?;
        Ok(start.get("path").and_then(Value::as_str).filter(|path| !path.is_empty()).map(PathBuf::from))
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

    /// A call with side effects that has been made is not made again, even if the corrected file has changed it.
    pub(super) fn keeping_side_effects(mut self) -> Resumption {
        self.run.record.keeps_side_effects = true;
        self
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
        // To resume a replay is to agree to the call that it stopped at, and to no other.
        let mut has_consent = taken.cause == Some(Cause::SideEffect);
        let consent = &mut |_: &str| std::mem::take(&mut has_consent);
        let asking = &mut Asking { consent, asks_people: true, masker: run.runtime.masker() };
        let answerer = if run.record.replay_of.is_some() { asking as _ } else { &mut Live as _ };
        let with = Drive { answerer, observer, journal, stop, keep_trace: true };
        let driven = drive::drive(&run.runtime, &run.flow, run.start(), with).await;
        let mut result = drive::conclude(&run.runtime, &run.flow, run.row.id, driven).await;
        result.warnings.extend(run.warnings);
        Ok(result)
    }
}
