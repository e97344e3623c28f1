//! Effects that start another machine: a flow that is used as a tool, and an agent step.

use std::path::Path;
use std::sync::Arc;

use leat_core::effect::{AgentRequest, Extras, Failure, Request, ToolRequest};
use leat_core::graph::Kind;
use leat_core::machine::{Effect, Finished, Start};
use leat_core::{Map, Source, Value, map};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{Flow, Problem, Project, RunRequest, Silent};

/// What is called, as it was at the time. It goes into the journal, so that a resumed run calls the same.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub file: String,
    pub text: Arc<str>,
}

impl Project {
    /// `None` for a request that starts no machine.
    pub(crate) async fn define(&self, caller: &Flow, request: &Request) -> Option<Result<Definition, Failure>> {
        let found = match request {
            Request::Tool(tool) => {
                let flow = self.published_flow(&tool.name)?;
                Ok((Source::new(&flow.source.name, flow.source.text.clone()), flow.path.clone()))
            }
            Request::Agent(AgentRequest { inline: Some(_), .. }) => return Some(Ok(Definition::default())),
            Request::Agent(call) => self.find_agent(&call.agent, &caller.path.with_file_name("")).await,
            _ => return None,
        };
        let name = |source: &Source, path: &Path| {
            path.strip_prefix(&self.root).map_or(source.name.clone(), |it| it.display().to_string())
        };
        Some(
            found
                .map(|(source, path)| Definition { file: name(&source, &path), text: source.text })
                .map_err(Failure::from),
        )
    }

    /// The flow to run and its start. `sys` is the caller's, with a `run_id` that names this call.
    pub(crate) fn callee(
        &self,
        caller: &Flow,
        definition: &Definition,
        Effect { request, node, .. }: &Effect,
        sys: Map,
    ) -> Result<(Arc<Flow>, Start), Failure> {
        let flow = match request {
            Request::Agent(AgentRequest { inline: Some(agent), .. }) => Arc::new(caller.inline_agent(agent, *node)),
            _ => self.load_definition(definition)?,
        };
        let mut start = match request {
            Request::Tool(ToolRequest { name, inputs, .. }) => {
                let inputs = crate::catalog::spec_of(&flow.graph).accept(inputs);
                let inputs =
                    inputs.map_err(|fault| Failure::fatal(format!("the inputs do not suit tool `{name}`: {fault}")))?;
                let mut start = self.start(&flow, &request_for(inputs), "")?;
                start.sys.extend(sys.get("files").map(|files| ("files".into(), files.clone())));
                start
            }
            Request::Agent(call) if flow.agent.is_some() => {
                let files = call.files.iter().cloned().map(Value::from).collect();
                let request = RunRequest { query: Some(call.query.to_string()), files, ..RunRequest::default() };
                Start { history: call.history.clone(), ..self.start(&flow, &request, "")? }
            }
            _ => return Err(crate::agents::not_an_agent(&definition.file).into()),
        };
        start.sys.extend(sys.into_iter().filter(|(name, _)| !matches!(&**name, "query" | "files")));
        Ok((flow, start))
    }

    /// A flow that is called in a loop is read once.
    fn load_definition(&self, Definition { file, text }: &Definition) -> Result<Arc<Flow>, Problem> {
        let known = || self.callees.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(flow) = known().get(file).filter(|flow| flow.source.text == *text) {
            return Ok(flow.clone());
        }
        let flow = self.load_stored(Source::new(file, text.clone()), self.root.join(file)).map_err(|checked| {
            let error = Problem::from(checked).error;
            Problem::invalid(format!("{file}:{} is invalid: {}", error.line.unwrap_or(1), error.message))
                .hint(format!("run `leat check {file}`"))
        })?;
        known().insert(file.clone(), flow.clone());
        Ok(flow)
    }

    /// Runs one tool by itself, and gives its outputs with secrets masked.
    pub async fn run_tool(&self, request: &ToolRequest, stop: &CancellationToken) -> Result<Value, Problem> {
        let masked = |mut problem: Problem| {
            problem.error.message = self.masker().message(&problem.error.message);
            problem
        };
        let inputs = self.tool_inputs(request).await.map_err(masked)?;
        let Some(published) = self.published_flow(&request.name) else {
            let called =
                stop.run_until_cancelled(self.call_tool(request)).await.ok_or_else(|| Problem::failed("stopped"))?;
            return Ok(self.masker().value(&called.map_err(|failure| masked(failure.into()))?.into()));
        };
        self.run(&self.load(&published.path)?, request_for(inputs), &mut Silent, stop).await.into_outputs()
    }
}

fn request_for(inputs: Map) -> RunRequest {
    RunRequest {
        query: inputs.get("query").map(|query| leat_core::print::text(query).to_string()),
        inputs,
        ..RunRequest::default()
    }
}

/// The fields of the step that called it.
pub(crate) fn fields_of(flow: &Flow, finished: Finished) -> Map {
    match flow.graph.kind {
        _ if flow.agent.is_some() => {
            let Extras { sources, form, refusal, .. } = finished.extras;
            let asked = form.map(|form| format!("{}{form}", if finished.answer.is_empty() { "" } else { "\n\n" }));
            let text = finished.answer + &asked.unwrap_or_default();
            map! {
                "text" => text,
                "sources" => Value::of(&sources.unwrap_or_default()),
                "refusal" => Value::of(&refusal),
            }
        }
        Kind::Chatflow => map! { "answer" => finished.answer },
        Kind::Workflow => finished.outputs,
    }
}
