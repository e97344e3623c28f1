//! The bases and providers that a file names.

use leat_core::agent::Agent;
use leat_core::diagnostic::suggest;
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Graph};

use super::stored_bases;
use crate::runtime::Runtime;

/// A base may yet be made, where the file runs, so that is only a warning.
pub async fn check_bases(runtime: &Runtime, agent: Option<&Agent>, graph: &Graph, found: &mut Vec<Diagnostic>) {
    if runtime.services.stores.is_out_of_reach {
        return;
    }
    let declared = &runtime.project.settings.knowledge;
    let mut stored = None;
    for node in &graph.nodes {
        let Step::Retrieve(search) = &node.step else { continue };
        let bases = agent.map_or_else(|| search.named_bases(), |agent| agent.settings.base_names());
        for base in bases.iter().filter(|base| !declared.contains_key(&***base)) {
            if stored.is_none() {
                stored = Some(stored_bases(runtime).await);
            }
            let known = || stored.iter().flatten().chain(declared.keys()).map(String::as_str);
            if !known().any(|it| *it == **base) {
                let hint = suggest(base, known(), &format!("make it with `leat kb add {base} PATH`; the bases here"));
                let message = format!("there is no knowledge base `{base}`");
                found.push(Diagnostic::warning(Code::Unbound, node.span, message).hint(hint));
            }
        }
    }
}

/// A provider that stands under a key of its own may be meant for Dify, so that is only a warning.
pub fn check_providers(runtime: &Runtime, graph: &Graph, found: &mut Vec<Diagnostic>) {
    for node in &graph.nodes {
        let Step::Llm(llm) = &node.step else { continue };
        for (index, model) in llm.model.iter().chain(&llm.fallbacks).enumerate() {
            let Some(failure) = runtime.services.models.routes.lacks_provider(model) else { continue };
            let diagnostic = match llm.model_spans.get(index) {
                Some(span) => Diagnostic::error(Code::Unbound, *span, failure.message),
                None => Diagnostic::warning(Code::Unbound, node.span, failure.message),
            };
            let is_new = !found.iter().any(|it| it.message == diagnostic.message);
            found.extend(is_new.then_some(Diagnostic { hint: failure.hint, ..diagnostic }));
        }
    }
}
