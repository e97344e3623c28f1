//! The agents that a file names, which may be in the store.

use std::path::Path;

use leat_core::diagnostic::suggest;
use leat_core::step::{AgentCall, Step};
use leat_core::{Code, Diagnostic, Graph};
use leat_project::{Project, Reading};

use crate::agents::{Agents, not_an_agent};
use crate::runtime::Runtime;

/// An agent that is named may yet be stored, where the flow runs, so that is only a warning.
pub async fn check_steps(runtime: &Runtime, graph: &Graph, file: &Path, found: &mut Vec<Diagnostic>) {
    for node in &graph.nodes {
        let Step::Agent(call) = &node.step else { continue };
        if call.inline.is_some() {
            continue;
        }
        let named = &call.agent;
        let span = call.agent_span;
        let problem = match Agents::of(runtime).find(named, &file.with_file_name("")).await {
            Ok((source, _)) => match runtime.project.read_alone(&source) {
                Reading { agent: Some(_), graph: Some(agent), .. } => {
                    found.extend(check_inputs(call, &agent));
                    continue;
                }
                _ => not_an_agent(&source.name),
            },
            Err(_) if runtime.services.stores.is_out_of_reach && !Project::names_a_file(named) => continue,
            Err(problem) if !named.is_empty() => problem,
            _ => continue,
        };
        let diagnostic = if Project::names_a_file(named) { Diagnostic::error } else { Diagnostic::warning };
        found.push(Diagnostic {
            hint: problem.error.hint,
            ..diagnostic(Code::UnknownAgent, span, problem.error.message)
        });
    }
}

fn check_inputs(call: &AgentCall, agent: &Graph) -> Vec<Diagnostic> {
    let read = || agent.inputs.iter().map(|input| &*input.name);
    let given = || call.inputs.iter().map(|(name, _)| &**name);
    let warn = |message, hint| Diagnostic::warning(Code::UnknownKey, call.agent_span, message).hint(hint);
    let unread = given().filter(|name| !read().any(|it| it == *name));
    let unread =
        unread.map(|name| warn(format!("the agent reads no input `{name}`"), suggest(name, read(), "its inputs")));
    let missing = read().filter(|name| !given().any(|it| it == *name));
    let missing =
        missing.map(|name| warn(format!("the agent reads `inputs.{name}`"), "add it under `inputs`".to_owned()));
    unread.chain(missing).take(1).collect()
}
