//! The record of what a step did.

use leat_core::effect::{ModelName, Request, Usage};
use leat_core::{Name, Value, map};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepStatus {
    #[default]
    Running,
    /// For a person.
    Waiting,
    Succeeded,
    /// It failed, and the run went on.
    Recovered,
    Failed,
    Skipped,
    Cancelled,
}

/// One execution of a step. Secrets are masked throughout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    pub node: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Name>,
    #[serde(rename = "type")]
    pub type_name: std::borrow::Cow<'static, str>,
    pub status: StepStatus,
    /// The position in the trace of the step that this one is inside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<usize>,
    /// It belongs to a flow or an agent that the run called.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub called: bool,
    /// What it read, or the request that it made.
    pub inputs: Value,
    pub outputs: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What its code printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    pub attempts: u32,
    /// Each attempt that failed, where it was tried again or has a reply to show.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_attempts: Vec<FailedAttempt>,
    /// Since the start of the run.
    pub started_ms: f64,
    pub elapsed_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// It needs the outside world.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// It is an approval that the run's own user may answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_user: bool,
    /// It is for exported traces, and is not stored.
    #[serde(skip)]
    pub call: Option<CallKind>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FailedAttempt {
    pub error: String,
    /// Since the start of the run.
    pub ended_ms: f64,
    /// What the other side answered, whole.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub reply: Value,
}

/// How many of a run's own steps have ended, and after how many failures it went on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StepCounts {
    pub ended: usize,
    pub recovered: usize,
}

impl StepCounts {
    pub fn of(steps: &[StepRecord]) -> StepCounts {
        let mut counts = StepCounts::default();
        steps.iter().for_each(|step| counts.add(step));
        counts
    }

    pub fn add(&mut self, step: &StepRecord) {
        if !step.is_open() && step.status != StepStatus::Skipped && !step.called {
            self.ended += 1;
            self.recovered += usize::from(step.status == StepStatus::Recovered);
        }
    }
}

/// What a step called.
#[derive(Clone, Debug, PartialEq)]
pub enum CallKind {
    /// As the step named it.
    Model(Option<ModelName>),
    Tool(Name),
    Agent(Name),
    Search,
}

impl CallKind {
    pub(crate) fn of(request: &Request) -> Option<CallKind> {
        match request {
            Request::Model(call) => Some(CallKind::Model(call.model.clone())),
            Request::Tool(call) => Some(CallKind::Tool(call.name.clone())),
            Request::Skill(_) => Some(CallKind::Tool(leat_core::agent::part::SKILL.into())),
            Request::Agent(call) => Some(CallKind::Agent(call.agent.clone())),
            Request::Search(_) => Some(CallKind::Search),
            _ => None,
        }
    }
}

impl leat_store::Record for StepRecord {
    fn values(&self) -> [&Value; 2] {
        [&self.inputs, &self.outputs]
    }

    fn to_value(&self) -> Value {
        let bare = StepRecord { inputs: Value::Null, outputs: Value::Null, ..self.clone() };
        Value::of(&bare).with(map! { "inputs" => self.inputs.clone(), "outputs" => self.outputs.clone() })
    }
}

impl StepRecord {
    /// Reads a stored trace. A value that many steps hold stays shared.
    pub(crate) fn all_in(trace: &Value) -> Result<Vec<StepRecord>, serde_json::Error> {
        let read = |step: &Value| {
            let bare = step.clone().with(map! { "inputs" => Value::Null, "outputs" => Value::Null });
            let field = |name| step.get(name).cloned().unwrap_or_default();
            Ok(StepRecord { inputs: field("inputs"), outputs: field("outputs"), ..bare.to_record()? })
        };
        trace.as_array().unwrap_or_default().iter().map(read).collect()
    }

    /// The step at a position of a trace, after the steps that it was called through.
    pub fn with_callers(trace: &[StepRecord], position: usize) -> Vec<&StepRecord> {
        let outer =
            std::iter::successors(trace[position].parent, |parent| trace[*parent].parent).map(|parent| &trace[parent]);
        let mut steps: Vec<_> = std::iter::once(&trace[position]).chain(outer.filter(|step| step.outside)).collect();
        steps.reverse();
        steps
    }

    /// It has not ended.
    pub fn is_open(&self) -> bool {
        matches!(self.status, StepStatus::Running | StepStatus::Waiting)
    }

    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.node)
    }
}
