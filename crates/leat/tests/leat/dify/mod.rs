//! Dify's app files. The apps are written here in short, and filled out to the shape that Dify exports.

mod bindings;
mod dry;
mod features;
mod import;
mod leniency;
mod nodes;
mod packages;
mod params;
mod pitfalls;

use serde_json::{Value, json};

use crate::support::Folder;

/// `nodes` maps each id to its data; `in` names a node's container. `edges` is like `start>a a:true>b`.
fn app(mode: &str, nodes: Value, edges: &str) -> Value {
    let node = |(id, data): (&String, &Value)| {
        let mut data = data.clone();
        data["title"] = id.to_uppercase().into();
        json!({"id": id, "parentId": data["in"], "data": data})
    };
    let edge = |edge: &str| {
        let (from, target) = edge.split_once('>').unwrap();
        let (source, handle) = from.split_once(':').unwrap_or((from, "source"));
        json!({"source": source, "sourceHandle": handle, "target": target})
    };
    let nodes = Vec::from_iter(nodes.as_object().unwrap().iter().map(node));
    let edges = Vec::from_iter(edges.split(' ').map(edge));
    let api = json!([{"name": "API", "value_type": "string", "value": ""}]);
    json!({"app": {"mode": mode, "name": "test"}, "workflow": {"environment_variables": api, "graph": {"nodes": nodes, "edges": edges}}})
}

fn one_node(inputs: &str, node: Value, outputs: &str) -> Value {
    app("workflow", json!({"start": start(inputs), "n": node, "end": end(outputs)}), "start>n n>end")
}

fn saved(app: &Value) -> Folder {
    Folder::new().file("flow.yaml", leat_yaml::write(&app.clone().into()))
}

/// With these inputs, as `name:type`.
fn start(inputs: &str) -> Value {
    let input = |(name, kind)| json!({"variable": name, "type": kind, "required": true});
    json!({"type": "start", "variables": Vec::from_iter(inputs.split(' ').filter_map(|it| it.split_once(':')).map(input))})
}

fn selector(path: &str) -> Value {
    path.split('.').collect()
}

/// Each under the last part of its path.
fn variables(paths: &str) -> Value {
    paths
        .split(' ')
        .map(|path| json!({"variable": path.rsplit('.').next(), "value_selector": selector(path)}))
        .collect()
}

fn end(paths: &str) -> Value {
    json!({"type": "end", "outputs": variables(paths)})
}

fn answer(text: &str) -> Value {
    json!({"type": "answer", "answer": text})
}

fn model() -> Value {
    json!({"provider": "langgenius/openai/openai", "name": "m", "mode": "chat", "completion_params": {"temperature": 0.5}})
}

fn llm(prompt: &str) -> Value {
    json!({"type": "llm", "model": model(), "prompt_template": [{"role": "user", "text": prompt}]})
}

fn get(path: &str) -> Value {
    json!({"type": "http-request", "method": "get", "url": format!("{{{{#env.API#}}}}{path}")})
}

fn python(code: &str, inputs: &str, outputs: Value) -> Value {
    json!({"type": "code", "code_language": "python3", "code": code, "variables": variables(inputs), "outputs": outputs})
}

fn with(mut node: Value, more: Value) -> Value {
    node.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    node
}
