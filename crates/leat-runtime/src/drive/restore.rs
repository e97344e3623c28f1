//! A stored run, read back with the files that it began with.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::effect::ModelName;
use leat_core::machine::Start;
use leat_core::{Source, Value, input};
use leat_project::files::{FileKind, is_yaml};
use leat_project::{Flow, Problem, Texts, root_of};
use leat_store::{Entry, RunRow};

use super::start::defaults;
use crate::effects::callee::Definition;
use crate::journal::{Journal, StartRecord};
use crate::runtime::{Runtime, open_project};
use crate::secrets::{Masker, shown_name};
use crate::services::Stores;

/// A stored run, loaded and checked. Loading does not claim it.
pub struct Restored {
    /// The project of the run's own file, as the run knows it, on the store that the run was found in.
    pub runtime: Runtime,
    pub flow: Arc<Flow>,
    pub row: RunRow,
    pub record: StartRecord,
    pub warnings: Vec<String>,
}

impl Restored {
    /// With `corrected`, the run is to go on with that file, and with the other files and settings as they are now.
    pub async fn load(here: &Runtime, row: RunRow, corrected: Option<&Path>) -> Result<Restored, Problem> {
        let key = row.key;
        let (sealed, definitions) =
            here.history()?.read(move |db| Ok((db.start_of(key)?, db.definitions(key)?))).await?;
        let stored = unseal(&sealed, &here.masker(), &row)?;
        stored.require_replayable()?;
        let today = runtime_of(here, &corrected.map_or(stored.path(), PathBuf::from), stored.model.as_deref())?;
        // The file holds secrets of its own, which the store does not.
        if stored.secrets.iter().any(|name| shown_name(name) != &**name)
            && let Ok(flow) = today.project.load(&stored.path())
        {
            today.services.secrets.learn(&flow.own_secrets);
        }
        let record = unseal(&sealed, &today.masker(), &row)?;
        let restored = match corrected {
            Some(path) => Restored::corrected(today, row, record, path)?,
            None => Restored::as_it_began(&today, row, record, &definitions, &today.masker())?,
        };
        let secrets = &restored.runtime.services.secrets;
        secrets.learn(&restored.flow.own_secrets);
        // Without one, a step that has finished could not even be replayed.
        if let Some(name) = restored.record.secrets.iter().find(|name| !secrets.has(name)).map(|name| shown_name(name))
        {
            let message = format!("the run needs secret `{name}`, which is not set");
            return Err(Problem::invalid(message).hint(format!("set LEAT_SECRET_{name}")));
        }
        Ok(restored)
    }

    /// For looking at it. Its secrets are masked, so it needs none.
    pub async fn masked(here: &Runtime, row: RunRow) -> Result<Restored, Problem> {
        let key = row.key;
        let (sealed, definitions) =
            here.history()?.read(move |db| Ok((db.start_of(key)?, db.definitions(key)?))).await?;
        let record = unseal(&sealed, &Masker::default(), &row)?;
        record.require_replayable()?;
        Restored::as_it_began(here, row, record, &definitions, &Masker::default())
    }

    fn as_it_began(
        today: &Runtime,
        row: RunRow,
        record: StartRecord,
        definitions: &[Entry],
        masker: &Masker,
    ) -> Result<Restored, Problem> {
        // An agent's model chooses what to call, so the journal may hold files that the start does not name.
        let of_this_edition = definitions.iter().filter(|entry| entry.edition == record.edition);
        let journaled =
            of_this_edition.filter_map(|entry| masker.unseal(entry.outcome.as_ref()?).to_record::<Definition>().ok());
        let journaled = journaled.flat_map(|it| it.skills.into_iter().chain([(it.file, it.text)]));
        let mut called: Texts = journaled.chain(record.called.clone()).collect();
        // A stored agent goes by its bare name.
        called.retain(|file, _| file.contains(['/', '.']));
        let by_path = |called: &Texts| -> HashMap<_, _> {
            called.iter().map(|(file, text)| (today.project.root.join(file), text.clone())).collect()
        };
        // A file that could not be loaded then has done nothing, so the run takes it as it is now.
        let then = today.project.with_texts(by_path(&called));
        let is_called = |file: &str, text: &Arc<str>| {
            is_yaml(Path::new(file))
                && FileKind::of(Path::new(file), &Source::new(file, text.clone())) != FileKind::Other
        };
        called.retain(|file, text| !is_called(file, text) || then.load_called(file, text).is_ok());
        let texts = by_path(&called);

        let has_changed = |path: &Path, text: &Arc<str>| today.project.source(path).is_ok_and(|now| now.text != *text);
        let changed = texts
            .iter()
            .filter(|(path, text)| has_changed(path, text))
            .map(|(path, _)| path.display().to_string())
            .min();
        let changed = has_changed(&record.path(), &record.text).then(|| record.file.clone()).or(changed);
        let warning = changed.map(|file| {
            format!(
                "{file} has changed, and the run keeps its own version; to use the new one, add `--file {}`",
                record.file
            )
        });
        let runtime = today.with_texts(texts);
        let flow = runtime.project.load_source(record.source(), record.path())?;
        Ok(Restored { runtime, flow, row, record, warnings: Vec::from_iter(warning) })
    }

    fn corrected(runtime: Runtime, row: RunRow, mut record: StartRecord, path: &Path) -> Result<Restored, Problem> {
        let flow = runtime.project.load(path)?;
        if *flow.graph.name != row.app {
            let message =
                format!("{} is the flow `{}`, and the run is of `{}`", flow.source.name, flow.graph.name, row.app);
            return Err(Problem::invalid(message).hint("a corrected file keeps its `name`"));
        }
        record.inputs = input::bind(&flow.graph.inputs, &record.inputs, "input").map_err(|faults| {
            Problem::invalid(runtime.masker().message(&faults)).hint("give the corrected file's new inputs a `default`")
        })?;
        record.conversation = defaults(&flow.graph).into_iter().chain(record.conversation).collect();
        let record = StartRecord {
            edition: record.edition + 1,
            keeps_side_effects: false,
            ..record.with_flow(&runtime.project, &flow)
        };
        Ok(Restored { runtime, flow, row, record, warnings: Vec::new() })
    }

    pub fn start(&self) -> Start {
        self.record.to_start(&self.runtime.project, &self.flow)
    }

    /// It has no entries yet.
    pub fn journal(&self) -> Result<Journal, Problem> {
        let journal = Journal::for_stored_run(
            self.runtime.history()?,
            self.row.clone(),
            self.runtime.masker(),
            self.record.clone(),
        );
        Ok(journal.recalling(Vec::new(), Vec::new()))
    }
}

fn unseal(sealed: &Value, masker: &Masker, row: &RunRow) -> Result<StartRecord, Problem> {
    masker
        .unseal(sealed)
        .to_record()
        .map_err(|error| Problem::failed(format!("run `{}` cannot be read: {error}", row.id)))
}

/// For the project that a stored run's file belongs to, and the model that it was begun with.
fn runtime_of(here: &Runtime, file: &Path, model: Option<&str>) -> Result<Runtime, Problem> {
    let model = here.project.forced_model.clone().or_else(|| ModelName::parse(model?));
    if file.parent().is_some_and(Path::is_dir) && root_of(file) != here.project.root {
        let project = open_project(file, model)?;
        let stores = Stores::of(&project, here.services.stores.keeps_history)?.with_history(here.history()?);
        return Ok(Runtime { cap: here.cap.clone(), ..Runtime::new(project, stores) });
    }
    Ok(here.with_model(model))
}
