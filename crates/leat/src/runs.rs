//! `leat runs`.

use std::path::Path;

use leat_core::print;
use leat_project::Problem;
use leat_runtime::attachments::attach_inputs;
use leat_runtime::runs::{Pruning, Replay, Resumption, RunDetails, RunSummary};
use leat_runtime::{GivenAnswer, Overrides, Runs, Runtime};
use leat_store::RunFilter;
use serde_json::json;

use crate::args::{RunsArgs, RunsCommand};
use crate::output::{self, BOLD, DIM, Exit, Output, printable};
use crate::progress::Terminal;
use crate::projects::open_store;
use crate::signals::Stop;
use crate::time::{duration, local_time};
use crate::{approve, report, run, usage, users};

pub async fn runs(args: RunsArgs, output: Output) -> Result<Exit, Problem> {
    let (model, max_cost) = match &args.command {
        RunsCommand::Resume { model, cost, .. } | RunsCommand::Replay { model, cost, .. } => {
            (model.model.clone(), cost.max_cost)
        }
        RunsCommand::Answer { model, .. } => (model.model.clone(), None),
        _ => (None, None),
    };
    let runtime =
        open_store(&args.project.project, Overrides { model, ..Overrides::default() })?.with_max_cost(max_cost);
    output::show_files_of(&runtime);
    let runs = Runs::new(runtime.clone());
    match args.command {
        RunsCommand::List(selection) => {
            let found = runs.list(selection.into()).await?;
            let has_others =
                found.is_empty() && !runs.list(RunFilter { limit: 1, ..RunFilter::default() }).await?.is_empty();
            output.result(&json!({ "runs": found }), || list(&found, has_others));
        }
        RunsCommand::Usage { by, filter } => usage::usage(&runs, &by, filter.into(), output).await?,
        RunsCommand::Replay { id, from, yes, .. } => {
            return replay(runs.replay_of(&runtime, &id, &from).await?, yes, output).await;
        }
        RunsCommand::ToData { mut ids, selection } => {
            if ids.is_empty() {
                ids = runs.list(selection.into()).await?.into_iter().rev().map(|run| run.run_id).collect();
            }
            if ids.is_empty() {
                return Err(Problem::failed("no run matches").hint("`leat runs list` shows the runs here"));
            }
            for id in &ids {
                // The addresses of its files have to stay as the store has them.
                output::raw(format!("{}\n", runs.to_row(id).await?).as_bytes());
            }
        }
        RunsCommand::Stop { id } => {
            let id = runs.status(&id).await?.result.run_id.unwrap_or(id);
            let found = runs.stop_idle(&id).await?;
            if !found.is_idle() {
                return Err(Problem::invalid(format!("run `{id}` has the status `{found}`"))
                    .hint("only a paused or interrupted run is stopped here; stop a running one where it runs"));
            }
            let status = runs.status(&id).await?.result.status;
            let line = || output::line(format_args!("Run {id} is {}.", status.name()));
            output.result(&json!({ "run_id": id, "status": status }), line);
        }
        RunsCommand::Show { id } => {
            let run = runs.show(&id).await?;
            output.result(&run, || show(&runtime, &run));
        }
        RunsCommand::Resume { id, corrected, file, .. } => {
            return go_on(runs.resumption(&id, corrected.or(file).as_deref()).await?, output).await;
        }
        RunsCommand::Answer { token, action, inputs, .. } => {
            let declared = runs.question(&token).await?.fields;
            let mut fields = inputs.read(&runtime.project.settings.limits, &declared)?;
            attach_inputs(&runtime, &declared, &mut fields, Path::new("")).await?;
            return go_on(runs.answering(&token, &action, &fields, approve::respondent()).await?, output).await;
        }
        RunsCommand::ToTest { id } => {
            let here = std::env::current_dir().unwrap_or_default();
            let (text, passes) = leat_testing::run_to_test(&runs, &id, |path: &Path| {
                path.strip_prefix(&here).unwrap_or(path).display().to_string()
            })
            .await?;
            output.result(&json!({ "test": text, "passes": passes }), || output::raw(text.as_bytes()));
            if !passes {
                output::warning("this test does not pass as it stands; `leat test` says why");
            }
        }
        RunsCommand::Delete { id } => users::show_erased(&runs.delete(&id).await?, output),
        RunsCommand::Prune { older_than, keep, all, conversations } => {
            let default = if all || keep.is_some() { 0 } else { 30 * 24 * 3600 };
            let older_than = older_than.unwrap_or(std::time::Duration::from_secs(default));
            let removed = runs.prune(Pruning { older_than, keep: keep.unwrap_or(0), conversations }).await?;
            output.result(&json!({ "removed": removed }), || {
                output::line(format_args!("Removed {}.", print::count(removed, "run")))
            });
        }
    }
    Ok(Exit::Done)
}

async fn go_on(resumption: Resumption, output: Output) -> Result<Exit, Problem> {
    output::show_files_of(resumption.runtime());
    let runs = Runs::new(resumption.runtime().clone());
    let stop = Stop::on_signal();
    let mut terminal = Terminal::new(!output.json);
    let result = resumption.run(&mut terminal, &stop).await?;
    run::ask_and_report(&runs, result, terminal, output, &stop).await
}

async fn replay(replay: Replay, yes: bool, output: Output) -> Result<Exit, Problem> {
    output::show_files_of(replay.runtime());
    let runs = Runs::new(replay.runtime().clone());
    let stop = Stop::on_signal();
    let mut terminal = Terminal::new(!output.json);
    // A spinner would draw over a question.
    if !yes {
        terminal.pause();
    }
    let mut consent = |call: &str| yes || approve::confirm(&format!("{call} has side effects. Make it?"));
    let result = replay.run(&mut consent, &mut terminal, &stop).await?;
    run::ask_and_report(&runs, result, terminal, output, &stop).await
}

fn list(runs: &[RunSummary], has_others: bool) {
    if runs.is_empty() {
        return output::line(if has_others { "No run matches." } else { "No runs here yet." });
    }
    output::line(format_args!(
        "{DIM}{:38}{:13}{:21}{:>9}{:>8}{:>11}  flow{DIM:#}",
        "run", "status", "started", "took", "tokens", "cost"
    ));
    for run in runs {
        let took = run.ended_at_ms.map(|ended| duration((ended - run.started_at_ms) as f64)).unwrap_or_default();
        let started = local_time(run.started_at_ms);
        let flow = printable(&run.flow);
        let cost = run.cost.filter(|_| run.total_tokens > 0).map(print::dollars).unwrap_or_default();
        output::line(format_args!(
            "{:38}{:13}{started:21}{took:>9}{:>8}{cost:>11}  {flow}",
            run.run_id, run.status, run.total_tokens
        ));
    }
}

fn show(runtime: &Runtime, run: &RunDetails) {
    let result = &run.result;
    let id = result.run_id.as_deref().unwrap_or_default();
    let status = result.status.name();
    output::line(format_args!(
        "{BOLD}{}{BOLD:#} {status} {DIM}{id}, {}, {}{DIM:#}",
        printable(&run.flow),
        run.file,
        local_time(run.started_at_ms)
    ));
    report::value("replay of", &run.replay_of.clone().into(), "");
    report::value("usage", &(result.usage.total_tokens > 0).then(|| result.usage.to_string()).into(), "");
    report::value("inputs", &run.inputs, "");
    report::value("query", &run.query, "");
    output::line("");
    report::steps(result.steps.as_deref().unwrap_or_default(), true);
    report::value("answer", &result.answer.clone().into(), "");
    report::value("outputs", &result.outputs.clone().into(), "");
    report::value("error", &result.error.as_ref().map(|error| error.message.as_str()).into(), "");
    for GivenAnswer { node, action, answered_by, answered_at_ms } in &run.answers {
        let line = format!("{answered_by} answered {node} with `{action}` at {}", local_time(*answered_at_ms));
        output::line(printable(&line));
    }
    report::value("comment", &run.rating.as_ref().and_then(|rating| rating.comment.clone()).into(), "");
    if !run.of_plan {
        report::next_command(runtime, result);
    }
}
