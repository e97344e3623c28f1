//! `leat run`, and going on with a run until it has an end or nobody to ask.

use std::path::Path;
use std::sync::Arc;

use leat_runtime::{Overrides, Problem, Project, RunRequest, RunResult, Silent, Status};

use crate::args::RunArgs;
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
    if !request.dry && (args.batch.is_some() || !flow.only_greets(&request)) {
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
        let shown = if args.csv { batch::Results::csv(&flow.graph) } else { batch::Results::Lines(output) };
        return batch.run(rows, shown, &stop).await;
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
