//! A first test for a flow that has none: one way through it, with a stand-in for every reply.

use std::collections::BTreeSet;
use std::sync::Arc;

use leat_core::agent::part;
use leat_core::expr::Root;
use leat_core::step::Step;
use leat_core::{Graph, Map, Name, Node, NodeId, Source, Value, map};
use leat_project::Flow;
use leat_runtime::Runtime;

/// The file, and whether it passes. `path` is what it calls the flow.
pub async fn starter_test(runtime: &Runtime, flow: &Arc<Flow>, path: &str) -> (String, bool) {
    let graph = &*flow.graph;
    let is_mocked = |node: &Node| match flow.agent {
        Some(_) => [part::MODEL, part::SUGGEST].contains(&&*node.id),
        None => node.step.has_effect(),
    };
    let file = |reached: Option<&BTreeSet<Name>>| {
        let ran = || {
            graph.node_ids().filter(|id| !graph[*id].implicit && reached.is_none_or(|it| it.contains(&graph[*id].id)))
        };
        let mocks: Map =
            ran().filter(|id| is_mocked(&graph[*id])).map(|id| (graph[id].id.clone(), mock(graph, id))).collect();
        // A file has to be given by its path.
        let given = graph.inputs.iter().filter(|input| input.must_be_given());
        let inputs =
            given.map(|it| (it.name.clone(), if it.ty.holds_files() { path.into() } else { it.placeholder() }));
        let mut case = map! {
            "name" => "it runs from start to end",
            "query" => (flow.needs.query || flow.agent.is_some()).then_some("Hello"),
            "inputs" => inputs.collect::<Map>(),
            "mocks" => mocks,
            "expect" => map! { "ran" => ran().map(|id| Value::from(graph[id].id.clone())).collect::<Value>() },
        };
        case.retain(|_, value| !value.is_empty());
        let about =
            "Each text in <angle brackets> is a stand-in. Write real ones, and expect the answer or the outputs.";
        leat_yaml::pretty::write(
            &map! { leat_yaml::pretty::COMMENT => about, "flow" => path, "cases" => vec![case.into()] },
        )
    };
    // The first try shows which steps are reached.
    let (_, reached) = try_out(runtime, &file(None), flow).await;
    let text = file(Some(&reached));
    let (passes, _) = try_out(runtime, &text, flow).await;
    (text, passes)
}

/// Whether the file's case passes, and the steps that it reaches.
pub(crate) async fn try_out(runtime: &Runtime, text: &str, flow: &Arc<Flow>) -> (bool, BTreeSet<Name>) {
    let mut outcome = (false, BTreeSet::new());
    let name = flow.path.with_extension("test.yaml").display().to_string();
    if let Ok(file) = runtime.project.read_tests(Source::new(name, text), |_| Ok(flow.clone())) {
        crate::run_tests(runtime, &file, false, |case| outcome = (case.passed(), case.reached)).await;
    }
    outcome
}

/// The fields that the flow reads.
fn mock(graph: &Graph, id: NodeId) -> Value {
    let node = &graph[id];
    let known = node.placeholders();
    let read = graph.node_ids().filter(|reader| *reader != id).flat_map(|reader| graph[reader].refs());
    let read = read.filter(|it| it.root == Root::Step(id) && &*it.field != "error").map(|it| it.field.clone());
    let needed = match &node.step {
        _ if !node.routes.is_empty() => "class_name",
        Step::Approval(_) => "action",
        step if step.schema().is_some() => "data",
        _ if known.contains_key("text") => "text",
        _ => known.keys().next().map_or("text", |first| first),
    };
    let value = |name: &Name| match node.step.schema() {
        Some(schema) if &**name == "data" => sample(&schema.json, &format!("{}.data", node.id)),
        _ => known.get(name).cloned().unwrap_or_else(|| format!("<{}.{name}>", node.id).into()),
    };
    let names = std::iter::once(needed.into()).chain(read);
    names.map(|name| (name.clone(), value(&name))).collect::<Map>().into()
}

/// A value that fits a plain schema.
fn sample(schema: &Value, name: &str) -> Value {
    if let Some([first, ..]) = schema.get("enum").and_then(Value::as_array) {
        return first.clone();
    }
    match (schema.get("properties").and_then(Value::as_object), schema.get("items")) {
        (Some(all), _) => {
            all.iter().map(|(key, it)| (key.clone(), sample(it, &format!("{name}.{key}")))).collect::<Map>().into()
        }
        (_, Some(item)) => vec![sample(item, &format!("{name}[0]"))].into(),
        _ => leat_core::Type::of_schema(schema).placeholder(name),
    }
}
