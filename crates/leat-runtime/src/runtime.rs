//! One version of a project, with the services that its runs use.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::effect::ModelName;
use leat_knowledge::Knowledge;
use leat_project::{BuiltInTool, Disk, Environment, Problem, Project, Sources, root_of};
use leat_sandbox::Sandbox;
use leat_tools::{BUILT_IN, Workspace};

use crate::secrets::Masker;
use crate::services::{History, Services, Stores};
use crate::spending::{CostCap, ReplyCache};

/// It is cheap to clone. A run keeps the one that it began with.
#[derive(Clone)]
pub struct Runtime {
    pub project: Arc<Project>,
    pub services: Arc<Services>,
    /// The folder whose files a plan's agents work on. Its tools take the place of all others.
    pub workspace: Option<Arc<Workspace>>,
    pub cap: Option<Arc<CostCap>>,
    pub cache: Option<Arc<dyn ReplyCache>>,
}

/// What a command sets, over the environment and `leat.toml`.
#[derive(Default)]
pub struct Overrides {
    /// Takes every model call.
    pub model: Option<ModelName>,
    pub no_history: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Running,
    /// For clients on other machines.
    Serving,
    /// The project may be a stranger's, so no program that it names is started.
    Checking,
    /// The same, and no database on the network is asked either.
    Editing,
}

/// The project of a file or folder, as it is on the disk and in this process's environment.
pub fn open_project(path: &Path, model: Option<ModelName>) -> Result<Project, Problem> {
    Project::open(root_of(path), Arc::new(Disk), environment(model))
}

fn environment(model: Option<ModelName>) -> Environment {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Environment {
        variables: Arc::new(variables.collect()),
        built_in: BUILT_IN.iter().map(|tool| BuiltInTool { name: tool.name, spec: tool.spec }).collect(),
        model,
    }
}

impl Runtime {
    /// For the project of a file or folder.
    pub fn open(path: &Path, overrides: Overrides) -> Result<Runtime, Problem> {
        Runtime::open_on(Arc::new(Disk), path, overrides)
    }

    pub fn open_on(sources: Arc<dyn Sources>, path: &Path, overrides: Overrides) -> Result<Runtime, Problem> {
        let project = Project::open(root_of(path), sources, environment(overrides.model))?;
        let mut stores = match overrides.purpose {
            Purpose::Editing => Stores::offline(&project)?,
            _ => Stores::of(&project, !overrides.no_history)?,
        };
        if overrides.purpose == Purpose::Serving {
            stores.files = stores.files.without_copies();
        }
        let mut services = Services::new(&project, stores);
        if matches!(overrides.purpose, Purpose::Checking | Purpose::Editing) {
            services.sandbox = Arc::new(Sandbox::for_parsing(project.settings.code.clone()));
        }
        Ok(Runtime::of(project, services))
    }

    pub(crate) fn new(project: Project, stores: Stores) -> Runtime {
        let services = Services::new(&project, stores);
        Runtime::of(project, services)
    }

    fn of(project: Project, services: Services) -> Runtime {
        Runtime { project: Arc::new(project), services: Arc::new(services), workspace: None, cap: None, cache: None }
    }

    /// With a cap, in US dollars, that all its runs share.
    pub fn with_max_cost(self, dollars: Option<f64>) -> Runtime {
        Runtime { cap: dollars.map(|dollars| Arc::new(CostCap::new(dollars))), ..self }
    }

    /// With this model taking every call.
    pub fn with_model(&self, model: Option<ModelName>) -> Runtime {
        if model == self.project.forced_model {
            self.clone()
        } else {
            self.with_project(self.project.with_model(model))
        }
    }

    /// With the project's files as they are now.
    pub fn reloaded(&self) -> Result<Runtime, Problem> {
        let project = Project::open(self.project.root.clone(), Arc::new(Disk), self.project.environment.clone())?;
        Ok(self.with_project(Arc::new(project)))
    }

    pub(crate) fn with_project(&self, project: Arc<Project>) -> Runtime {
        Runtime { services: Arc::new(self.services.updated(&self.project, &project)), project, ..self.clone() }
    }

    /// With these texts in place of their files.
    pub fn with_texts(&self, texts: HashMap<PathBuf, Arc<str>>) -> Runtime {
        Runtime { project: self.project.with_texts(texts), ..self.clone() }
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.services.secrets.masker()
    }

    pub fn history(&self) -> Result<History, Problem> {
        self.services.stores.history()
    }

    pub fn knowledge(&self) -> Result<&Knowledge, Problem> {
        self.services.knowledge(&self.project)
    }
}
