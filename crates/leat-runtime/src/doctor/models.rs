//! One tiny call to each model that a project names.

use std::collections::BTreeSet;
use std::time::Instant;

use futures_util::future::join_all;
use leat_core::effect::{Failure, Message, ModelName, ModelRequest, Role};
use leat_core::step::Step;
use leat_core::{Graph, map};
use leat_model::Purpose;

use super::Finding;
use crate::runtime::Runtime;

/// The least that every provider takes.
const MAX_TOKENS: u64 = 16;

/// Tries the default model, the targets of `[remap]`, the models of flows and agents, and those of bases.
pub async fn try_models(runtime: &Runtime) -> Vec<Finding> {
    let mut findings = join_all(chat_models(runtime).into_iter().map(|model| try_chat(runtime, model))).await;
    let embedders: BTreeSet<_> =
        runtime.project.settings.knowledge.values().filter_map(|base| base.model.as_deref()).collect();
    for model in embedders {
        let vectors = runtime.services.models.embed(model, vec!["Hello".into()], Purpose::Query).await;
        findings.push(Finding::new(model, vectors.map(|vectors| format!("embeds in {} dimensions", vectors[0].len()))));
    }
    findings
}

/// Those that lead to different models, with the name of the model that each leads to.
fn chat_models(runtime: &Runtime) -> Vec<(String, Option<ModelName>)> {
    let routes = &runtime.services.models.routes;
    let mut named = Vec::from_iter(routes.forced.is_some().then_some(None));
    named.extend(routes.default.iter().chain(routes.remap.values().filter(|to| &*to.model != "*")).cloned().map(Some));
    for source in runtime.project.yaml_files() {
        let read = runtime.project.read_alone(source);
        named.extend(read.graph.iter().flat_map(models_of).map(Some));
        named.extend(read.agent.and_then(|(agent, _)| agent.settings.model()).map(Some));
    }
    let mut models: Vec<_> = named.into_iter().map(|name| (model_name(runtime, name.as_ref()), name)).collect();
    models.sort_by(|a, b| a.0.cmp(&b.0));
    models.dedup_by(|a, b| a.0 == b.0);
    models
}

fn model_name(runtime: &Runtime, named: Option<&ModelName>) -> String {
    runtime.services.models.routes.choose(named).map(|name| name.to_string()).unwrap_or_default()
}

async fn try_chat(runtime: &Runtime, (name, model): (String, Option<ModelName>)) -> Finding {
    let request = ModelRequest {
        model,
        messages: vec![Message::new(Role::User, "Say OK.")],
        params: map! { "max_tokens" => MAX_TOKENS },
        ..ModelRequest::default()
    };
    let began = Instant::now();
    let reply = runtime.services.models.chat(&request, &|_| Err(Failure::wrong_outcome()), |_| {}).await;
    Finding::new(&name, reply.map(|_| format!("answered in {:.1} s", began.elapsed().as_secs_f64())))
}

fn models_of(graph: &Graph) -> impl Iterator<Item = ModelName> {
    graph.nodes.iter().flat_map(|node| match &node.step {
        Step::Llm(llm) => llm.model.iter().chain(&llm.fallbacks).cloned().collect(),
        Step::Agent(call) => Vec::from_iter(call.inline.as_ref().and_then(|inline| inline.agent.settings.model())),
        _ => Vec::new(),
    })
}
