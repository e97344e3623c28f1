//! Effects that start another machine: a flow that is used as a tool.

use std::sync::Arc;

use leat_core::effect::{Failure, Request, ToolRequest};
use leat_core::graph::Kind;
use leat_core::machine::Finished;
use leat_core::{Map, Source, Value, map};
use leat_engine::Start;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{Flow, Problem, Project, RunRequest, Silent, Status, files};

/// What is called, as it was at the time. It goes into the journal, so that a resumed run calls the same.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub file: String,
    pub text: Arc<str>,
}

impl Project {
    /// `None` for a request that starts no machine.
    pub(crate) async fn define(&self, request: &Request) -> Option<Result<Definition, Failure>> {
        let Request::Tool(tool) = request else { return None };
        let path = &self.published_flow(&tool.name)?.path;
        let source = files::read(path, self.settings.limits.file_bytes).map_err(|it| Problem::from(it).into());
        Some(source.map(|source| Definition {
            file: path.strip_prefix(&self.root).unwrap_or(path).display().to_string(),
            text: source.text,
        }))
    }

    /// The flow to run and its start. `sys` is the caller's, with a `run_id` that names this call.
    pub(crate) fn callee(
        &self,
        definition: &Definition,
        request: &Request,
        sys: Map,
    ) -> Result<(Arc<Flow>, Start), Failure> {
        let flow = self.load_definition(definition)?;
        let Request::Tool(ToolRequest { name, inputs }) = request else { unreachable!("only tools are defined") };
        let inputs = crate::catalog::spec_of(&flow.graph)
            .accept(inputs)
            .map_err(|fault| Failure::fatal(format!("the inputs do not suit tool `{name}`: {fault}")))?;
        let mut start = self.start(&flow, &request_for(inputs), "")?;
        start.sys.extend(sys.into_iter().filter(|(name, _)| &**name != "query"));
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
            problem.error.message = self.masker.message(&problem.error.message);
            problem
        };
        let inputs = self.tool_inputs(request).await.map_err(masked)?;
        let Some(published) = self.published_flow(&request.name) else {
            let called =
                stop.run_until_cancelled(self.call_tool(request)).await.ok_or_else(|| Problem::failed("stopped"))?;
            return Ok(self.masker.value(&called.map_err(|failure| masked(failure.into()))?.into()));
        };
        let result = self.run(&self.load(&published.path)?, request_for(inputs), &mut Silent, stop).await;
        match (result.status, result.error) {
            (Status::Succeeded, _) => Ok(result.outputs.unwrap_or_else(|| map! { "answer" => result.answer }.into())),
            (status, Some(error)) => Err(Problem { invalid: status == Status::Invalid, error: Box::new(error) }),
            (status, None) => Err(Problem::failed(format!("the run is {}", status.name()))
                .hint(format!("see `leat runs show {}`", result.run_id.unwrap_or_default()))),
        }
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
        Kind::Chatflow => map! { "answer" => finished.answer },
        Kind::Workflow => finished.outputs,
    }
}
