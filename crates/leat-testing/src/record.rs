//! Turns a stored run into a test file that replays it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use leat_core::effect::FailureKind;
use leat_core::expr::Root;
use leat_core::machine::Start;
use leat_core::step::Step;
use leat_core::{Graph, Map, Name, Node, NodeId, Status, Value, map};
use leat_lang::tests_file::literally;
use leat_project::{Flow, Problem};
use leat_runtime::runs::{Recorded, RunDetails};
use leat_runtime::{Runs, StepRecord, StepStatus};

use crate::starter::try_out;

/// The file, and whether it passes. `flow_path` is given the flow's full path, and says what to call it.
pub async fn run_to_test(
    runs: &Runs,
    id: &str,
    flow_path: impl FnOnce(&Path) -> String,
) -> Result<(String, bool), Problem> {
    let run = runs.show(id).await?;
    let Recorded { runtime, flow, start, .. } = runs.recorded(run.result.run_id.as_deref().unwrap_or(id)).await?;
    if !matches!(run.result.status, Status::Succeeded | Status::Failed | Status::Paused) {
        let message = format!("the run is {}, so there is no result to expect", run.result.status);
        return Err(Problem::invalid(message).hint("resume it first"));
    }
    // A stored agent has no file until `leat agent get` makes one.
    let path =
        if flow.path.as_os_str().is_empty() { format!("{}.yaml", flow.graph.name) } else { flow_path(&flow.path) };
    let file = |strictness: Strictness| {
        leat_yaml::write(
            &map! { "flow" => path.as_str(), "cases" => vec![case(&flow, &run, &start, strictness)] }.into(),
        )
    };
    for text in STRICTEST_FIRST.map(file) {
        if try_out(&runtime, &text, &flow).await.0 {
            return Ok((text, true));
        }
    }
    Ok((file(STRICTEST_FIRST[0]), false))
}

#[derive(Clone, Copy)]
struct Strictness {
    mock_code: bool,
    pin_prompts: bool,
}

/// The strictest may not pass: code can read a clock or draw random numbers, and a prompt can differ from run to run.
const STRICTEST_FIRST: [Strictness; 4] = [
    Strictness { mock_code: false, pin_prompts: true },
    Strictness { mock_code: true, pin_prompts: true },
    Strictness { mock_code: false, pin_prompts: false },
    Strictness { mock_code: true, pin_prompts: false },
];

/// What a model step was sent each time that it ran, unless it reads the clock.
fn prompts(node: &Node, own: &[&StepRecord]) -> Option<Value> {
    let reads_clock = node.refs().iter().any(|it| it.root == Root::Sys && &*it.field == "timestamp");
    let sent = |step: &&StepRecord| {
        let messages = step.inputs.get("messages")?.as_array()?;
        // A mock's tool calls have other ids, so an agent's later rounds are pinned only by how they begin.
        let has_calls = messages.iter().any(|message| message.get("tool_calls").is_some());
        Some(Value::from(match has_calls {
            true => map! { "contains" => messages.first()?.get("text")?.clone() },
            false => map! { "messages" => messages.to_vec() },
        }))
    };
    own.iter().map(sent).collect::<Option<Value>>().filter(|_| !reads_clock)
}

fn case(flow: &Flow, run: &RunDetails, start: &Start, Strictness { mock_code, pin_prompts }: Strictness) -> Value {
    let graph = &*flow.graph;
    let result = &run.result;
    let steps = run.result.steps.as_deref().unwrap_or_default();
    let read: HashSet<_> =
        graph.nodes.iter().flat_map(|node| node.refs()).map(|it| (it.root, it.field.clone())).collect();
    let read = flow.agent.is_none().then_some(&read);
    let callers = graph
        .node_ids()
        .filter(|node| !graph[*node].implicit)
        .filter(|node| graph[*node].step.has_effect() && (mock_code || !matches!(graph[*node].step, Step::Code(_))));
    let mut by_node = HashMap::<&Name, Vec<&StepRecord>>::new();
    for step in steps.iter().filter(|step| !step.called && step.status != StepStatus::Skipped) {
        by_node.entry(&step.node).or_default().push(step);
    }
    let mock_of = |node: NodeId| mock(graph, node, by_node.get(&graph[node].id)?, steps, read);
    let mocks: Map = callers.filter_map(|node| Some((graph[node].id.clone(), mock_of(node)?))).collect();
    let ran = graph.nodes.iter().filter(|node| !node.implicit).map(|node| &node.id);
    let ran = ran.filter(|id| by_node.get(id).into_iter().flatten().any(|step| step.status != StepStatus::Cancelled));
    let outputs = result.outputs.as_ref().and_then(Value::as_object).into_iter().flatten();
    let outputs: Map = outputs.map(|(name, value)| (name.clone(), literally(value.clone()))).collect();
    let history = start.history.iter().map(|it| map! { "query" => it.query.clone(), "answer" => it.answer.clone() });
    let failed = result
        .error
        .as_ref()
        .and_then(|error| graph.nodes.iter().find(|node| Some(&*node.id) == error.node.as_deref()));
    let pinned = graph.nodes.iter().filter(|node| pin_prompts && mocks.contains_key(&node.id));
    let calls: Map =
        pinned.filter_map(|node| Some((node.id.clone(), prompts(node, by_node.get(&node.id)?)?))).collect();
    let expect = map! {
        "status" => result.status.name(),
        "answer" => result.answer.clone(),
        "outputs" => outputs,
        "error" => failed.map(|node| map! { "contains" => format!("step `{}` failed", node.title()) }),
        "ran" => ran.cloned().map(Value::from).collect::<Value>(),
        "calls" => calls,
    };
    let case = map! {
        "name" => format!("run {}", result.run_id.as_deref().unwrap_or_default()),
        "inputs" => start.inputs.clone(),
        "query" => run.query.clone(),
        "user" => start.sys.get("user").cloned(),
        "env" => Value::Object(start.env.clone()),
        "conversation" => start.conversation.clone(),
        "history" => history.map(Value::from).collect::<Value>(),
        "mocks" => mocks,
        "expect" => without_blanks(expect),
    };
    without_blanks(case)
}

fn without_blanks(mut map: Map) -> Value {
    map.retain(|_, value| value.as_str().is_some() || !value.is_empty());
    map.into()
}

/// The step's replies in the order of its rounds, with only the fields that are `read`, where that is known.
fn mock(
    graph: &Graph,
    id: NodeId,
    own: &[&StepRecord],
    steps: &[StepRecord],
    read: Option<&HashSet<(Root, Name)>>,
) -> Option<Value> {
    let node = &graph[id];
    let unanswered =
        |step: &StepRecord| step.outputs.is_null() && step.error.is_none() && matches!(node.step, Step::Approval(_));
    let mut own: Vec<_> = own.iter().copied().filter(|step| !unanswered(step)).collect();
    own.sort_by_cached_key(|step| {
        let rounds = std::iter::successors(Some(*step), |step| steps.get(step.parent?)).filter_map(|step| step.round);
        rounds.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>()
    });
    let replies = own.iter().flat_map(|step| match &step.error {
        Some(error) => {
            let attempts = if node.retry.up_to >= FailureKind::Fault { node.retry.max_retries as usize + 1 } else { 1 };
            vec![map! { "error" => error.as_str() }.into(); attempts]
        }
        None => {
            let wanted = |name: &Name| {
                matches!(&**name, "action" | "class_name")
                    || (&**name != "error" && read.is_none_or(|read| read.contains(&(Root::Step(id), name.clone()))))
            };
            let fields = step.outputs.as_object().into_iter().flatten().filter(|(name, _)| wanted(name));
            vec![Value::from(fields.map(|(name, value)| (name.clone(), value.clone())).collect::<Map>())]
        }
    });
    let replies: Vec<Value> = replies.collect();
    let first = replies.first()?.clone();
    Some(if replies.iter().all(|reply| *reply == first) { first } else { replies.into() })
}
