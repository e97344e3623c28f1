//! `leat plan`.

use std::path::{Path, PathBuf};

use leat_core::{Value, print};
use leat_plan::{Plan, Task, Verify};
use leat_plan_run::{PlanFolder, PlanOptions, PlanResult};
use leat_project::Problem;
use leat_runtime::{Overrides, Runtime, StepStatus};
use serde_json::json;

use crate::args::{PlanCommand, VerifyArg};
use crate::output::{self, BOLD, DIM, Exit, Output, printable};
use crate::progress::Terminal;
use crate::signals::Stop;
use crate::{check, report};

pub async fn plan(command: PlanCommand, output: Output) -> Result<Exit, Problem> {
    let model = match &command {
        PlanCommand::Run { model, .. } | PlanCommand::New { model, .. } => model.model.clone(),
        _ => None,
    };
    let runtime = Runtime::open(Path::new("."), Overrides { model, ..Overrides::default() })?;
    let read = |folder: &Path, strict| PlanFolder::read(folder, &runtime.project.settings.limits, strict);
    match command {
        PlanCommand::Check { folder, strict } => {
            return Ok(check::verdict(&read(&folder, strict).files, false, output));
        }
        PlanCommand::Show { folder } => show(read(&folder, false).validated()?, None, output),
        PlanCommand::Migrate { folder } => {
            let original = read(&folder, false).migrate()?;
            output.result(&json!({ "migrated": original.is_some(), "original": original }), || match &original {
                Some(path) => output::line(format_args!("Migrated. The original is kept as {}.", path.display())),
                None => output::line("The plan is in the new format already."),
            });
        }
        PlanCommand::New { goal, out, .. } => {
            let folder = out.unwrap_or_else(|| folder_for(&goal));
            let mut terminal = Terminal::new(false);
            let plan = leat_plan_run::new_plan(&runtime, &goal, &folder, &mut terminal, &Stop::on_signal()).await;
            terminal.finish();
            show(&plan?, Some(&folder), output);
        }
        PlanCommand::Run { folder, executor, jobs, verify, .. } => {
            let tasks = read(&folder, false).plan.into_iter().flat_map(|plan| plan.tasks);
            tasks.filter_map(|task| task.status_warning()).for_each(|warning| output::warning(&warning));
            let verify = verify
                .map_or(Verify::Nothing, |it| if matches!(it, VerifyArg::All) { Verify::All } else { Verify::Tests });
            let options = PlanOptions { executor, jobs: jobs.into(), verify };
            let mut terminal = Terminal::new(false);
            let result = leat_plan_run::run_plan(&runtime, &folder, options, &mut terminal, &Stop::on_signal()).await;
            terminal.finish();
            let result = result?;
            output.result(&result, || show_result(&result));
            return Ok(result.status.into());
        }
    }
    Ok(Exit::Done)
}

/// A new folder, named after the goal's first words.
fn folder_for(goal: &str) -> PathBuf {
    let words: Vec<_> = goal.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(6).collect();
    let name: String =
        if words.is_empty() { "plan".into() } else { words.join("-").to_lowercase().chars().take(50).collect() };
    let mut names = std::iter::once(name.clone())
        .chain((2..).map(|number| format!("{name}-{number}")))
        .map(|name| Path::new("plans").join(name));
    names.find(|folder| !folder.exists()).unwrap_or_default()
}

fn task_line(id: &str, title: &str, status: &str) -> String {
    let mark = report::mark(match status {
        "completed" => StepStatus::Succeeded,
        "failed" => StepStatus::Failed,
        "in_progress" | "active" => StepStatus::Running,
        _ => StepStatus::Skipped,
    });
    format!("{mark} {BOLD}{}{BOLD:#} {} {DIM}{}{DIM:#}", printable(id), printable(title), printable(status))
}

/// `saved` is the folder of a plan that is new.
fn show(plan: &Plan, saved: Option<&Path>, output: Output) {
    let ids = |tasks: &[&Task]| tasks.iter().map(|task| task.id.clone()).collect::<Vec<_>>();
    let waves = plan.waves();
    let path = ids(&plan.critical_path());
    let focus = plan.focus_paths();
    let part = |key| plan.overview.get(key);
    let task = |it: &Task| {
        json!({
            "id": it.id,
            "title": it.text("title"),
            "status": it.status(),
            "depends_on": it.depends_on.iter().map(|it| &plan.tasks[*it].id).collect::<Vec<_>>(),
        })
    };
    let mut all = json!({
        "summary": part("summary"),
        "approach": part("approach"),
        "design_decisions": part("design_decisions"),
        "data_flow": part("data_flow"),
        "waves": waves.iter().map(|wave| ids(wave)).collect::<Vec<_>>(),
        "critical_path": path,
        "focus_paths": focus,
        "tasks": plan.tasks.iter().map(task).collect::<Vec<_>>(),
    });
    if let Some(folder) = saved {
        all["status"] = json!("succeeded");
        all["dir"] = json!(folder);
    }
    output.result(&all, || {
        let section = |heading: &str, lines: Vec<String>| {
            let lines: Vec<_> = lines.iter().flat_map(|text| text.lines()).map(|line| format!("  {line}")).collect();
            if !lines.is_empty() {
                output::line(format_args!("\n{BOLD}{heading}{BOLD:#}\n{}", lines.join("\n")));
            }
        };
        let text = |value: &Value| printable(&print::text(value)).into_owned();
        let list = |value: Option<&Value>| value.and_then(Value::as_array).unwrap_or_default().to_vec();
        let joined = |item: &Value, keys: &[&str], between| {
            item.as_object().map_or(text(item), |it| {
                keys.iter().filter_map(|key| it.get(*key)).map(text).collect::<Vec<_>>().join(between)
            })
        };
        output::line(printable(&plan.text("summary")));
        section("Approach", Vec::from_iter(part("approach").map(text)));
        section(
            "Decisions",
            list(part("design_decisions"))
                .iter()
                .map(|it| format!("- {}", joined(it, &["decision", "rationale"], "\n  ")))
                .collect(),
        );
        let stages = list(part("data_flow").and_then(|it| it.get("stages"))).into_iter().map(|it| {
            format!("- {}: {}", joined(&it, &["stage"], ""), joined(&it, &["input", "component", "output"], " → "))
        });
        section(
            "Data flow",
            part("data_flow").map(|it| joined(it, &["diagram"], "")).into_iter().chain(stages).collect(),
        );
        for (number, wave) in (1..).zip(&waves) {
            section(
                &format!("Wave {number}"),
                wave.iter().map(|it| task_line(&it.id, &it.text("title"), &it.status())).collect(),
            );
        }
        section("Critical path", vec![printable(&path.join(" → ")).into_owned()]);
        section("Focus paths", focus.iter().map(|path| printable(path).into_owned()).collect());
        if let Some(folder) = saved {
            output::line(format_args!("\nSaved. To carry it out: leat plan run {}", folder.display()));
        }
    });
}

fn show_result(result: &PlanResult) {
    for task in &result.tasks {
        output::line(task_line(&task.id, &task.title, &task.status));
        task.error
            .iter()
            .chain(&task.note)
            .flat_map(|error| error.lines())
            .for_each(|line| output::line(format_args!("    {}", printable(line))));
        task.unverified
            .iter()
            .for_each(|criterion| output::line(format_args!("    {DIM}unverified: {}{DIM:#}", printable(criterion))));
    }
    if let left @ 1.. = result.tasks.iter().filter(|task| &*task.status != "completed").count() {
        let problem =
            Problem::failed(format!("{} of {} not completed", left, print::count(result.tasks.len(), "task")));
        output::error(&problem.hint("run the plan again to go on; completed tasks are passed over").error);
    }
}
