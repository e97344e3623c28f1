//! How a run ended.

use leat_core::diagnostic::{Located, suggest};
use leat_core::effect::{ApprovalRequest, Cause, Extras, FinishReason, Usage};
use leat_core::input::{self, Input};
use leat_core::{Code, Diagnostic, Map, Name, Node, Status, Value, map, print};
use leat_project::{Checked, Problem, ProblemKind, RunError};
use serde::{Deserialize, Serialize};

use super::{StepCounts, StepRecord};
use crate::secrets::Masker;

/// An approval that waits for its answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    pub token: String,
    pub node: Name,
    pub prompt: String,
    pub actions: Vec<Name>,
    pub fields: Vec<Input>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at_ms: Option<i64>,
}

impl Pending {
    pub(crate) fn new(node: &Node, question: &ApprovalRequest, masker: &Masker) -> Pending {
        let ApprovalRequest { prompt, actions, fields, .. } = question.clone();
        Pending {
            node: node.id.clone(),
            prompt: masker.text(&prompt).into_owned(),
            actions,
            fields,
            ..Pending::default()
        }
    }

    /// The step's fields for an answer, or why it cannot be taken.
    pub fn accept(&self, action: &str, fields: &Map) -> Result<Map, Problem> {
        if !self.actions.iter().any(|it| &**it == action) {
            return Err(Problem::invalid(format!("`{action}` is not an action here"))
                .hint(format!("use {}", print::list(&self.actions, "or"))));
        }
        if let Some(name) = fields.keys().find(|name| !self.fields.iter().any(|field| field.name == **name)) {
            let hint = suggest(name, self.fields.iter().map(|field| &*field.name), "its fields");
            return Err(Problem::invalid(format!("the approval has no field `{name}`")).hint(hint));
        }
        let bound = input::bind(&self.fields, fields, "field")
            .map_err(|faults| Problem::invalid(faults).hint("give it with `-i name=value`"))?;
        Ok(map! { "action" => action }.into_iter().chain(bound).collect())
    }

    pub fn is_overdue(&self) -> bool {
        self.expires_at_ms.is_some_and(|due| due <= leat_store::now())
    }
}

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
        self.error.as_ref().is_some_and(|error| error.cause == Some(Cause::Unconfirmed))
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
            // Its tokens are for a person, not for the caller.
            (_, None) if let Some(pending) = self.pending.first() => {
                Err(Problem::failed(format!("the run is paused until a person answers: {}", pending.prompt))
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
