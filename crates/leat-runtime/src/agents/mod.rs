//! Agents by name: those in the store, and those in the project's files.

mod files;
mod stored;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::Source;
use leat_core::diagnostic::suggest;
use leat_project::{Flow, Problem, Project};

pub use self::stored::{AgentChange, AgentError, Edit, StoredAgent};
use crate::runtime::Runtime;

#[derive(Clone, Copy)]
pub struct Agents<'a> {
    runtime: &'a Runtime,
}

impl<'a> Agents<'a> {
    pub fn of(runtime: &'a Runtime) -> Agents<'a> {
        Agents { runtime }
    }

    /// For a command: a file of any kind, or else the agent of that name.
    pub async fn open(self, file_or_agent: &Path) -> Result<Arc<Flow>, Problem> {
        let project = &self.runtime.project;
        match file_or_agent.to_str().filter(|name| !file_or_agent.is_file() && !Project::names_a_file(name)) {
            Some(name) => {
                self.follow_files().await?;
                let (source, path) = self.find(name, Path::new("")).await?;
                Ok(project.load_source(source, path)?)
            }
            None => {
                let flow = project.load(file_or_agent)?;
                if !flow.needs.agents.is_empty()
                    || flow.needs.tools.iter().any(|tool| project.published_flow(tool).is_some())
                {
                    self.follow_files().await?;
                }
                Ok(flow)
            }
        }
    }

    /// A file from `folder`, a stored agent, or an agent file of the project. A stored agent has no path.
    pub(crate) async fn find(self, named: &str, folder: &Path) -> Result<(Source, PathBuf), Problem> {
        let project = &self.runtime.project;
        if Project::names_a_file(named) {
            let path = folder.join(named);
            return Ok((project.source(&path)?, path));
        }
        let name = named.trim().to_lowercase();
        let has_data = self.runtime.services.stores.has_data();
        if has_data {
            match self.get(&name).await {
                Ok(stored) => return Ok((stored.source(), PathBuf::new())),
                Err(AgentError::NotFound(_)) => {}
                Err(other) => return Err(other.into()),
            }
        }
        if let Some(file) = project.agent_files().iter().find(|file| *file.name == name) {
            return Ok((file.source.as_ref().clone(), file.path.clone()));
        }
        let stored = if has_data { self.list().await? } else { Vec::new() };
        let names = stored.iter().map(|it| &it.agent.name).chain(project.agent_files().iter().map(|file| &file.name));
        let names: BTreeSet<&str> = names.map(|name| &**name).collect();
        Err(Problem::invalid(format!("there is no file or agent `{named}`")).hint(suggest(&name, names, "the agents")))
    }
}

pub(crate) fn not_an_agent(file: &str) -> Problem {
    Problem::invalid(format!("{file} is not an agent")).hint("an agent's file has `kind: agent`")
}
