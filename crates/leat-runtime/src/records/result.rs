//! How a run ended.

use leat_core::diagnostic::Located;
use leat_core::effect::{Cause, Extras, FinishReason, Usage};
use leat_core::{Code, Diagnostic, Map, Status, Value, map};
use leat_project::{Checked, Problem, ProblemKind, RunError};
use serde::{Deserialize, Serialize};

use super::{Pending, StepCounts, StepRecord};

/// Secrets are masked throughout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunResult {
    pub run_id: Option<String>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// Only where the answer holds a reply that stopped at the token limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<FinishReason>,
    #[serde(flatten)]
    pub extras: Extras,
    pub error: Option<RunError>,
    pub pending: Vec<Pending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What is wrong with the file, if that is why the run is invalid.
    #[serde(skip_serializing_if = "Vec::is_empty", skip_deserializing)]
    pub diagnostics: Vec<Located>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<StepRecord>>,
}

impl RunResult {
    /// The key of the [`StepCounts`] in a stored result, which spare reading the trace.
    pub(crate) const STEP_COUNTS: &str = "step_counts";

    /// For the store. Its outputs stay shared, since they may be large.
    pub(crate) fn to_stored(&self, steps: &[StepRecord]) -> Value {
        let mut more = map! { RunResult::STEP_COUNTS => Value::of(&StepCounts::of(steps)) };
        more.extend(self.outputs.clone().map(|outputs| ("outputs".into(), outputs)));
        Value::of(&RunResult { outputs: None, ..self.clone() }).with(more)
    }

    /// It failed on a call that was in flight, and resuming it sends that call again.
    pub fn awaits_resend(&self) -> bool {
        self.cause() == Some(Cause::Unconfirmed)
    }

    /// Of its failure.
    pub fn cause(&self) -> Option<Cause> {
        self.error.as_ref()?.cause
    }

    /// The approvals that its user may see and answer.
    pub fn users_approvals(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter().filter(|pending| pending.by.has_user())
    }

    /// For a user who is shown their own approvals as forms: what they are told of the rest.
    pub fn waiting_text(&self) -> Option<&str> {
        Pending::waiting_text(self.pending.iter().filter(|pending| !pending.by.has_user() || pending.waiting.is_some()))
    }

    /// What it gives to a caller that used it as a tool.
    pub fn into_outputs(self) -> Result<Value, Problem> {
        match (self.status, self.error) {
            (Status::Succeeded, _) => Ok(self.outputs.unwrap_or_else(|| {
                let extras = Value::of(&self.extras).as_object().cloned().unwrap_or_default();
                map! { "answer" => self.answer }.into_iter().chain(extras).collect::<Map>().into()
            })),
            (Status::Invalid, Some(error)) => Err(Problem { kind: ProblemKind::Invalid, error: Box::new(error) }),
            (_, Some(error)) => Err(Problem { kind: ProblemKind::Failed, error: Box::new(error) }),
            // Its tokens and prompts are for those who answer, not for the caller.
            (_, None) if let Some(waiting) = Pending::waiting_text(&self.pending) => {
                Err(Problem::failed(format!("the run is paused until a person answers: {waiting}"))
                    .hint(format!("see `leat runs show {}`", self.run_id.unwrap_or_default())))
            }
            (status, None) => Err(Problem::failed(format!("the run is {}", status.name()))
                .hint(format!("see `leat runs show {}`", self.run_id.unwrap_or_default()))),
        }
    }
}

impl From<Problem> for RunResult {
    fn from(Problem { kind, error }: Problem) -> RunResult {
        let is_about_file = |it: &&Checked| it.diagnostics.iter().all(|it: &Diagnostic| it.code != Code::StepFailed);
        let diagnostics = error.shown.iter().filter(is_about_file).flat_map(Checked::located).collect();
        let status = match kind {
            ProblemKind::Invalid => Status::Invalid,
            ProblemKind::Failed => Status::Failed,
        };
        RunResult { status, error: Some(*error), diagnostics, ..RunResult::default() }
    }
}
