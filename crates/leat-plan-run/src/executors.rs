//! Who carries out each task.

use std::path::Path;

use leat_plan::{Executor, Plan, Task};
use leat_project::Problem;
use leat_runtime::Runtime;
use leat_tools::Workspace;

/// Its own sandbox stays on. Without `workspace-write` it could change nothing.
const CODEX: &str = "codex exec --skip-git-repo-check --sandbox workspace-write --json -";

/// The flag wins, then the task's own choice, the settings, and the plan's advice.
pub fn executor(runtime: &Runtime, plan: &Plan, task: &Task, flag: Option<&str>) -> Result<Executor, Problem> {
    let settings = &runtime.project.settings.plan;
    let own = task.executor();
    let advice = match (&*plan.text("recommended_execution").to_lowercase(), &*plan.text("complexity").to_lowercase()) {
        ("agent", _) => "agent",
        (other, "low") if other != "codex" => "agent",
        _ => "codex",
    };
    let chosen = flag.or(own.as_deref()).or(settings.executor.as_deref()).unwrap_or(advice);
    let line = match (settings.executors.get(chosen), &*chosen.to_lowercase()) {
        (Some(line), _) => line,
        (None, "agent") => {
            runtime.services.models.routes.resolve(None).map_err(Problem::invalid_from)?;
            return Ok(Executor::Agent(Workspace::tool_names(true)));
        }
        (None, "codex") => CODEX,
        // A plan is data, and may choose among the commands that are set up but not name one of its own.
        (None, _) if flag.is_none() && own.is_some() => {
            let hint = format!(
                "add its command under [plan.executors] in leat.toml, as `{chosen:?} = \"…\"`, or pass `--executor`"
            );
            return Err(Problem::invalid(format!(
                "task `{}` asks for the executor `{chosen}`, which is not set up",
                task.id
            ))
            .hint(hint));
        }
        (None, _) => chosen,
    };
    let words = shlex::split(line)
        .ok_or_else(|| Problem::invalid(format!("`{line}` is not a command")).hint("close its quotes"))?;
    if words.first().is_none_or(String::is_empty) {
        return Err(Problem::invalid("the executor is empty")
            .hint("give `agent`, `codex`, a name under [plan.executors], or a command"));
    }
    if !is_installed(&words[0]) {
        let hint = "install it, or choose another with `--executor agent` or `--executor COMMAND`";
        return Err(Problem::invalid(format!(
            "task `{}` needs the program `{}`, which is not here",
            task.id, words[0]
        ))
        .hint(hint));
    }
    Ok(Executor::Command(words.into_iter().map(Into::into).collect()))
}

fn is_installed(program: &str) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    if program.contains('/') {
        Path::new(program).is_file()
    } else {
        std::env::split_paths(&folders).any(|folder| folder.join(program).is_file())
    }
}
