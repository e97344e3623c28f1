//! `leat run`, and going on with a run until it has an end or nobody to ask.

use std::path::Path;

use leat_batch::WhichRows;
use leat_core::Status;
use leat_project::Problem;
use leat_runtime::agents::Agents;
use leat_runtime::attachments::{attach, attach_inputs};
use leat_runtime::watch::{Observer, Silent};
use leat_runtime::{RunRequest, RunResult, Runs, checks};

use crate::args::RunArgs;
use crate::output::{Exit, Output};
use crate::progress::{JsonLines, Terminal};
use crate::projects::open_to_run;
use crate::signals::Stop;
use crate::{approve, batch, report};

pub async fn run(args: RunArgs, output: Output) -> Result<Exit, Problem> {
    let runtime = open_to_run(&args.file, args.model.model, args.no_history)?.with_max_cost(args.cost.max_cost);
    crate::output::show_files_of(&runtime);
    let flow = Agents::of(&runtime).open(&args.file).await?;
    let mut inputs = args.inputs.read(&runtime.project.settings.limits, &flow.graph.inputs)?;
    attach_inputs(&runtime, &flow.graph.inputs, &mut inputs, Path::new("")).await?;
    let mut files = Vec::new();
    for path in &args.attach {
        files.push(attach(&runtime, path).await?);
    }
    let request = RunRequest {
        inputs,
        files,
        query: args.query,
        user: args.user,
        conversation: args.conversation,
        dry: args.dry_run,
        ..RunRequest::default()
    };
    let runs = Runs::new(runtime);
    match args.batch {
        // Each row brings its own inputs, which are checked when its turn comes.
        Some(_) if !request.dry => checks::preflight(&runs.runtime(), &flow).await?,
        Some(_) => {}
        None => runs.check(&flow, &request).await?,
    }
    let stop = Stop::on_signal();
    if let Some(rows) = &args.batch {
        let batch = leat_batch::Batch {
            runs: &runs,
            flow: &flow,
            request,
            concurrency: args.concurrency.into(),
            rows: match (args.fresh, args.retry_failed) {
                (true, _) => WhichRows::All,
                (_, true) => WhichRows::Failed,
                _ => WhichRows::Unfinished,
            },
        };
        let shown = if args.csv { batch::Results::csv(&flow.graph) } else { batch::Results::Lines(output) };
        return batch::run(batch, rows, shown, &stop).await;
    }
    if request.dry {
        return Ok(report::result(&runs.run(&flow, request, &mut Silent, &stop).await, output, false));
    }
    let mut terminal = Terminal::new(!output.json);
    let observer: &mut dyn Observer = if args.stream { &mut JsonLines } else { &mut terminal };
    let result = runs.run(&flow, request, observer, &stop).await;
    ask_and_report(&runs, result, terminal, output, &stop).await
}

/// Asks for each approval if there is someone to ask, and then shows the result.
pub async fn ask_and_report(
    runs: &Runs,
    mut result: RunResult,
    mut terminal: Terminal,
    output: Output,
    stop: &Stop,
) -> Result<Exit, Problem> {
    let runtime = runs.runtime();
    while result.status == Status::Paused && !output.json && approve::is_interactive() {
        terminal.pause();
        let Some((pending, (action, mut fields))) = approve::ask(&result.pending) else { break };
        attach_inputs(&runtime, &pending.fields, &mut fields, Path::new("")).await?;
        let resumption = match runs.answering(&pending.token, &action, &fields, approve::respondent()).await {
            _ if pending.is_overdue() => runs.resumption(result.run_id.as_deref().unwrap_or_default(), None).await?,
            answering => answering?,
        };
        terminal.resume();
        result = resumption.run(&mut terminal, stop).await?;
    }
    result.steps = None;
    let exit = report::result(&result, output, terminal.finish());
    if !output.json {
        report::next_command(&runtime, &result);
    }
    Ok(exit)
}
