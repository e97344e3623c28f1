//! What a machine starts from: a request that has been checked, or another machine's effect.

use std::sync::Arc;

use leat_core::diagnostic::suggest;
use leat_core::effect::{Failure, Request, ToolRequest};
use leat_core::expr::Root;
use leat_core::graph::AppMode;
use leat_core::machine::{Effect, Start};
use leat_core::{Graph, Map, Value, input, map, print};
use leat_project::{Flow, Problem};

use crate::agents::not_an_agent;
use crate::effects::callee::Definition;
use crate::records::RunRequest;
use crate::runtime::Runtime;

/// Names are keys of an index, which PostgreSQL keeps short.
const NAME_BYTES: usize = 1000;

/// Refuses a request that the flow cannot take, so that a mistake costs nothing.
pub fn start(runtime: &Runtime, flow: &Flow, request: &RunRequest, run_id: &str) -> Result<Start, Problem> {
    runtime.services.secrets.learn(&flow.own_secrets);
    let mut request = request.clone();
    let mut start = Start { conversation: defaults(&flow.graph), ..runtime.project.blank_start(&flow.graph) };
    // A completion app's text is an input, usually of this name.
    if let Some(query) = request.query.as_deref().filter(|_| flow.graph.dify_mode == Some(AppMode::Completion)) {
        request.inputs.entry("query".into()).or_insert_with(|| query.into());
    }
    for (name, value) in &request.pinned {
        // If the input has been renamed, the caller would choose its value.
        if !flow.graph.inputs.iter().any(|input| input.name == *name) {
            let message = format!("the key pins the input `{name}`, which the app does not have");
            return Err(Problem::invalid(message).hint("make a new key for the app's inputs as they are now"));
        }
        request.inputs.insert(name.clone(), value.clone());
    }
    if request.dry {
        start.dry = true;
        stand_in_for_the_missing(flow, &mut request, &mut start);
    }
    start.inputs = input::bind(&flow.graph.inputs, &request.inputs, "input").map_err(|faults| {
        let slip = unknown_inputs(&flow.graph, &request.inputs).next();
        let hint = slip.unwrap_or_else(|| "give inputs with `-i name=value`, or as JSON with `--inputs`".into());
        Problem::invalid(runtime.masker().message(&faults)).hint(hint)
    })?;
    if flow.needs.query && request.query.is_none() {
        let reason = if flow.agent.is_some() { "the agent has no greeting" } else { "the flow reads `sys.query`" };
        return Err(Problem::invalid(format!("{reason}, and no query was given")).hint("pass `--query TEXT`"));
    }
    if [&request.user, &request.conversation].into_iter().flatten().any(|name| name.len() > NAME_BYTES) {
        let message = format!("the name of a user or a conversation may have {NAME_BYTES} bytes at most");
        return Err(Problem::invalid(message).hint("use a hash of it"));
    }
    let turn = request.history.len() as u64 + 1;
    start.history = request.history.split_off(request.history.len().saturating_sub(flow.needs.turns));
    start.sys = map! {
        "query" => request.query,
        "user" => request.user,
        "conversation_id" => request.conversation,
        "run_id" => run_id,
        "files" => request.files,
    };
    start.sys.extend(map! {
        "app" => flow.graph.name.clone(),
        "timestamp" => leat_store::now() / 1000,
        "turn" => turn,
        "trigger" => request.trigger,
    });
    Ok(start)
}

/// The flow that answers an effect, and its start. `sys` is the caller's, with a `run_id` that names this call.
pub(super) fn callee(
    runtime: &Runtime,
    caller: &Flow,
    definition: &Definition,
    effect: &Effect,
    sys: Map,
) -> Result<(Arc<Flow>, Start), Failure> {
    let flow = match &effect.request {
        Request::Agent(call) if let Some(agent) = &call.inline => Arc::new(caller.inline_agent(agent, effect.node)),
        _ => runtime.project.load_called(&definition.file, &definition.text)?,
    };
    let mut start = match &effect.request {
        Request::Tool(ToolRequest { name, inputs, .. }) => {
            let inputs = flow.as_tool().accept(inputs);
            let inputs =
                inputs.map_err(|fault| Failure::fatal(format!("the inputs do not suit tool `{name}`: {fault}")))?;
            let mut start = start(runtime, &flow, &request_of_tool(inputs), "")?;
            start.sys.extend(sys.get("files").map(|files| ("files".into(), files.clone())));
            start
        }
        Request::Agent(call) if flow.agent.is_some() => {
            let files = call.files.iter().cloned().map(Value::from).collect();
            let inputs = call.inputs.clone();
            let request = RunRequest { query: Some(call.query.to_string()), files, inputs, ..RunRequest::default() };
            Start { history: call.history.clone(), schema: call.schema.clone(), ..start(runtime, &flow, &request, "")? }
        }
        Request::Flow(call) => {
            let query = call.query.as_deref().map(String::from);
            let mut start =
                start(runtime, &flow, &RunRequest { query, inputs: call.inputs.clone(), ..RunRequest::default() }, "")?;
            start.sys.extend(sys.get("files").map(|files| ("files".into(), files.clone())));
            start
        }
        _ => return Err(not_an_agent(&definition.file).into()),
    };
    start.sys.extend(sys.into_iter().filter(|(name, _)| !matches!(&**name, "query" | "files")));
    Ok((flow, start))
}

/// A flow that is used as a tool takes its query as an input.
pub(crate) fn request_of_tool(inputs: Map) -> RunRequest {
    RunRequest {
        query: inputs.get("query").map(|query| print::text(query).to_string()),
        inputs,
        ..RunRequest::default()
    }
}

/// A warning for each given input that the flow does not declare.
pub(crate) fn unknown_inputs(graph: &Graph, given: &Map) -> impl Iterator<Item = String> {
    let declared = || graph.inputs.iter().map(|input| &*input.name);
    let unknown = given.keys().filter(move |name| !declared().any(|it| it == &***name));
    unknown.map(move |name| format!("the flow has no input `{name}`; {}", suggest(name, declared(), "its inputs")))
}

fn stand_in_for_the_missing(flow: &Flow, request: &mut RunRequest, start: &mut Start) {
    // A real run may have more than these hold now, so what fails on one is excused.
    start
        .placeholders
        .extend(flow.graph.conversation.iter().map(|variable| (Root::Conversation, variable.name.clone())));
    start.placeholders.extend(["files", "user", "conversation_id"].map(|name| (Root::Sys, name.into())));
    for input in flow.graph.inputs.iter().filter(|input| input.default.is_empty()) {
        if request.inputs.get(&input.name).is_none_or(Value::is_null) {
            if input.must_be_given() {
                request.inputs.insert(input.name.clone(), input.placeholder());
            }
            start.placeholders.insert((Root::Inputs, input.name.clone()));
        }
    }
    if request.query.is_none() {
        request.query = Some("<sys.query>".into());
        start.placeholders.insert((Root::Sys, "query".into()));
    }
    stand_in_for_settings(flow, start);
}

/// The conversation's variables before its first turn.
pub(crate) fn defaults(graph: &Graph) -> Map {
    graph.conversation.iter().map(|variable| (variable.name.clone(), variable.default.clone())).collect()
}

/// Gives each setting and secret that the flow reads and that is not set a placeholder.
pub fn stand_in_for_settings(flow: &Flow, start: &mut Start) {
    for (root, name) in &flow.needs.values {
        let (values, namespace) =
            if *root == Root::Env { (&mut start.env, "env") } else { (&mut start.secrets, "secrets") };
        if !values.contains_key(name) {
            Arc::make_mut(values).insert(name.clone(), format!("<{namespace}.{name}>").into());
            start.placeholders.insert((*root, name.clone()));
        }
    }
}
