//! The model that answers a score's question with a verdict and a reason.

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::effect::Cause;
use leat_core::{Code, Diagnostic, Source, Value, map};
use leat_lang::score::ScoreKind;
use leat_project::{Checked, EvalFile, Flow, Problem};
use leat_runtime::drive::{self, Drive, Live};
use leat_runtime::watch::Silent;
use leat_runtime::{RunRequest, Runtime, checks};
use tokio_util::sync::CancellationToken;

use crate::cache::Session;
use crate::report::{RowReport, RowScore};
use crate::trial::Conversation;

pub struct Judge {
    runtime: Runtime,
    flow: Arc<Flow>,
}

impl Judge {
    /// `None` if no score needs one. `runtime` must not have the model of a variant.
    pub async fn of(runtime: &Runtime, file: &EvalFile) -> Result<Option<Judge>, Problem> {
        let Some(score) = file.eval.scores.iter().find(|score| score.kind == ScoreKind::Judge) else { return Ok(None) };
        let project = &runtime.project;
        let usual = || project.settings.model.clone().map(|model| model.0).or(project.forced_model.clone());
        let Some(model) = file.eval.judge.clone().or_else(usual) else {
            let error = Diagnostic::error(Code::BadValue, score.span, format!("score `{}` needs a judge", score.name));
            let diagnostics = vec![error.hint("name its model with `judge: provider/model`, at the top of the file")];
            return Err(Checked { source: file.source.clone(), diagnostics }.into());
        };
        let runtime = runtime.with_model(Some(model));
        let flow = runtime.project.load_source(Source::new("the judge", include_str!("judge.yaml")), PathBuf::new())?;
        runtime.services.models.routes.resolve(None).map_err(Problem::invalid_from)?;
        checks::preflight(&runtime, &flow).await?;
        Ok(Some(Judge { runtime, flow }))
    }

    /// What it costs goes into the report, and so does its failure if that is to end the eval.
    pub async fn ask(
        &self,
        question: &str,
        conversation: &Conversation,
        session: Arc<Session>,
        report: &mut RowReport,
        stop: &CancellationToken,
    ) -> RowScore {
        let runtime = &Runtime { cache: Some(session), ..self.runtime.clone() };
        let record = runtime.masker().value(&record(conversation, report));
        let request =
            RunRequest { inputs: map! { "question" => question, "record" => record }, ..RunRequest::default() };
        let start = match drive::start(runtime, &self.flow, &request, "judge") {
            Ok(start) => start,
            Err(problem) => return RowScore::error(problem.error.message),
        };
        let with = Drive { answerer: &mut Live, observer: &mut Silent, journal: None, stop, keep_trace: false };
        let driven = drive::drive(runtime, &self.flow, start, with).await;
        let result = drive::conclude(runtime, &self.flow, "judge".into(), driven).await;
        report.judge_usage += result.usage;
        if result.cause() == Some(Cause::Budget) {
            report.error.clone_from(&result.error);
        }
        let Some(verdict) = result.outputs else {
            return RowScore::error(result.error.map_or("the judge was stopped".into(), |error| error.message));
        };
        RowScore {
            value: f64::from(verdict.get("pass") == Some(&Value::Bool(true))),
            reason: verdict.get("reason").and_then(Value::as_str).map(Into::into),
            error: None,
        }
    }
}

/// The judge sees what the run was given and what it gave. It sees an expected answer only if the question holds it.
fn record(conversation: &Conversation, report: &RowReport) -> Value {
    let mut inputs = report.inputs.as_object().cloned().unwrap_or_default();
    let mut record = map! { "outputs" => report.outputs.clone() };
    if let Some((last, earlier)) = conversation.turns.split_last().filter(|_| report.answer.is_some()) {
        inputs.retain(|name, _| !matches!(&**name, "query" | "turns" | "history"));
        let earlier = earlier
            .iter()
            .map(|turn| Value::from(map! { "user" => turn.query.clone(), "reply" => turn.answer.clone() }));
        record = map! { "earlier_turns" => earlier.collect::<Value>(), "user" => last.query.clone(), "reply" => last.answer.clone() };
    }
    record.shift_insert(0, "inputs".into(), inputs.into());
    record.retain(|name, value| !value.is_empty() || &**name == "reply");
    record.into()
}
