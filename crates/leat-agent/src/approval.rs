//! Asking a person before a call of one of `approve_tools`.

use leat_core::agent::{Equipment, Settings, part};
use leat_core::effect::{ApprovalRequest, Failure, Outcome, ProposedCall, Request};
use leat_core::step::Approval;
use leat_core::tool::covers;
use leat_core::{Map, Name, Value};

use crate::turn::{Fallible, TurnContext};

impl TurnContext<'_> {
    pub async fn is_approved(&self, tool: &Name, inputs: &Map, place: &str) -> Fallible<bool> {
        if !self.settings.needs_approval(tool) {
            return Ok(true);
        }
        let arguments = Value::from(inputs.clone());
        // No line of JSON begins with a backtick, so the arguments cannot close their block.
        let shown = serde_json::to_string_pretty(&arguments).expect("values are JSON");
        let request = ApprovalRequest {
            prompt: format!("Call `{tool}` with these arguments?\n\n```json\n{shown}\n```").into(),
            actions: vec![Approval::APPROVE.into(), Approval::REJECT.into()],
            call: Some(ProposedCall { tool: tool.clone(), arguments }),
            ..ApprovalRequest::default()
        };
        let mut step = self.executor.begin(part::APPROVE, place);
        let answer = match step.call(Request::Approval(request), false).await {
            Ok(Outcome::Outputs(answer)) => answer,
            Ok(Outcome::Placeholder) => step.placeholders(),
            other => return Err(step.fail(other.err().unwrap_or_else(Failure::wrong_outcome))),
        };
        let is_approved = answer.get("action").and_then(Value::as_str) == Some(Approval::APPROVE);
        step.succeed(answer);
        Ok(is_approved)
    }
}

/// Only a server knows its tools, so this is where a misspelt one is found. It would leave the real one unguarded.
pub fn check_names(settings: &Settings, equipment: &Equipment) -> Result<(), Failure> {
    let is_offered =
        |name: &str| equipment.tools.iter().any(|tool| covers(name, &tool.name) || covers(&tool.name, name));
    let should_be = |name: &str| settings.tools.iter().any(|tool| &**tool != name && covers(tool, name));
    let Some(name) = settings.approve_tools.iter().find(|name| should_be(name) && !is_offered(name)) else {
        return Ok(());
    };
    let hint = leat_core::diagnostic::suggest(name, equipment.tools.iter().map(|tool| &*tool.name), "the tools");
    Err(Failure::fatal(format!("`approve_tools` names `{name}`, which its server does not have")).hint(hint))
}
