//! What can be found wrong with a file beyond what its project says: by parsing its code, and by asking the store.

mod agents;
mod code;
mod named;
mod unbound;

use std::path::Path;
use std::sync::Arc;

use leat_core::diagnostic::Severity;
use leat_core::effect::Failure;
use leat_core::expr::Root;
use leat_core::machine::Start;
use leat_core::recovery::OnError;
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Node, Source, Span};
use leat_project::files::is_test_file;
use leat_project::{Checked, FileKind, Flow, Problem, ProblemKind, Reading};

use crate::runtime::Runtime;
use crate::spending::require_price;

/// Everything that can be found without running the file.
pub async fn check(runtime: &Runtime, path: &Path) -> Checked {
    match runtime.project.source(path) {
        Ok(source) if is_test_file(path) => {
            let fine = Checked { source: Arc::new(source), diagnostics: Vec::new() };
            runtime.project.load_tests(path).err().unwrap_or(fine)
        }
        Ok(source) if FileKind::of(path, &source) == FileKind::Eval => {
            let fine = Checked { source: Arc::new(source), diagnostics: Vec::new() };
            runtime.project.load_eval(path).err().unwrap_or(fine)
        }
        Ok(source) => check_source(runtime, source, path).await,
        Err(unreadable) => unreadable,
    }
}

/// Checks a text as if it were the file at `path`.
pub async fn check_source(runtime: &Runtime, source: Source, path: &Path) -> Checked {
    let source = if source.path.as_os_str().is_empty() { source.at(runtime.project.root.join(path)) } else { source };
    let Reading { graph, agent, mut diagnostics } = runtime.project.read(&source);
    if let Some(graph) = graph {
        code::check(&runtime.services.sandbox, &graph, &source, &mut diagnostics).await;
        agents::check_steps(runtime, &graph, path, &mut diagnostics).await;
        if graph.dify_mode.is_none() {
            let agent = agent.map(|(agent, _)| agent);
            named::check_bases(runtime, agent.as_ref(), &graph, &mut diagnostics).await;
            named::check_providers(runtime, &graph, &mut diagnostics);
        }
        diagnostics.extend(unbound::check(runtime, &graph).await);
    }
    Checked { source: Arc::new(source), diagnostics }
}

/// Refuses a flow that names something unbound, or is sure to fail for want of a secret, a setting or a key.
pub async fn preflight(runtime: &Runtime, flow: &Flow) -> Result<(), Problem> {
    let unbound = flow.warnings.iter().filter(|it| it.code == Code::Unbound).cloned();
    let unbound = unbound.chain(unbound::check(runtime, &flow.graph).await);
    let diagnostics: Vec<_> = unbound.map(|it| Diagnostic { severity: Severity::Error, ..it }).collect();
    if !diagnostics.is_empty() {
        return Err(Checked { source: flow.source.clone(), diagnostics }.into());
    }
    if runtime.cap.is_some() {
        require_prices(runtime, flow)?;
    }
    let start = runtime.project.blank_start(&flow.graph);
    for node in flow.graph.unavoidable().filter(|node| matches!(node.on_error, OnError::Fail)) {
        if let Some((span, failure)) = missing_setting(runtime, node, &start) {
            return Err(Problem { kind: ProblemKind::Invalid, error: Box::new(flow.error_at(node, span, failure)) });
        }
    }
    Ok(())
}

/// For a flow whose cost is to be capped.
pub fn require_prices(runtime: &Runtime, flow: &Flow) -> Result<(), Problem> {
    let routes = &runtime.services.models.routes;
    flow.models().iter().try_for_each(|model| require_price(routes, model.as_ref())).map_err(Problem::invalid_from)
}

fn missing_setting(runtime: &Runtime, node: &Node, start: &Start) -> Option<(Span, Failure)> {
    for reference in node.refs() {
        match reference.root {
            Root::Secrets if !start.secrets.contains_key(&reference.field) => {}
            Root::Env if !start.env.contains_key(&reference.field) => {}
            _ => continue,
        }
        return Some((reference.span, reference.unset()));
    }
    let routes = &runtime.services.models.routes;
    let model = match &node.step {
        Step::Llm(llm) if llm.fallbacks.iter().any(|model| routes.resolve(Some(model)).is_ok()) => return None,
        Step::Llm(llm) => llm.model.clone(),
        Step::Agent(call) => call.inline.as_ref()?.agent.settings.model(),
        _ => return None,
    };
    routes.resolve(model.as_ref()).err().map(|failure| (node.span, failure))
}

pub async fn stored_bases(runtime: &Runtime) -> Vec<String> {
    let Some(Ok(knowledge)) = runtime.services.stores.has_data().then(|| runtime.knowledge()) else {
        return Vec::new();
    };
    knowledge.list().await.unwrap_or_default().into_iter().map(|base| base.name).collect()
}
