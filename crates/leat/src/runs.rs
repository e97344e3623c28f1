//! `leat runs`.

use std::path::Path;

use leat_core::print;
use leat_project::Problem;
use leat_runtime::attachments::attach_inputs;
use leat_runtime::runs::{Pruning, Resumption, RunDetails, RunSummary};
use leat_runtime::{GivenAnswer, Overrides, Runs, Runtime};
use leat_store::RunFilter;
use serde_json::json;

use crate::args::{RunsArgs, RunsCommand};
use crate::output::{self, BOLD, DIM, Exit, Output, printable};
use crate::progress::{Terminal, duration};
use crate::projects::open_store;
use crate::signals::Stop;
use crate::{approve, report, run, users};

pub async fn runs(args: RunsArgs, output: Output) -> Result<Exit, Problem> {
    let model = match &args.command {
        RunsCommand::Resume { model, .. } | RunsCommand::Answer { model, .. } => model.model.clone(),
        _ => None,
    };
    let runtime = open_store(&args.project.project, Overrides { model, ..Overrides::default() })?;
    output::show_files_of(&runtime);
    let runs = Runs::new(runtime.clone());
    match args.command {
        RunsCommand::List { flow, app, user, status, limit } => {
            let is_filtered = status.is_some() || [&flow, &app, &user].iter().any(|filter| filter.is_some());
            let filter = RunFilter { app: flow, served_as: app, end_user: user, status, limit, ..RunFilter::default() };
            let runs = runs.list(filter).await?;
            output.result(&json!({ "runs": runs }), || list(&runs, is_filtered));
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

pub fn local_time(ms: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(ms).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn list(runs: &[RunSummary], is_filtered: bool) {
    if runs.is_empty() {
        return output::line(if is_filtered { "No run matches." } else { "No runs here yet." });
    }
    output::line(format_args!(
        "{DIM}{:38}{:13}{:21}{:>9}{:>8}  flow{DIM:#}",
        "run", "status", "started", "took", "tokens"
    ));
    for run in runs {
        let took = run.ended_at_ms.map(|ended| duration((ended - run.started_at_ms) as f64)).unwrap_or_default();
        let started = local_time(run.started_at_ms);
        let flow = printable(&run.flow);
        output::line(format_args!(
            "{:38}{:13}{started:21}{took:>9}{:>8}  {flow}",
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
