//! Agents: finding one by its name or its file, and giving it what its settings name.

mod skills;
mod stored;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::agent::{Agent, Base, Equipment};
use leat_core::diagnostic::suggest;
use leat_core::effect::{EquipRequest, Failure};
use leat_core::step::Step;
use leat_core::tool::{Catalog, Lookup, ToolSpec};
use leat_core::{Code, Diagnostic, Graph, Name, Source};

pub use self::stored::{AgentChange, AgentError, Edit, StoredAgent};
use crate::catalog::Unchecked;
use crate::{Flow, Problem, Project, files};

/// Unless its base says otherwise, the score below which an agent takes a passage to be beside the point.
const RELEVANCE_FLOOR: f64 = 0.3;

pub(crate) struct AgentFile {
    name: Name,
    path: PathBuf,
    source: Source,
}

impl Project {
    /// A file, or else the agent of that name.
    pub async fn open(&self, file_or_agent: &Path) -> Result<Arc<Flow>, Problem> {
        match file_or_agent.to_str().filter(|name| !file_or_agent.is_file() && !names_a_file(name)) {
            Some(name) => self
                .find_agent(name, Path::new(""))
                .await
                .and_then(|(source, path)| Ok(self.load_stored(source, path)?)),
            None => Ok(self.load(file_or_agent)?),
        }
    }

    /// A file from `folder`, a stored agent, or an agent file of the project. A stored agent has no path.
    pub(crate) async fn find_agent(&self, named: &str, folder: &Path) -> Result<(Source, PathBuf), Problem> {
        if names_a_file(named) {
            let path = folder.join(named);
            return Ok((files::read(&path, self.settings.limits.file_bytes)?, path));
        }
        let name = named.trim().to_lowercase();
        if self.has_data() {
            match self.agent(&name).await {
                Ok(stored) => return Ok((stored.source(), PathBuf::new())),
                Err(AgentError::NotFound(_)) => {}
                Err(other) => return Err(other.into()),
            }
        }
        if let Some(file) = self.agent_files().iter().find(|file| *file.name == name) {
            return Ok((file.source.clone(), file.path.clone()));
        }
        let stored = if self.has_data() { self.agents().await? } else { Vec::new() };
        let names = stored.iter().map(|it| &it.agent.name).chain(self.agent_files().iter().map(|file| &file.name));
        let names: BTreeSet<&str> = names.map(|name| &**name).collect();
        Err(Problem::invalid(format!("there is no file or agent `{named}`")).hint(suggest(&name, names, "the agents")))
    }

    fn agent_files(&self) -> &[AgentFile] {
        let named = |(path, source)| {
            let (agent, _) = self.read(&source, &Unchecked).agent?;
            Some(AgentFile { name: agent.name, path, source })
        };
        self.agent_files.get_or_init(|| self.files_mentioning("agent").filter_map(named).collect())
    }

    /// A base may yet be made, where the agent runs, so that is only a warning.
    pub(crate) async fn check_agent_bases(&self, agent: &Agent, graph: &Graph, found: &mut Vec<Diagnostic>) {
        let Some(search) = graph.nodes.iter().find(|node| matches!(node.step, Step::Retrieve(_))) else { return };
        let known: Vec<_> =
            self.stored_bases().await.into_iter().chain(self.settings.knowledge.keys().cloned()).collect();
        for base in agent.settings.knowledge_bases.iter().filter(|base| !known.iter().any(|it| **it == ***base)) {
            let hint = suggest(
                base,
                known.iter().map(String::as_str),
                &format!("make it with `leat kb add {base} PATH`; the bases here"),
            );
            found.push(
                Diagnostic::warning(Code::Unbound, search.span, format!("there is no knowledge base `{base}`"))
                    .hint(hint),
            );
        }
    }

    /// An agent that is named may yet be stored, where the flow runs, so that is only a warning.
    pub(crate) async fn check_agent_steps(&self, graph: &Graph, file: &Path, found: &mut Vec<Diagnostic>) {
        for node in &graph.nodes {
            let Step::Agent(call) = &node.step else { continue };
            if call.inline.is_some() {
                continue;
            }
            let (named, span) = (&call.agent, call.agent_span);
            let problem = match self.find_agent(named, &file.with_file_name("")).await {
                Ok((source, _)) if self.read(&source, &Unchecked).agent.is_none() => not_an_agent(&source.name),
                Err(problem) if !named.is_empty() => problem,
                _ => continue,
            };
            let diagnostic = if names_a_file(named) { Diagnostic::error } else { Diagnostic::warning };
            found.push(Diagnostic {
                hint: problem.error.hint,
                ..diagnostic(Code::UnknownAgent, span, problem.error.message)
            });
        }
    }

    /// `offline`, an MCP server is not asked, and its tools take any inputs.
    pub(crate) async fn equip(&self, request: &EquipRequest, offline: bool) -> Result<Equipment, Failure> {
        let skills = request
            .skills
            .iter()
            .map(|name| self.skill(name).map(|(skill, _)| skill))
            .collect::<Result<Vec<_>, _>>()?;
        let mut tools = Vec::<ToolSpec>::new();
        for name in request.tools.iter().chain(skills.iter().flat_map(|skill| &skill.tools)) {
            let specs = match (self.tool(name), name.strip_suffix("/*")) {
                (Lookup::Remote, _) if offline => vec![ToolSpec::unknown(name.clone())],
                (Lookup::Remote, Some(server)) => {
                    let all = self.mcp.tools(server).await?;
                    all.iter()
                        .map(|spec| ToolSpec { name: format!("{server}/{}", spec.name).into(), ..spec.clone() })
                        .collect()
                }
                _ => vec![ToolSpec { name: name.clone(), ..self.tool_spec(name).await? }],
            };
            let new: Vec<_> =
                specs.into_iter().filter(|spec| !tools.iter().any(|known| known.name == spec.name)).collect();
            tools.extend(new);
        }
        let base = |name: &Name| {
            let declared = self.settings.knowledge.get(&**name).cloned().unwrap_or_default();
            Base {
                name: name.clone(),
                instructions: declared.instructions,
                min_score: declared.min_score.unwrap_or(RELEVANCE_FLOOR),
            }
        };
        Ok(Equipment { tools, skills, bases: request.bases.iter().map(base).collect() })
    }
}

fn names_a_file(named: &str) -> bool {
    named.contains('/') || [".yaml", ".yml", ".json"].iter().any(|ending| named.to_lowercase().ends_with(ending))
}

pub(crate) fn not_an_agent(file: &str) -> Problem {
    Problem::invalid(format!("{file} is not an agent")).hint("an agent's file has `kind: agent`")
}
