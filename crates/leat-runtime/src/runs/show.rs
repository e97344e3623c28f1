//! Stored runs, as people and clients see them.

use std::sync::Arc;

use leat_core::file::File;
use leat_core::machine::Start;
use leat_core::{Status, Value, map};
use leat_project::{Flow, Problem};
use leat_store::{Approval, Db, Entry, Rating, RunFilter, RunKey, RunRow, Spent};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::Runs;
use crate::drive::{self, Drive, OnlyReplay, Restored};
use crate::records::{GivenAnswer, RunResult, StepCounts, StepRecord};
use crate::runtime::Runtime;
use crate::secrets::masked;
use crate::watch::Silent;

#[derive(Serialize)]
pub struct RunSummary {
    pub run_id: String,
    pub status: Status,
    pub flow: String,
    pub started_at_ms: i64,
    pub ended_at_ms: Option<i64>,
    pub total_tokens: i64,
    /// In US dollars, if the price of each of its model calls is known.
    pub cost: Option<f64>,
    /// The app that a server ran it as.
    pub app: Option<String>,
    pub user: Option<String>,
    #[serde(flatten)]
    pub rating: Rating,
}

/// A run with all that is known of it. Secrets are masked throughout.
#[derive(Serialize)]
pub struct RunDetails {
    #[serde(flatten)]
    pub result: RunResult,
    pub flow: String,
    pub file: String,
    pub inputs: Value,
    pub query: Value,
    /// The id of the run that it replays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// Who answered its approvals, and when. They come only with its steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<GivenAnswer>,
    #[serde(flatten)]
    pub rating: Option<Rating>,
    #[serde(skip)]
    pub conversation: Option<String>,
    #[serde(skip)]
    pub of_plan: bool,
    #[serde(skip)]
    pub step_counts: StepCounts,
    pub started_at_ms: i64,
    pub ended_at_ms: Option<i64>,
}

/// The files and the start that a run began with. Secrets are masked throughout.
pub struct Recorded {
    pub runtime: Runtime,
    pub flow: Arc<Flow>,
    pub start: Start,
    /// Its file, or one that the file names, is no longer as the run has it.
    pub has_changed: bool,
}

impl Runs {
    pub async fn list(&self, filter: RunFilter) -> Result<Vec<RunSummary>, Problem> {
        let with_spending = move |db: &Db<'_>| {
            db.runs(&filter)?.into_iter().map(|row| Ok((db.spent_by_run(row.key)?, row))).collect::<Result<Vec<_>, _>>()
        };
        let rows = self.history()?.read(with_spending).await?;
        let summary = |(spent, row): (Spent, RunRow)| RunSummary {
            run_id: row.id,
            status: row.status,
            flow: row.app,
            started_at_ms: row.started_at,
            ended_at_ms: row.ended_at,
            total_tokens: row.tokens,
            cost: spent.usage.cost,
            app: row.served_as,
            user: row.end_user,
            rating: row.rating,
        };
        Ok(rows.into_iter().map(summary).collect())
    }

    /// As its owner may see it.
    pub async fn show(&self, id: &str) -> Result<RunDetails, Problem> {
        let mut run = self.details(id, Detail::Steps).await?;
        // The owner sees an agent's sources, public or not.
        let answer = run.result.steps.iter().flatten().rfind(|step| step.type_name == "answer" && !step.called);
        run.result.extras.sources =
            answer.and_then(|step| step.outputs.get("sources")?.to_record().ok()).or(run.result.extras.sources);
        Ok(run)
    }

    /// With its steps, as whoever asked for the run may see it.
    pub async fn result(&self, id: &str) -> Result<RunResult, Problem> {
        Ok(self.details(id, Detail::Steps).await?.result)
    }

    /// Without its steps, so it costs the same however many there are. Of a run that has not ended or paused, it gives
    /// no counts.
    pub async fn status(&self, id: &str) -> Result<RunDetails, Problem> {
        self.details(id, Detail::StatusOnly).await
    }

    /// The bytes of a file that the run was given or has made, by the last part of its address.
    pub async fn file(&self, id: &str, name: &str) -> Result<Option<Vec<u8>>, Problem> {
        let files = self.history()?.files_of(id, &self.runtime().services.stores.files);
        Ok(files.get_by_url(&format!("{}{name}", File::URL_PREFIX)).await)
    }

    pub async fn recorded(&self, id: &str) -> Result<Recorded, Problem> {
        let run = Restored::masked(&self.runtime(), self.find(id).await?).await?;
        let start = Start { env: Arc::new(run.record.env.clone()), ..run.start() };
        Ok(Recorded { runtime: run.runtime, flow: run.flow, start, has_changed: !run.warnings.is_empty() })
    }

    /// A row for an eval or a batch: what the run was given, and then what came of it.
    pub async fn to_row(&self, id: &str) -> Result<Value, Problem> {
        let row = self.find(id).await?;
        let key = row.key;
        let read = move |db: &Db<'_>| Ok((db.fields_of_start(key, &["inputs", "sys", "history"])?, db.result_of(key)?));
        let (start, result) = self.history()?.read(read).await?;
        let start = masked(&start);
        let sys = |name| start.get("sys").and_then(|sys| sys.get(name)).cloned();
        let turn = |turn: &Value| {
            Value::from(map! { "query" => turn.get("query").cloned(), "answer" => turn.get("answer").cloned() })
        };
        let turns = start.get("history").and_then(Value::as_array).unwrap_or_default();
        let others = map! {
            "query" => sys("query"),
            "user" => sys("user"),
            "history" => turns.iter().filter(|turn| turn.get("unfinished").is_none()).map(turn).collect::<Value>(),
            "answer" => result.get("answer").cloned(),
            "outputs" => result.get("outputs").cloned(),
            "rating" => row.rating.rating,
            "comment" => row.rating.comment,
            "run_id" => row.id,
        };
        let mut cells = start.get("inputs").and_then(Value::as_object).cloned().unwrap_or_default();
        for (name, value) in others.into_iter().filter(|(_, value)| !value.is_empty()) {
            cells.entry(name).or_insert(value);
        }
        cells.retain(|_, value| !value.is_null());
        Ok(cells.into())
    }

    async fn details(&self, id: &str, detail: Detail) -> Result<RunDetails, Problem> {
        let row = self.find(id).await?;
        let stored = move |db: &Db<'_>| {
            let row = db.run_by_key(row.key)?.unwrap_or(row);
            let start = masked(&db.fields_of_start(row.key, &["file", "inputs", "sys", "of_plan", "replay_of"])?);
            let progress = Stored::read(db, row.key, detail)?;
            let answers = if detail == Detail::Steps { db.answers(row.key)? } else { Vec::new() };
            let mut answers: Vec<GivenAnswer> = Value::from(answers).to_record()?;
            answers.sort_by_key(|answer| answer.answered_at_ms);
            Ok((row, start, progress, answers))
        };
        let (row, start, progress, answers) = self.history()?.read(stored).await?;
        let sys = |name| start.get("sys").and_then(|sys| sys.get(name));
        let of_plan = start.get("of_plan") == Some(&Value::Bool(true));
        let (result, step_counts) = match progress {
            Stored::Ended(result, counts) => (*result, counts),
            Stored::SoFar(entries, approvals) if !of_plan => {
                let result = self.result_from_journal(row.clone(), entries, approvals).await?;
                let counts = StepCounts::of(result.steps.as_deref().unwrap_or_default());
                (result, counts)
            }
            Stored::SoFar(..) | Stored::NotRead => {
                (RunResult { run_id: Some(row.id), status: row.status, ..RunResult::default() }, StepCounts::default())
            }
        };
        Ok(RunDetails {
            result,
            flow: row.app,
            file: start.get("file").and_then(Value::as_str).unwrap_or_default().into(),
            inputs: start.get("inputs").cloned().unwrap_or_default(),
            query: sys("query").cloned().into(),
            conversation: sys("conversation_id").and_then(Value::as_str).map(Into::into),
            replay_of: start.get("replay_of").and_then(Value::as_str).map(Into::into),
            answers,
            rating: Some(row.rating).filter(|it| it.rating.is_some() || it.comment.is_some()),
            of_plan,
            step_counts,
            started_at_ms: row.started_at,
            ended_at_ms: row.ended_at,
        })
    }

    /// A trace is stored when a run ends. Until then, the journal gives the same.
    async fn result_from_journal(
        &self,
        row: RunRow,
        entries: Vec<Entry>,
        approvals: Vec<Approval>,
    ) -> Result<RunResult, Problem> {
        let status = row.status;
        let run = Restored::masked(&self.runtime(), row).await?;
        let mut start = run.start();
        drive::stand_in_for_settings(&run.flow, &mut start);
        let journal = Some(run.journal()?.recalling(entries, approvals).read_only());
        let never = CancellationToken::new();
        let with = Drive { answerer: &mut OnlyReplay, observer: &mut Silent, journal, stop: &never, keep_trace: true };
        let driven = drive::drive(&run.runtime, &run.flow, start, with).await;
        Ok(RunResult {
            run_id: Some(run.row.id),
            status,
            steps: driven.trace.map(|trace| trace.finish(status)),
            pending: driven.pending.into_iter().filter(|pending| !pending.token.is_empty()).collect(),
            usage: driven.usage,
            ..RunResult::default()
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    StatusOnly,
    Steps,
}

enum Stored {
    Ended(Box<RunResult>, StepCounts),
    SoFar(Vec<Entry>, Vec<Approval>),
    NotRead,
}

impl Stored {
    fn read(db: &Db<'_>, run: RunKey, detail: Detail) -> leat_store::Result<Stored> {
        let stored = db.result_of(run)?;
        match (stored.is_null(), detail) {
            (true, Detail::StatusOnly) => return Ok(Stored::NotRead),
            (true, Detail::Steps) => return Ok(Stored::SoFar(db.journal(run)?, db.approvals(run)?)),
            (false, _) => {}
        }
        let mut result: RunResult = stored.clone().with(map! { "outputs" => Value::Null }).to_record()?;
        result.outputs = stored.get("outputs").cloned();
        let counts = match stored.get(RunResult::STEP_COUNTS) {
            Some(counts) if detail == Detail::StatusOnly => counts.to_record()?,
            _ => {
                let steps = StepRecord::all_in(&db.trace_of(run)?)?;
                let counts = StepCounts::of(&steps);
                result.steps = (detail == Detail::Steps).then_some(steps);
                counts
            }
        };
        Ok(Stored::Ended(Box::new(result), counts))
    }
}
