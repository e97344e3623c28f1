//! A run, told in Dify's events and objects. Its id serves as the task's and the message's too.

use std::collections::{HashMap, HashSet};

use leat_core::effect::{Citation, Extras};
use leat_core::graph::AppMode;
use leat_core::{Status, print};
use leat_runtime::{Pending, RunResult, StepCounts, StepRecord, StepStatus};
use serde_json::{Value, json};

use super::{about, seconds};
use crate::apps::App;
use crate::error::ApiError;
use leat_runtime::runs::{Owner, RunEvent};

/// Dify's names for the step types that flows call otherwise.
const NODE_TYPES: [(&str, &str); 12] = [
    ("http", "http-request"),
    ("branch", "if-else"),
    ("iterate", "iteration"),
    ("outputs", "end"),
    ("approval", "human-input"),
    ("extract-text", "document-extractor"),
    ("assign", "assigner"),
    ("classify", "question-classifier"),
    ("extract-values", "parameter-extractor"),
    ("list", "list-operator"),
    ("plugin", "tool"),
    ("output", "end"),
];

pub struct EventWriter {
    pub owner: Owner,
    mode: AppMode,
    conversation: Option<String>,
    inputs: leat_core::Value,
    /// The positions of steps that had ended before the stream was opened.
    pub past: HashSet<usize>,
    pub ended_at: Option<i64>,
    started: HashSet<usize>,
    /// Each round that has been announced, with the position of its container.
    rounds: HashSet<(usize, usize)>,
    /// By position: the kind and the id.
    containers: HashMap<usize, (&'static str, leat_core::Name)>,
    pub counts: StepCounts,
    sources: Vec<Citation>,
    has_spoken: bool,
    /// The answer so far. It is kept only by a stream that stays open through pauses, to take a waiting text back.
    pub answer: Option<String>,
    shows_waiting_text: bool,
}

pub fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

pub fn resources(sources: &[Citation]) -> Value {
    let resource = |(position, it): (usize, &Citation)| {
        json!({
            "position": position,
            "dataset_id": it.base,
            "dataset_name": it.base,
            "document_id": it.document,
            "document_name": it.title,
            "segment_id": format!("{}#{position}", it.document),
            "score": it.score,
            "content": it.excerpt,
        })
    };
    (1..).zip(sources).map(resource).collect()
}

pub fn form(pending: &Pending) -> Value {
    let actions: Value = pending
        .actions
        .iter()
        .map(|id| json!({ "id": id, "title": pending.title_of(id), "button_style": "default" }))
        .collect();
    let field = |it: &leat_core::input::Input| {
        json!({
            "type": about::control(it),
            "output_variable_name": it.name,
            "required": it.required,
            "options": it.options,
            "default": { "type": "constant", "selector": [], "value": print::text(&it.default) },
        })
    };
    let defaults =
        pending.fields.iter().filter(|it| !it.default.is_null()).map(|it| (it.name.to_string(), it.default.to_json()));
    json!({
        "form_id": pending.token,
        "form_token": pending.token,
        "node_id": pending.node,
        "node_title": pending.node,
        "form_content": pending.prompt,
        "inputs": pending.fields.iter().map(field).collect::<Value>(),
        "resolved_default_values": Value::Object(defaults.collect()),
        "actions": actions,
        "user_actions": actions,
        "expiration_time": pending.expires_at_ms.map(seconds),
    })
}

impl EventWriter {
    pub fn new(app: &App, owner: Owner, conversation: Option<String>, inputs: leat_core::Value) -> EventWriter {
        let ((past, started, rounds), containers, sources) = Default::default();
        EventWriter {
            owner,
            mode: app.mode(),
            conversation,
            inputs,
            past,
            ended_at: None,
            started,
            rounds,
            containers,
            counts: StepCounts::default(),
            sources,
            has_spoken: false,
            answer: None,
            shows_waiting_text: false,
        }
    }

    fn has_graph(&self) -> bool {
        matches!(self.mode, AppMode::Workflow | AppMode::AdvancedChat)
    }

    fn event(&self, name: &str, fields: Value) -> Value {
        let id = &self.owner.run_id;
        let mut event = json!({ "event": name, "task_id": id });
        if self.mode != AppMode::Workflow {
            event = with(event, json!({ "message_id": id, "created_at": seconds(self.owner.started_at) }));
            if let Some(conversation) = &self.conversation {
                event["conversation_id"] = json!(conversation);
            }
        }
        with(event, fields)
    }

    fn of_workflow(&self, name: &str, data: Value) -> Value {
        self.event(name, json!({ "workflow_run_id": self.owner.run_id, "data": data }))
    }

    pub fn opening(&self) -> Option<Value> {
        let Owner { run_id, app, started_at, .. } = &self.owner;
        let data = json!({ "id": run_id, "workflow_id": app, "inputs": self.inputs.to_marked_json(), "created_at": seconds(*started_at) });
        self.has_graph().then(|| self.of_workflow("workflow_started", data))
    }

    /// Notes a step that has ended, for the totals.
    pub fn count(&mut self, step: &StepRecord) {
        self.counts.add(step);
        // An agent's own settings say whether its sources are shown.
        if step.type_name == "knowledge-retrieval" && !step.called && self.mode != AppMode::AgentChat {
            self.sources.extend(
                step.outputs.get("result").and_then(|it| it.as_array()).unwrap_or_default().iter().map(Citation::of),
            );
        }
    }

    pub fn write(&mut self, event: RunEvent) -> Vec<Value> {
        let goes_on = std::mem::take(&mut self.shows_waiting_text);
        let taken_back = goes_on.then(|| self.event("message_replace", json!({ "answer": self.answer })));
        taken_back.into_iter().chain(self.events_of(event)).collect()
    }

    fn more_text(&self, text: &str) -> Value {
        let name = if self.mode == AppMode::AgentChat { "agent_message" } else { "message" };
        self.event(name, json!({ "id": self.owner.run_id, "answer": text }))
    }

    fn events_of(&mut self, event: RunEvent) -> Vec<Value> {
        match event {
            RunEvent::Text(text) => {
                self.has_spoken = true;
                self.answer.iter_mut().for_each(|answer| answer.push_str(&text));
                vec![self.more_text(&text)]
            }
            RunEvent::Replace(text) => {
                self.answer.iter_mut().for_each(|answer| *answer = text.to_string());
                vec![self.event("message_replace", json!({ "answer": text }))]
            }
            RunEvent::OutputText(node, text) => {
                vec![self.of_workflow("text_chunk", json!({ "text": text, "from_variable_selector": [node, "text"] }))]
            }
            RunEvent::Step(position, step) => {
                self.count(&step);
                if self.has_graph() {
                    self.node(position, &step)
                } else {
                    Vec::from_iter(self.thought(position, &step))
                }
            }
            RunEvent::Ended(result) => {
                let waiting = result.waiting_text().filter(|_| self.mode != AppMode::Workflow);
                self.shows_waiting_text = waiting.is_some();
                let gap = if self.has_spoken { "\n\n" } else { "" };
                waiting
                    .map(|text| self.more_text(&format!("{gap}{text}")))
                    .into_iter()
                    .chain(self.ending(&result))
                    .collect()
            }
        }
    }

    fn thought(&self, position: usize, step: &StepRecord) -> Option<Value> {
        (step.type_name == "tool" && !step.is_open() && &*step.node != leat_core::agent::part::SKILL).then(|| {
            let observation = step.error.clone().unwrap_or_else(|| step.outputs.to_string());
            self.event(
                "agent_thought",
                json!({
                    "id": format!("{}-{position}", self.owner.run_id),
                    "position": position,
                    "thought": "",
                    "tool": step.node,
                    "tool_input": step.inputs.to_string(),
                    "observation": observation,
                    "message_files": [],
                }),
            )
        })
    }

    fn node(&mut self, position: usize, step: &StepRecord) -> Vec<Value> {
        let node_type =
            NODE_TYPES.iter().find(|(ours, _)| *ours == step.type_name).map_or(&*step.type_name, |(_, theirs)| theirs);
        let created_at = seconds(self.owner.started_at + step.started_ms as i64);
        // What staff are asked, and what they write, is not for the user.
        let is_for_staff = node_type == "human-input" && !step.by_user;
        let data = json!({
            "id": format!("{}-{position}", self.owner.run_id),
            "node_id": step.node,
            "node_type": node_type,
            "title": step.title(),
            "index": position + 1,
            "inputs": Some(&step.inputs).filter(|it| it.as_object().is_some() && !is_for_staff).map(leat_core::Value::to_marked_json),
            "created_at": created_at,
        });
        let mut events = Vec::new();
        if node_type == "human-input" && step.status == StepStatus::Succeeded {
            let action = step.outputs.get("action").and_then(|it| it.as_str());
            let name = if action == Some("timeout") { "human_input_form_timeout" } else { "human_input_form_filled" };
            events.push((
                name.to_owned(),
                json!({ "node_id": step.node, "node_title": step.title(), "action_id": action, "action_text": action }),
            ));
        }
        if !self.past.contains(&position) && !step.called && step.status != StepStatus::Skipped {
            let container = ["iteration", "loop"].into_iter().find(|kind| *kind == node_type);
            let is_new = self.started.insert(position);
            if is_new {
                events.insert(0, ("node_started".into(), data.clone()));
                events.extend(container.map(|kind| (format!("{kind}_started"), data.clone())));
                self.containers.extend(container.map(|kind| (position, (kind, step.node.clone()))));
            }
            if let Some((parent, round)) = step.parent.zip(step.round)
                && let Some((kind, node)) = self.containers.get(&parent)
                && self.rounds.insert((parent, round))
            {
                let next = json!({
                    "id": format!("{}-{parent}", self.owner.run_id),
                    "node_id": node,
                    "node_type": kind,
                    "index": round,
                    "created_at": created_at,
                });
                events.insert(0, (format!("{kind}_next"), next));
            }
            let reasoning = ["reasoning_content", "reasoning"].into_iter().find_map(|key| step.outputs.get(key));
            if let Some(reasoning) = reasoning.filter(|it| node_type == "llm" && !it.is_empty()) {
                let id = &self.owner.run_id;
                let chunk = json!({ "message_id": id, "node_id": step.node, "reasoning": reasoning, "is_final": true });
                events.push(("reasoning_chunk".into(), chunk));
            }
            let status = match step.status {
                StepStatus::Succeeded => "succeeded",
                StepStatus::Recovered => "exception",
                StepStatus::Cancelled => "stopped",
                StepStatus::Running => "retry",
                _ => "failed",
            };
            let ended = with(
                data,
                json!({
                    "status": status,
                    "outputs": if is_for_staff { json!({ "action": step.outputs.get("action") }) } else { step.outputs.to_marked_json() },
                    "error": step.error,
                    "elapsed_time": step.elapsed_ms / 1000.0,
                    "execution_metadata": step.usage.map(|usage| with(price(usage), json!({ "total_tokens": usage.total_tokens }))),
                }),
            );
            match (step.is_open(), is_new) {
                (true, true) => {}
                (true, false) => {
                    events.push(("node_retry".into(), with(ended, json!({ "retry_index": step.attempts - 1 }))))
                }
                (false, _) => events.extend(
                    container
                        .map(|kind| format!("{kind}_completed"))
                        .into_iter()
                        .chain(["node_finished".into()])
                        .map(|name| (name, ended.clone())),
                ),
            }
        }
        events.into_iter().map(|(name, data)| self.of_workflow(&name, data)).collect()
    }

    fn ending(&self, result: &RunResult) -> Vec<Value> {
        let run = self.run(result, self.ended_at.unwrap_or_else(leat_store::now));
        let is_workflow = self.mode == AppMode::Workflow;
        if result.status == Status::Paused {
            let forms = result.users_approvals().map(|pending| self.of_workflow("human_input_required", form(pending)));
            let paused = json!({
                "workflow_run_id": self.owner.run_id,
                "paused_nodes": result.pending.iter().map(|it| &it.node).collect::<Vec<_>>(),
            });
            return forms.chain([self.of_workflow("workflow_paused", with(run, paused))]).collect();
        }
        let escalation = result.extras.escalation.as_ref().map(|it| self.event("escalation", json!(it)));
        let end = (!is_workflow && result.error.is_none())
            .then(|| self.event("message_end", json!({ "id": self.owner.run_id, "metadata": self.metadata(result) })));
        let error = result
            .error
            .as_ref()
            .filter(|_| !is_workflow)
            .map(|error| self.event("error", json!(ApiError::of_run("completion_request_error", error))));
        [escalation, end, self.has_graph().then(|| self.of_workflow("workflow_finished", run)), error]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn run(&self, result: &RunResult, ended_at: i64) -> Value {
        let Owner { run_id, app, started_at, .. } = &self.owner;
        let status = match result.status {
            Status::Succeeded if self.counts.recovered > 0 => "partial-succeeded",
            Status::Invalid => "failed",
            Status::Interrupted => "running",
            other => other.name(),
        };
        let has_ended = !matches!(result.status, Status::Running | Status::Interrupted | Status::Paused);
        let outputs = result.answer.as_ref().map_or_else(
            || result.outputs.as_ref().map_or_else(|| json!({}), leat_core::Value::to_marked_json),
            |answer| json!({ "answer": answer }),
        );
        let run = json!({
            "id": run_id,
            "workflow_id": app,
            "status": status,
            "outputs": outputs,
            "error": result.error.as_ref().map(|it| &it.message),
            "elapsed_time": (ended_at - started_at) as f64 / 1000.0,
            "total_tokens": result.usage.total_tokens,
            "total_steps": self.counts.ended,
            "exceptions_count": self.counts.recovered,
            "created_at": seconds(*started_at),
            "finished_at": has_ended.then(|| seconds(ended_at)),
        });
        if result.pending.is_empty() {
            run
        } else {
            let forms: Value = result.users_approvals().map(form).collect();
            with(run, json!({ "reasons": forms, "waiting": result.waiting_text() }))
        }
    }

    /// The blocking reply of a chat or a completion.
    pub fn message(&self, result: &RunResult) -> Value {
        let fields = json!({
            "id": self.owner.run_id,
            "mode": self.mode.name(),
            "answer": result.answer.as_deref().or(result.waiting_text()).unwrap_or_default(),
            "metadata": self.metadata(result),
        });
        match result.status {
            Status::Paused => with(self.of_workflow("workflow_paused", self.run(result, leat_store::now())), fields),
            _ => self.event("message", fields),
        }
    }

    /// With what an agent adds to its answer, which Dify has no place for.
    fn metadata(&self, result: &RunResult) -> Value {
        let latency = (self.ended_at.unwrap_or_else(leat_store::now) - self.owner.started_at) as f64 / 1000.0;
        let usage = with(with(json!(result.usage), price(result.usage)), json!({ "latency": latency }));
        let sources = resources(result.extras.sources.as_ref().unwrap_or(&self.sources));
        with(
            json!({ "usage": usage, "retriever_resources": sources }),
            json!(Extras { sources: None, ..result.extras.clone() }),
        )
    }
}

/// Dify writes a price as decimal text.
fn price(usage: leat_core::effect::Usage) -> Value {
    json!({ "total_price": usage.cost.map(|cost| cost.to_string()), "currency": "USD" })
}
