//! The one index of a project's YAML files, and what others can call among them.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use leat_core::tool::ToolSpec;
use leat_core::{Name, Source};

use crate::catalog::spec_of;
use crate::files;
use crate::needs::Needs;
use crate::project::Project;
use crate::sources::Search;

/// Without a `leat.toml` to mark it, a folder may be anything, so little of it is searched.
const UNMARKED_DEPTH: usize = 2;

pub(crate) struct Index {
    files: Vec<(PathBuf, Arc<Source>)>,
    published: OnceLock<Vec<Published>>,
    agents: OnceLock<Vec<AgentFile>>,
    flows: OnceLock<Vec<(String, Arc<Source>)>>,
}

/// A flow with `publish.asTool`.
pub struct Published {
    pub path: PathBuf,
    pub source: Arc<Source>,
    pub spec: ToolSpec,
    pub may_pause: bool,
}

pub struct AgentFile {
    pub name: Name,
    pub path: PathBuf,
    pub source: Arc<Source>,
}

impl Project {
    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let depth = (!self.has_settings_file).then_some(UNMARKED_DEPTH);
            let paths = self.sources.list(&self.root, Search::Tracked(depth)).into_iter();
            let paths = paths.filter(|path| files::is_yaml(path) && !files::is_test_file(path));
            let files = paths.filter_map(|path| Some((self.source(&path).ok()?, path)));
            Index {
                files: files.map(|(source, path)| (path, Arc::new(source))).collect(),
                published: OnceLock::new(),
                agents: OnceLock::new(),
                flows: OnceLock::new(),
            }
        })
    }

    /// Every YAML file but the tests. Some may be other programs'.
    pub fn yaml_files(&self) -> impl Iterator<Item = &Source> {
        self.index().files.iter().map(|(_, source)| &**source)
    }

    /// A file that lacks the word cannot have the key, so most files need not be parsed.
    fn files_with(&self, word: &'static str) -> impl Iterator<Item = (PathBuf, Arc<Source>)> {
        self.index().files.iter().filter(move |(_, source)| source.text.contains(word)).cloned()
    }

    pub fn published(&self) -> &[Published] {
        let published = |(path, source): (PathBuf, Arc<Source>)| {
            let graph = self.read_alone(&source).graph.filter(|graph| graph.published_as_tool)?;
            let needs = Needs::of(&graph);
            Some(Published {
                path,
                source,
                spec: spec_of(&graph),
                may_pause: needs.approval || !needs.agents.is_empty() || !needs.flows.is_empty(),
            })
        };
        self.index().published.get_or_init(|| self.files_with("asTool").filter_map(published).collect())
    }

    /// The published flows that go by this name, or whose files do.
    pub(crate) fn published_as(&self, name: &str) -> Vec<&Published> {
        let is_called =
            |flow: &&Published| &*flow.spec.name == name || flow.path.file_stem().is_some_and(|stem| stem == name);
        let mut found: Vec<_> = self.published().iter().filter(is_called).collect();
        if found.iter().any(|flow| self.pinned.contains(&flow.path)) {
            found.retain(|flow| self.pinned.contains(&flow.path));
        }
        found
    }

    /// Whether a name could stand for two published flows.
    pub(crate) fn has_ambiguous_published_name(&self) -> bool {
        self.published().iter().any(|flow| self.published_as(&flow.spec.name).len() > 1)
    }

    pub fn published_flow(&self, name: &str) -> Option<&Published> {
        self.may_be_a_flow(name).then(|| self.published_as(name).first().copied())?
    }

    /// Each flow with its name.
    pub fn flow_files(&self) -> &[(String, Arc<Source>)] {
        let named = |(path, source): (PathBuf, Arc<Source>)| {
            let (_, name) = leat_yaml::top_level(&source).into_iter().find(|(key, _)| key == "name")?;
            (files::FileKind::of(&path, &source) == files::FileKind::Flow).then_some((name?.to_string(), source))
        };
        self.index().flows.get_or_init(|| self.files_with("name").filter_map(named).collect())
    }

    pub fn agent_files(&self) -> &[AgentFile] {
        let agent = |(path, source): (PathBuf, Arc<Source>)| {
            let (agent, _) = self.read_alone(&source).agent?;
            Some(AgentFile { name: agent.name, path, source })
        };
        self.index().agents.get_or_init(|| self.files_with("agent").filter_map(agent).collect())
    }
}
