//! How a run ended.

use leat_core::diagnostic::Located;
use leat_core::effect::{ApprovalRequest, Extras, FinishReason, Usage};
use leat_core::input::Input;
use leat_core::{Code, Diagnostic, Map, Name, Node, Value, map};
use serde::{Deserialize, Serialize};

use crate::mask::Masker;
use crate::{Checked, Problem, RunError, StepRecord};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Succeeded,
    Failed,
    /// The file or the inputs were refused, and nothing was run.
    #[default]
    Invalid,
    /// Waiting for a person.
    Paused,
    Stopped,
    Running,
    /// Its process died.
    Interrupted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Succeeded => "succeeded",
            Status::Failed => "failed",
            Status::Invalid => "invalid",
            Status::Paused => "paused",
            Status::Stopped => "stopped",
            Status::Running => "running",
            Status::Interrupted => "interrupted",
        }
    }
}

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
    /// What it gives to a caller that used it as a tool.
    pub fn into_outputs(self) -> Result<Value, Problem> {
        match (self.status, self.error) {
            (Status::Succeeded, _) => Ok(self.outputs.unwrap_or_else(|| {
                let extras = Value::of(&self.extras).as_object().cloned().unwrap_or_default();
                map! { "answer" => self.answer }.into_iter().chain(extras).collect::<Map>().into()
            })),
            (status, Some(error)) => Err(Problem { invalid: status == Status::Invalid, error: Box::new(error) }),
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
    fn from(Problem { invalid, error }: Problem) -> RunResult {
        let is_about_file = |it: &&Checked| it.diagnostics.iter().all(|it: &Diagnostic| it.code != Code::StepFailed);
        let diagnostics = error.shown.iter().filter(is_about_file).flat_map(Checked::located).collect();
        let status = if invalid { Status::Invalid } else { Status::Failed };
        RunResult { status, error: Some(*error), diagnostics, ..RunResult::default() }
    }
}
