//! `leat run`, and going on with a run until it has an end or nobody to ask.

use std::path::Path;
use std::sync::Arc;

use leat_core::input::Input;
use leat_core::{Limits, Map, Type, Value};
use leat_runtime::{Overrides, Problem, Project, RunRequest, RunResult, Silent, Status, files};

use crate::args::{InputArgs, RunArgs};
use crate::output::{Exit, Output};
use crate::progress::Terminal;
use crate::signals::Stop;
use crate::{approve, batch, report};

pub async fn run(args: RunArgs, output: Output) -> Result<Exit, Problem> {
    let project =
        Project::find(&args.file, Overrides { model: args.model.model, no_history: args.no_history, history: None })?;
    let flow = project.open(&args.file).await?;
    let mut inputs = args.inputs.read(&project.settings.limits, &flow.graph.inputs)?;
    project.attach_inputs(&flow.graph.inputs, &mut inputs, Path::new(""))?;
    let files = args.attach.iter().map(|path| project.attach(path)).collect::<Result<_, _>>()?;
    let request = RunRequest {
        inputs,
        files,
        query: args.query,
        user: args.user,
        conversation: args.conversation,
        dry: args.dry_run,
        ..RunRequest::default()
    };
    // A greeting needs no model.
    if !request.dry && (flow.agent.is_none() || request.query.is_some() || args.batch.is_some()) {
        project.preflight(&flow).await?;
    }
    let stop = Stop::on_signal();
    if let Some(rows) = &args.batch {
        let batch = batch::Batch {
            project: &project,
            flow: &flow,
            request,
            concurrency: args.concurrency.into(),
            afresh: args.fresh,
        };
        return batch.run(rows, output, &stop).await;
    }
    if request.dry {
        return Ok(report::result(&project.run(&flow, request, &mut Silent, &stop).await, output, false));
    }
    let mut terminal = Terminal::new(!output.json);
    let result = project.run(&flow, request, &mut terminal, &stop).await;
    see_through(&project, result, terminal, output, &stop).await
}

/// Asks for each approval if there is someone to ask, and then shows the result.
pub async fn see_through(
    project: &Arc<Project>,
    mut result: RunResult,
    mut terminal: Terminal,
    output: Output,
    stop: &Stop,
) -> Result<Exit, Problem> {
    while result.status == Status::Paused && !output.json && approve::has_someone_to_ask() {
        terminal.pause();
        let Some((pending, (action, mut fields))) = approve::ask(&result.pending) else { break };
        project.attach_inputs(&pending.fields, &mut fields, Path::new(""))?;
        let resumption = match project.answering(&pending.token, &action, &fields).await {
            _ if pending.is_overdue() => project.resumption(result.run_id.as_deref().unwrap_or_default(), None).await?,
            answering => answering?,
        };
        terminal.resume();
        result = resumption.run(&mut terminal, stop).await?;
    }
    result.steps = None;
    let exit = report::result(&result, output, terminal.finish());
    if !output.json {
        report::way_on(project, &result);
    }
    Ok(exit)
}

impl InputArgs {
    /// A name that is `declared` as a list of files may be given several times.
    pub fn read(&self, limits: &Limits, declared: &[Input]) -> Result<Map, Problem> {
        let mut inputs =
            self.inputs.as_deref().map(|json| json_object("--inputs", json, limits)).transpose()?.unwrap_or_default();
        inputs.extend(self.input.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())));
        for input in declared.iter().filter(|input| input.ty.item() == Type::File) {
            let paths: Vec<Value> = self
                .input
                .iter()
                .filter(|(name, _)| *name == *input.name)
                .map(|(_, path)| path.as_str().into())
                .collect();
            inputs.extend((!paths.is_empty()).then(|| (input.name.clone(), paths.into())));
        }
        Ok(inputs)
    }
}

/// Reads a flag's value, which is a JSON object or `@FILE`.
pub fn json_object(flag: &str, text: &str, limits: &Limits) -> Result<Map, Problem> {
    let file = text.strip_prefix('@').map(|path| files::read(Path::new(path), limits.file_bytes)).transpose()?;
    let fault = match Value::from_json(file.as_ref().map_or(text, |file| &file.text)) {
        Ok(Value::Object(map)) => return Ok(Arc::unwrap_or_clone(map)),
        Ok(other) => format!("is {}, not an object", other.kind()),
        Err(error) => format!("is not JSON: {error}"),
    };
    let name = file.as_ref().map_or(flag, |file| &file.name);
    Err(Problem::invalid(format!("{name} {fault}"))
        .hint(format!("write {flag} '{{\"name\": \"value\"}}', or {flag} @FILE")))
}
