//! Model calls, against a mock of each provider and against a real Ollama.

mod clouds;
mod doctor;
mod endings;
mod history;
mod mock;
mod ollama;
mod parameters;
mod providers;
mod retries;
mod steps;
mod tools;

use serde_json::{Value, json};

use crate::support::Folder;

const STARS: &str = "schema: {type: object, properties: {stars: {type: integer, minimum: 1}}, required: [stars]}";

/// A flow of one `llm` step with these keys, which is tried twice without a pause. It gives the step's fields.
fn step(keys: &str) -> Folder {
    let mut fields = vec!["text", "reasoning", "model", "finish_reason", "usage"];
    fields.extend(keys.contains("schema: ").then_some("data"));
    let outputs: Value = fields.iter().map(|name| (*name, format!("{{{{ ask.{name} }}}}"))).collect();
    Folder::with_flow(&format!(
        "steps: [{{id: ask, type: llm, retry: {{interval: 0, max_retries: 1}}, {keys}}}]\noutputs: {outputs}"
    ))
}

fn hello() -> Folder {
    step("prompt: Hi")
}

fn with_params(params: &Value) -> Folder {
    step(&format!("prompt: Hi, completion_params: {params}"))
}

/// An agent in `flow.yaml`.
fn agent(settings: &str) -> Folder {
    Folder::new().file("flow.yaml", format!("kind: agent\nname: desk\n{settings}"))
}

fn sum() -> Value {
    json!({"call": ["calculator", {"expression": "6*7"}]})
}

/// The result of a turn that must succeed.
#[track_caller]
fn say(folder: &Folder, query: &str) -> Value {
    folder.leat(&["run", "flow.yaml", "--json", "--conversation", "c", "--query", query]).exits(0).json()
}

/// The warnings of a run that must succeed, a line for each.
#[track_caller]
fn warnings(result: &Value) -> String {
    assert_eq!(result["status"], "succeeded", "{result}");
    let warnings = result["warnings"].as_array().into_iter().flatten();
    warnings.map(|warning| warning.as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

/// A reply of the mock that is a stream of just these events.
fn stream_of(events: &[Value]) -> Value {
    json!({"status": 200, "body": events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>()})
}

fn error(status: u16, message: &str) -> Value {
    json!({"status": status, "body": {"error": {"message": message}}})
}
