//! `leat agent`.

use leat_core::print;
use leat_project::Problem;
use leat_runtime::Overrides;
use leat_runtime::agents::{AgentChange, Agents, Edit, StoredAgent};
use serde_json::json;

use crate::args::{AgentArgs, AgentCommand};
use crate::inputs;
use crate::output::{self, BOLD, DIM, Exit, Output, printable};
use crate::projects::open_store;
use crate::time::local_time;

pub async fn agent(args: AgentArgs, output: Output) -> Result<Exit, Problem> {
    let folder = match &args.command {
        AgentCommand::Apply { file } if args.project.project.as_os_str() == "." && is_in_a_project(file) => file,
        _ => &args.project.project,
    };
    let runtime = open_store(folder, Overrides::default())?;
    let limits = &runtime.project.settings.limits;
    let changed = match args.command {
        AgentCommand::Apply { file } => Agents::of(&runtime).apply(&file, false).await?,
        AgentCommand::Patch { name, patch, if_revision } => {
            let patch = Edit::read_patch(inputs::json_object("--patch", &patch, limits)?)?;
            Agents::of(&runtime).edit(&name, Edit::Patch(patch), if_revision).await?
        }
        AgentCommand::Rollback { name, revision, to } => {
            Agents::of(&runtime).edit(&name, Edit::Rollback(revision.or(to)), None).await?
        }
        AgentCommand::Delete { name } => {
            let StoredAgent { agent, revision } = Agents::of(&runtime).edit(&name, Edit::Delete, None).await?;
            let said = format!("Deleted {0}. `leat agent rollback {0}` brings it back.", agent.name);
            output.result(&json!({ "name": agent.name, "revision": revision, "deleted": true }), || output::line(said));
            return Ok(Exit::Done);
        }
        AgentCommand::Get { name } => {
            let stored = Agents::of(&runtime).get(&name).await?;
            output.result(&stored, || output::raw(stored.source().text.as_bytes()));
            return Ok(Exit::Done);
        }
        AgentCommand::List => {
            let agents = Agents::of(&runtime).list().await?;
            output.result(&json!({ "agents": agents }), || list(&agents));
            return Ok(Exit::Done);
        }
        AgentCommand::History { name } => {
            let revisions = Agents::of(&runtime).history(&name).await?;
            output.result(&json!({ "revisions": revisions }), || revisions.iter().for_each(show_change));
            return Ok(Exit::Done);
        }
    };
    output
        .result(&changed, || output::line(format_args!("{} is at revision {}.", changed.agent.name, changed.revision)));
    Ok(Exit::Done)
}

/// A file from outside any project is applied to the one that the command is run in.
fn is_in_a_project(file: &std::path::Path) -> bool {
    file.canonicalize().is_ok_and(|file| file.ancestors().any(|it| it.join(leat_settings::FILE_NAME).is_file()))
}

fn list(agents: &[StoredAgent]) {
    for StoredAgent { agent, revision } in agents {
        let published = if agent.settings.published { ", published" } else { "" };
        let task = print::excerpt(agent.settings.task.lines().next().unwrap_or_default(), 70);
        output::line(format_args!(
            "{BOLD}{}{BOLD:#} {DIM}revision {revision}{published}{DIM:#}  {}",
            agent.name,
            printable(&task)
        ));
    }
    if agents.is_empty() {
        output::line("No agents are stored here yet. Store one with `leat agent apply FILE`.");
    }
}

fn show_change(AgentChange { revision, at_ms, cause, changes, before }: &AgentChange) {
    output::line(format_args!("{BOLD}{revision}{BOLD:#} {cause} {DIM}{}{DIM:#}", local_time(*at_ms)));
    for (key, new) in changes {
        let [old, new] = [&before[key], new].map(|value| print::excerpt(&value.to_string(), 120));
        output::line(format_args!("    {key}: {DIM}{} →{DIM:#} {}", printable(&old), printable(&new)));
    }
}
