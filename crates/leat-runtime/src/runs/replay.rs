//! A new run from today's file, which reuses what an earlier run did before some step.

use std::collections::BTreeMap;
use std::path::Path;

use leat_core::diagnostic::suggest;
use leat_core::effect::ModelName;
use leat_core::{Name, Source, Value};
use leat_project::{Flow, Problem};
use leat_store::{Db, Entry, EntryKey};
use tokio_util::sync::CancellationToken;

use super::Runs;
use super::reuse::{Asking, Consent, Reuse};
use crate::agents::Agents;
use crate::checks;
use crate::drive::{self, Drive, Restored};
use crate::journal::{self, FAILED_AT, StartRecord};
use crate::records::{RunRequest, RunResult, StepRecord};
use crate::runtime::Runtime;
use crate::watch::Observer;

/// An earlier run with today's file, ready to be replayed.
pub struct Replay {
    run: Restored,
    from: Vec<Name>,
    entries: Vec<Entry>,
    asks_people: bool,
}

impl Runs {
    /// `today` has the files and the model to use. `step` is an id or a label, or a path such as `refund/pay`.
    pub async fn replay_of(&self, today: &Runtime, id: &str, step: &str) -> Result<Replay, Problem> {
        let row = self.find(id).await?;
        let key = row.key;
        let read = move |db: &Db<'_>| Ok((db.journal(key)?, db.result_of(key)?));
        let (mut entries, result) = self.history()?.read(read).await?;
        // The failure that ended the run is no result to go on from.
        let failed_at = result.get(FAILED_AT).and_then(Value::as_str);
        entries.retain(|entry| matches!(&entry.key, EntryKey::Outcome(effect) if Some(&*effect.step) != failed_at));

        let file = self.file_of(&row).await?;
        let mut run = Restored::load(today, row, file.as_deref()).await?;
        if file.is_none() {
            run.flow = Agents::of(&run.runtime).open(Path::new(&run.row.app)).await?;
        }
        if run.runtime.cap.is_some() {
            checks::require_prices(&run.runtime, &run.flow)?;
        }
        let from = find_step(&run.flow, step, &self.result(&run.row.id).await?.steps.unwrap_or_default())?;
        Ok(Replay { run, from, entries, asks_people: true })
    }
}

impl Replay {
    pub fn runtime(&self) -> &Runtime {
        &self.run.runtime
    }

    /// As it is today.
    pub fn flow(&self) -> &Flow {
        &self.run.flow
    }

    /// With these texts in place of their files.
    pub fn with_files(mut self, files: Vec<Source>) -> Result<Replay, Problem> {
        let flow = &self.run.flow;
        let own = files.iter().find(|file| file.path == flow.source.path).unwrap_or(&flow.source).clone();
        let on_disk = files.into_iter().filter(|file| !file.path.as_os_str().is_empty());
        self.run.runtime = self.run.runtime.with_texts(on_disk.map(|file| (file.path, file.text)).collect());
        self.run.flow = self.run.runtime.project.load_source(own, flow.path.clone())?;
        Ok(self)
    }

    /// With this model taking every call that is made again.
    pub fn with_model(mut self, model: ModelName) -> Replay {
        self.run.runtime = self.run.runtime.with_model(Some(model));
        self
    }

    /// For a trial. It stops where it would ask for an approval, so nobody is sent one.
    pub fn asking_nobody(self) -> Replay {
        Replay { asks_people: false, ..self }
    }

    /// The new run is no turn of a conversation, and no app's.
    pub async fn run(
        self,
        consent: Consent<'_>,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let Replay { run, from, entries, asks_people } = self;
        let Restored { runtime, flow, row, record, .. } = run;
        let request = RunRequest { user: row.end_user, replay_of: Some(row.id.clone()), ..RunRequest::default() };
        let run_id = request.id();
        // The settings are today's too.
        let mut start = StartRecord { env: Default::default(), ..record }.to_start(&runtime.project, &flow);
        start.sys.insert("run_id".into(), run_id.as_str().into());
        let new_id = run_id.clone();
        runtime.history()?.write(move |db| db.share_files(&row.id, &new_id)).await?;
        let journal = Some(journal::begin(&runtime, &flow, &request, &mut start, stop).await?);

        let mut reuse = Reuse::new(from, entries, Asking { consent, asks_people, masker: runtime.masker() });
        let with = Drive { answerer: &mut reuse, observer, journal, stop, keep_trace: true };
        let driven = drive::drive(&runtime, &flow, start, with).await;
        let mut result = drive::conclude(&runtime, &flow, run_id, driven).await;
        result.conversation_id = None;
        let warning = |step| {
            format!("step `{step}` has changed, and its earlier result was used; to do it again, replay from there")
        };
        result.warnings.extend(reuse.changed().into_iter().map(warning));
        Ok(result)
    }
}

/// The ids of the steps that `a/b` names, each inside what the one before it calls.
fn find_step(flow: &Flow, name: &str, first_run: &[StepRecord]) -> Result<Vec<Name>, Problem> {
    let own = flow
        .graph
        .nodes
        .iter()
        .filter(|node| !node.implicit)
        .map(|node| (node.title().to_owned(), vec![node.id.clone()]));
    // What is called may be known only once it has run.
    let called = (0..first_run.len()).filter(|position| first_run[*position].called).map(|position| {
        let steps = StepRecord::with_callers(first_run, position);
        let titles: Vec<_> = steps.iter().map(|step| step.title()).collect();
        (titles.join("/"), steps.iter().map(|step| step.node.clone()).collect())
    });
    let all: BTreeMap<String, Vec<Name>> = own.chain(called).collect();
    let by_ids = all.values().find(|ids| ids.join("/") == name);
    let is_there = |ids: &&Vec<Name>| flow.graph.nodes.iter().any(|node| node.id == ids[0]);
    by_ids.or(all.get(name)).filter(is_there).cloned().ok_or_else(|| {
        let hint = suggest(name, all.keys().map(String::as_str).filter(|it| *it != name), "its steps");
        Problem::invalid(format!("{} has no step `{name}`", flow.source.name)).hint(hint)
    })
}
