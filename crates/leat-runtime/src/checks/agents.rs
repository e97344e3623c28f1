//! The agents and bases that a file names, which may be in the store.

use std::path::Path;

use leat_core::agent::Agent;
use leat_core::diagnostic::suggest;
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Graph};
use leat_project::Project;

use super::stored_bases;
use crate::agents::{Agents, not_an_agent};
use crate::runtime::Runtime;

/// A base may yet be made, where the agent runs, so that is only a warning.
pub async fn check_bases(runtime: &Runtime, agent: &Agent, graph: &Graph, found: &mut Vec<Diagnostic>) {
    let Some(search) = graph.nodes.iter().find(|node| matches!(node.step, Step::Retrieve(_))) else { return };
    let known: Vec<_> =
        stored_bases(runtime).await.into_iter().chain(runtime.project.settings.knowledge.keys().cloned()).collect();
    for base in agent.settings.knowledge_bases.iter().filter(|base| !known.iter().any(|it| **it == ***base)) {
        let hint = suggest(
            base,
            known.iter().map(String::as_str),
            &format!("make it with `leat kb add {base} PATH`; the bases here"),
        );
        found.push(
            Diagnostic::warning(Code::Unbound, search.span, format!("there is no knowledge base `{base}`")).hint(hint),
        );
    }
}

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
            Ok((source, _)) if runtime.project.read_alone(&source).agent.is_none() => not_an_agent(&source.name),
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
