//! How a plan, and the result of running one, are printed.

use std::path::Path;

use leat_core::{Value, print};
use leat_plan::{Plan, Task};
use leat_plan_run::PlanResult;
use leat_project::Problem;
use leat_runtime::StepStatus;
use serde_json::json;

use crate::output::{self, BOLD, DIM, Output, printable};
use crate::report;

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
pub fn plan(plan: &Plan, saved: Option<&Path>, output: Output) {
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

pub fn result(result: &PlanResult) {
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
