//! What a Dify app names that is not set up here.

use leat_core::effect::{Failure, ModelName};
use leat_core::step::Step;
use leat_core::tool::{Catalog, Lookup};
use leat_core::{Code, Diagnostic, Graph, Name, Value};
use leat_settings::Plugin;

use super::stored_bases;
use crate::runtime::Runtime;

/// A warning for each dataset, provider and bound tool that is not here. The reader has warned of the plugins.
pub async fn check(runtime: &Runtime, graph: &Graph) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut seen = Vec::new();
    let mut stored = None;
    for node in graph.nodes.iter().filter(|_| graph.dify_mode.is_some()) {
        let inline =
            if let Step::Agent(call) = &node.step { call.inline.as_ref().map(|it| &it.agent.settings) } else { None };
        let (model, bases, tools): (Option<Option<ModelName>>, Vec<Name>, &[Name]) = match (&node.step, inline) {
            (Step::Llm(llm), _) => (Some(llm.model.clone()), Vec::new(), &[]),
            (Step::Retrieve(search), _) => (None, search.named_bases(), &[]),
            (Step::Tool(tool), _) => (None, Vec::new(), std::slice::from_ref(&tool.name)),
            (_, Some(agent)) => (Some(agent.model()), agent.base_names(), &agent.tools),
            _ => continue,
        };
        let mut lacks =
            Vec::from_iter(model.and_then(|model| runtime.services.models.routes.locate(model.as_ref()).err()));
        let bases = bases.iter().filter(|_| !runtime.services.stores.is_out_of_reach);
        for base in bases.filter(|base| !runtime.project.settings.knowledge.contains_key(&***base)) {
            if stored.is_none() {
                stored = Some(stored_bases(runtime).await);
            }
            let id = Value::from(base.clone());
            let message = format!("dataset `{base}` is not bound");
            let hint = format!("add to leat.toml:\n[datasets]\n{id} = \"docs\"\n[knowledge.docs]\npaths = [\"docs\"]");
            lacks.extend(
                (!stored.iter().flatten().any(|it| **it == **base)).then(|| Failure::fatal(message).hint(hint)),
            );
        }
        for tool in tools.iter().filter(|tool| {
            runtime
                .project
                .settings
                .plugins
                .values()
                .any(|it| matches!(it, Plugin::Tool { tool: to, .. } if **to == ***tool))
        }) {
            if let Lookup::Unknown { message, hint } = runtime.project.tool(tool) {
                lacks.push(Failure::fatal(message).hint(hint));
            }
        }
        for Failure { message, hint, .. } in lacks {
            if !seen.contains(&message) {
                seen.push(message.clone());
                found.push(Diagnostic { hint, ..Diagnostic::warning(Code::Unbound, node.span, message) });
            }
        }
    }
    found
}
