//! `leat plan`.

mod show;

use std::path::{Path, PathBuf};

use leat_plan::Verify;
use leat_plan_run::{PlanFolder, PlanOptions};
use leat_project::Problem;
use leat_runtime::{Overrides, Runtime};
use serde_json::json;

use crate::args::{PlanCommand, VerifyArg};
use crate::check;
use crate::output::{self, Exit, Output};
use crate::progress::Terminal;
use crate::signals::Stop;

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
        PlanCommand::Show { folder } => show::plan(read(&folder, false).validated()?, None, output),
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
            show::plan(&plan?, Some(&folder), output);
        }
        PlanCommand::Run { folder, executor, jobs, verify, .. } => {
            let tasks = read(&folder, false).plan.into_iter().flat_map(|plan| plan.tasks);
            tasks.filter_map(|task| task.status_warning()).for_each(|warning| output::warning(&warning));
            let verify = match verify {
                None => Verify::Nothing,
                Some(VerifyArg::Tests) => Verify::Tests,
                Some(VerifyArg::All) => Verify::All,
            };
            let options = PlanOptions { executor, jobs: jobs.into(), verify };
            let mut terminal = Terminal::new(false);
            let result = leat_plan_run::run_plan(&runtime, &folder, options, &mut terminal, &Stop::on_signal()).await;
            terminal.finish();
            let result = result?;
            output.result(&result, || show::result(&result));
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
