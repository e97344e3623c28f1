//! Going on with a stored run: after a failure, a kill or a person's answer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::effect::{ModelName, Outcome};
use leat_core::machine::Start;
use leat_core::{Map, Value, input, print};
use leat_store::{Approval, Db, Entry, RunKey, RunRow};
use tokio_util::sync::CancellationToken;

use super::claim::{Claim, USED};
use super::journal::RESEND;
use super::{Journal, StartRecord};
use crate::cluster::Signal;
use crate::drive::{Drive, Live};
use crate::mask::shown_name;
use crate::{Flow, Observer, Overrides, Pending, Problem, Project, RunResult, files};

/// A stored run, loaded and checked, which no process has claimed yet.
pub struct Resumption {
    /// The project of the run's own file, on the store that the run was found in.
    pub project: Arc<Project>,
    flow: Arc<Flow>,
    row: RunRow,
    start: StartRecord,
    answer: Option<(String, Value)>,
    only_if_unchanged: bool,
    warnings: Vec<String>,
}

/// A stored run that is now this process's, and has to be driven.
pub struct Claimed {
    resumption: Resumption,
    entries: Vec<Entry>,
    holder: String,
    approvals: Vec<Approval>,
}

impl Project {
    /// With `corrected`, the run goes on with that file and with the settings as they are now.
    pub async fn resumption(self: &Arc<Self>, id: &str, corrected: Option<&Path>) -> Result<Resumption, Problem> {
        self.load_resumption(self.history()?.find(id).await?, corrected).await
    }

    pub(crate) async fn resumption_of(self: &Arc<Self>, run: RunKey) -> Result<Resumption, Problem> {
        let row = self.history()?.read(move |db| db.run_by_key(run)).await?;
        self.load_resumption(row.ok_or_else(|| Problem::invalid("the run has been pruned"))?, None).await
    }

    /// The question that a token belongs to.
    pub async fn question(&self, token: &str) -> Result<Pending, Problem> {
        Ok(self.asked(token).await?.1)
    }

    async fn asked(&self, token: &str) -> Result<(RunRow, Pending), Problem> {
        let (history, token) = (self.history()?, token.trim().to_owned());
        let find = move |db: &Db<'_>| {
            let Some((run, Ok(question))) = db.approval(&token)? else { return Ok(None) };
            Ok(db.run_by_key(run)?.zip(Some(question.to_record()?)))
        };
        history.read(find).await?.ok_or_else(|| history.not_here(USED.into()))
    }

    /// The run that a token belongs to, with the answer checked and ready to go into its journal.
    pub async fn answering(self: &Arc<Self>, token: &str, action: &str, fields: &Map) -> Result<Resumption, Problem> {
        let (row, question) = self.asked(token).await?;
        let (answer, token) = (question.accept(action, fields)?, question.token);
        let mut resumption = self.load_resumption(row, None).await?;
        resumption.answer = Some((token, resumption.project.masker().seal(&Value::of(&Outcome::Outputs(answer)))));
        Ok(resumption)
    }

    /// What an interrupted batch has of one row: its result, or its unfinished run. `None` if it was pruned.
    pub async fn batch_row(self: &Arc<Self>, run: RunKey) -> Result<Option<Result<RunResult, Resumption>>, Problem> {
        let find = move |db: &Db<'_>| {
            db.run_by_key(run)?.map(|row| Ok((db.result_of(row.key)?.to_record()?, row))).transpose()
        };
        Ok(match self.history()?.read(find).await? {
            Some((Some(result), row)) if row.status != "stopped" && !RunResult::awaits_resend(&result) => {
                Some(Ok(result))
            }
            Some((_, row)) => Some(Err(self.load_resumption(row, None).await?)),
            None => None,
        })
    }

    async fn load_resumption(self: &Arc<Self>, row: RunRow, corrected: Option<&Path>) -> Result<Resumption, Problem> {
        let (history, key) = (self.history()?, row.key);
        let sealed = history.read(move |db| db.start_of(key)).await?;
        let unseal = |project: &Project| {
            let start = project.masker().unseal(&sealed).to_record::<StartRecord>();
            start.map_err(|error| Problem::failed(format!("run `{}` cannot be read: {error}", row.id)))
        };
        let stored = unseal(self)?;
        stored.require_replayable()?;
        let project = self.project_of(&corrected.map_or(stored.path(), PathBuf::from), stored.model.as_deref())?;
        if stored.secrets.iter().any(|name| shown_name(name) != &**name) {
            // The file holds secrets of its own, which the store does not.
            let _ = project.load(&stored.path());
        }
        let mut start = unseal(&project)?;
        let mut warnings = Vec::new();
        let flow = match corrected {
            Some(path) => {
                let flow = project.load(path)?;
                if *flow.graph.name != row.app {
                    let message = format!(
                        "{} is the flow `{}`, and the run is of `{}`",
                        flow.source.name, flow.graph.name, row.app
                    );
                    return Err(Problem::invalid(message).hint("a corrected file keeps its `name`"));
                }
                start.inputs = input::bind(&flow.graph.inputs, &start.inputs, "input").map_err(|faults| {
                    Problem::invalid(project.masker().message(&faults))
                        .hint("give the corrected file's new inputs a `default`")
                })?;
                start.conversation =
                    crate::prepare::defaults(&flow.graph).into_iter().chain(start.conversation).collect();
                start = StartRecord { edition: start.edition + 1, ..start.with_flow(&project, &flow) };
                flow
            }
            None => {
                if files::read(&start.path(), project.settings.limits.file_bytes)
                    .is_ok_and(|now| now.text != start.text)
                {
                    warnings.push(format!(
                        "{0} has changed, and the run keeps its own version; to use the new one, add `--file {0}`",
                        start.file
                    ));
                }
                project.load_stored(start.source(), start.path())?
            }
        };
        // Without one, a step that has finished could not even be replayed.
        if let Some(name) =
            start.secrets.iter().find(|name| !project.known_secrets.has(name)).map(|name| shown_name(name))
        {
            return Err(Problem::invalid(format!("the run needs secret `{name}`, which is not set"))
                .hint(format!("set LEAT_SECRET_{name}")));
        }
        Ok(Resumption { project, flow, row, start, answer: None, only_if_unchanged: false, warnings })
    }

    /// The project that a stored run's file belongs to, keeping this one's store.
    fn project_of(self: &Arc<Self>, file: &Path, model: Option<&str>) -> Result<Arc<Project>, Problem> {
        let model = self.models.routes.forced.clone().or_else(|| ModelName::parse(model?));
        let elsewhere = file.parent().is_some_and(Path::is_dir) && crate::project::root_of(file) != self.root;
        if !elsewhere && model == self.models.routes.forced {
            return Ok(self.clone());
        }
        let overrides = Overrides { model, no_history: !self.keeps_history, history: Some(self.history()?) };
        Project::find(if elsewhere { file } else { &self.root }, overrides)
    }
}

impl Pending {
    /// The step's fields for an answer, or why it cannot be taken.
    pub fn accept(&self, action: &str, fields: &Map) -> Result<Map, Problem> {
        if !self.actions.iter().any(|it| &**it == action) {
            return Err(Problem::invalid(format!("`{action}` is not an action here"))
                .hint(format!("use {}", print::list(&self.actions, "or"))));
        }
        if let Some(name) = fields.keys().find(|name| !self.fields.iter().any(|field| field.name == **name)) {
            let hint = leat_core::diagnostic::suggest(name, self.fields.iter().map(|field| &*field.name), "its fields");
            return Err(Problem::invalid(format!("the approval has no field `{name}`")).hint(hint));
        }
        let bound = input::bind(&self.fields, fields, "field")
            .map_err(|faults| Problem::invalid(faults).hint("give it with `-i name=value`"))?;
        Ok(leat_core::map! { "action" => action }.into_iter().chain(bound).collect())
    }
}

impl RunResult {
    /// It failed on a call that was in flight, and resuming it sends that call again.
    pub fn awaits_resend(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.hint.as_deref() == Some(RESEND))
    }
}

impl Resumption {
    pub fn row(&self) -> &RunRow {
        &self.row
    }

    /// For a resume that nobody asked for: it is off if the run has gone on or ended since it was read.
    pub fn only_if_unchanged(self) -> Resumption {
        Resumption { only_if_unchanged: true, ..self }
    }

    /// What a replica starts from. Its journal has no entries yet.
    pub(crate) fn unclaimed(self) -> Result<(Arc<Project>, Arc<Flow>, Start, Journal), Problem> {
        let Resumption { project, flow, row, start, .. } = self;
        let begin = start.to_start(&project, &flow);
        let journal = Journal::for_stored_run(project.history()?, row, project.masker(), start);
        Ok((project, flow, begin, journal.recalling(Vec::new(), Vec::new())))
    }

    pub async fn claim(self, stop: &CancellationToken) -> Result<Claimed, Problem> {
        let (row, start) = (self.row.clone(), self.project.masker().seal(&Value::of(&self.start)));
        let claim = Claim {
            row,
            start,
            edition: self.start.edition,
            answer: self.answer.clone(),
            only_if_unchanged: self.only_if_unchanged,
        };
        let (entries, approvals, holder) =
            self.project.history()?.write_when_free(stop, move |db| claim.try_take(db)).await??;
        Ok(Claimed { resumption: self, entries, approvals, holder })
    }

    pub async fn run(self, observer: &mut dyn Observer, stop: &CancellationToken) -> Result<RunResult, Problem> {
        Ok(self.claim(stop).await?.run(observer, stop).await)
    }
}

impl Claimed {
    pub(crate) fn is_answered(&self) -> bool {
        self.resumption.answer.is_some()
    }

    /// Leaves it to the workers, and gives its project and its id.
    pub(crate) async fn hand_over(self, signal: Option<Signal>) -> Result<(Arc<Project>, String), Problem> {
        let run_id = self.resumption.row.id.clone();
        let (project, _, _, journal) = self.resumption.unclaimed()?;
        journal.held_by(self.holder).hand_over(true, signal).await.map(|()| (project, run_id))
    }

    pub async fn run(self, observer: &mut dyn Observer, stop: &CancellationToken) -> RunResult {
        let (run_id, warnings) = (self.resumption.row.id.clone(), self.resumption.warnings.clone());
        let (project, flow, begin, journal) = self.resumption.unclaimed().expect("the run was claimed in its store");
        let journal = Some(journal.held_by(self.holder).recalling(self.entries, self.approvals));
        let driven =
            project.drive(&flow, begin, Drive { answerer: &mut Live, observer, journal, stop, keep_trace: true }).await;
        let mut result = project.conclude(&flow, run_id, driven).await;
        result.warnings.extend(warnings);
        result
    }
}
