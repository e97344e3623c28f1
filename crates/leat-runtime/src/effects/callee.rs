//! Effects that another machine answers: a flow that is used as a tool or as a step, and an agent step.

use std::path::Path;
use std::sync::Arc;

use leat_core::effect::{AgentRequest, Extras, Failure, Request};
use leat_core::graph::Kind;
use leat_core::machine::Finished;
use leat_core::step::Step;
use leat_core::{Map, Source, Value, map};
use leat_project::{Flow, Project, Texts};
use serde::{Deserialize, Serialize};

use crate::agents::Agents;
use crate::runtime::Runtime;

/// What is called, as it was at the time. It goes into the journal, so that a resumed run calls the same.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub file: String,
    pub text: Arc<str>,
    /// The skills that it names, and the files that it includes.
    #[serde(skip_serializing_if = "Texts::is_empty")]
    pub skills: Texts,
}

impl Definition {
    fn of(project: &Project, source: &Source, path: &Path) -> Definition {
        let file = project.name_of(source, path);
        let skills = project.load_called(&file, &source.text).map(|flow| project.texts_read_by(&flow));
        Definition { file, text: source.text.clone(), skills: skills.unwrap_or_default() }
    }
}

/// `None` for a request that starts no machine.
pub async fn define(runtime: &Runtime, caller: &Flow, request: &Request) -> Option<Result<Definition, Failure>> {
    let project = &runtime.project;
    Some(match request {
        Request::Tool(tool) if runtime.workspace.is_none() => {
            let flow = project.published_flow(&tool.name)?;
            Ok(Definition::of(project, &flow.source, &flow.path))
        }
        Request::Flow(call) => {
            project.called_flow(&caller.source, &call.flow).map(|source| Definition::of(project, &source, &source.path))
        }
        Request::Agent(AgentRequest { inline: Some(_), .. }) => Ok(Definition::default()),
        Request::Agent(call) => match Agents::of(runtime).find(&call.agent, &caller.path.with_file_name("")).await {
            Ok((source, path)) => Ok(Definition::of(project, &source, &path)),
            Err(problem) => Err(problem.into()),
        },
        _ => return None,
    })
}

/// The fields of the step that called it.
pub(crate) fn fields_of(flow: &Flow, caller: &Step, finished: Finished) -> Map {
    match flow.graph.kind {
        _ if flow.agent.is_some() => {
            let Extras { sources, form, refusal, .. } = finished.extras;
            let asked = form.map(|form| format!("{}{form}", if finished.answer.is_empty() { "" } else { "\n\n" }));
            let text = finished.answer + &asked.unwrap_or_default();
            let fields = map! {
                "text" => text,
                "sources" => Value::of(&sources.unwrap_or_default()),
                "refusal" => Value::of(&refusal),
            };
            fields.into_iter().chain(finished.outputs).collect()
        }
        Kind::Chatflow if matches!(caller, Step::Flow(_)) => map! { "text" => finished.answer },
        Kind::Chatflow => map! { "answer" => finished.answer },
        Kind::Workflow => finished.outputs,
    }
}
