//! A folder of flows with its settings, and the services that its runs share.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use etcetera::BaseStrategy;
use leat_core::effect::ModelName;
use leat_core::{Limits, Map, Value};
use leat_knowledge::Knowledge;
use leat_model::{Models, Routes};
use leat_net::Net;
use leat_sandbox::Sandbox;
use leat_store::{Database, Files, Store};
use leat_tools::Mcp;

use crate::agents::AgentFile;
use crate::catalog::Published;
use crate::history::History;
use crate::secrets::Known;
use crate::settings::{self, Model, Settings};
use crate::{Checked, Flow, Problem, files, variables};

const DEFAULT_RERANKER: &str = "hf:cross-encoder/ms-marco-MiniLM-L6-v2";

pub struct Project {
    /// The folder of `leat.toml`, or else the one that the search began in.
    pub root: PathBuf,
    pub settings: Settings,
    pub sandbox: Sandbox,
    /// The data folder.
    pub home: Option<PathBuf>,
    pub keeps_history: bool,
    pub(crate) database: Option<Database>,
    pub(crate) history: OnceLock<Result<History, Problem>>,
    pub(crate) env: Arc<Map>,
    pub(crate) secrets: Arc<Map>,
    pub(crate) known_secrets: Known,
    pub(crate) net: Arc<Net>,
    pub(crate) models: Arc<Models>,
    pub files: Files,
    /// Texts that stand in for files which are broken now.
    pub(crate) last_good: HashMap<PathBuf, Arc<str>>,
    /// Only while a plan is written or run.
    pub(crate) workspace: OnceLock<leat_tools::Workspace>,
    /// As a command set it.
    forced_model: Option<ModelName>,
    pub(crate) mcp: Mcp,
    pub(crate) disk: OnceLock<Result<Arc<Store>, Problem>>,
    knowledge: OnceLock<Knowledge>,
    pub(crate) published: OnceLock<Vec<Published>>,
    pub(crate) agent_files: OnceLock<Vec<AgentFile>>,
    /// Flows that others have called, by file.
    pub(crate) callees: Mutex<HashMap<String, Arc<Flow>>>,
}

/// What a command sets, over the environment and `leat.toml`.
#[derive(Default)]
pub struct Overrides {
    /// Takes every model call.
    pub model: Option<ModelName>,
    pub no_history: bool,
    /// A store that is open already, in place of the project's own.
    pub history: Option<History>,
}

/// The nearest folder at or above `path` that has a `leat.toml`, or else the folder of `path` itself.
pub fn root_of(path: &Path) -> PathBuf {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let folder = folder.canonicalize().or_else(|_| std::env::current_dir()).unwrap_or_default();
    folder.ancestors().find(|folder| folder.join(settings::FILE_NAME).is_file()).unwrap_or(&folder).to_owned()
}

impl Project {
    /// Finds the project of a file or folder.
    pub fn find(path: &Path, overrides: Overrides) -> Result<Arc<Project>, Problem> {
        Project::new(path, overrides).map(Arc::new)
    }

    /// The project as its files are now, on the same store.
    pub fn reloaded(&self, last_good: HashMap<PathBuf, Arc<str>>) -> Result<Arc<Project>, Problem> {
        let overrides = Overrides {
            model: self.forced_model.clone(),
            no_history: !self.keeps_history,
            history: Some(self.history()?),
        };
        let (disk, files, home) = (self.disk.clone(), self.files.clone(), self.home.clone());
        let project = Project { disk, files, home, last_good, ..Project::new(&self.root, overrides)? };
        project.known_secrets.inherit(&self.known_secrets);
        Ok(Arc::new(project))
    }

    /// Those that [`Project::reloaded`] reads, whether or not they are there.
    pub fn settings_files(&self) -> [PathBuf; 2] {
        [settings::FILE_NAME, ".env"].map(|name| self.root.join(name))
    }

    /// From the environment or `.env`.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.models.routes.variables.get(name).filter(|value| !value.is_empty()).cloned()
    }

    pub fn net(&self) -> &Net {
        &self.net
    }

    /// The model that takes a call for `named`, by the settings.
    pub fn model_for(&self, named: Option<&ModelName>) -> Option<ModelName> {
        self.models.routes.locate(named).ok().map(|target| target.name)
    }

    fn new(path: &Path, Overrides { model, no_history, history }: Overrides) -> Result<Project, Problem> {
        let root = root_of(path);
        let file = Some(root.join(settings::FILE_NAME)).filter(|file| file.is_file());
        let settings = file.as_deref().map(read_settings).transpose()?.unwrap_or_default();
        let variables = Arc::new(variables::read(&root.join(".env"))?);

        let prefixed = |prefix: &'static str| {
            variables
                .iter()
                .filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?.into(), value.as_str().into())))
        };
        let from_file = settings.env.iter().map(|(name, value)| (name.as_str().into(), settings::value_of(value)));
        let env = from_file.chain(prefixed("LEAT_ENV_")).collect();
        // An empty secret is nearly always one that a CI system or a template failed to fill in.
        let secrets: Map = prefixed("LEAT_SECRET_").filter(|(_, value): &(_, Value)| !value.is_empty()).collect();
        let allow_hosts = match variables.get("LEAT_ALLOW_HOSTS") {
            Some(hosts) => hosts.split(',').map(str::to_owned).collect(),
            None => settings.allow_hosts.clone(),
        };
        let net = Arc::new(Net::new(allow_hosts, settings.limits.response_bytes).with_variables(&variables));
        let routes = Routes {
            forced: model.clone().map_or_else(|| model_variable(&variables), |model| Ok(Some(model)))?,
            default: settings.model.clone().map(|model| model.0),
            remap: settings.remap.iter().map(|(pattern, model)| (pattern.clone(), model.0.clone())).collect(),
            providers: settings.providers.clone(),
            variables: variables.clone(),
        };
        let home = home(&root, file.is_some(), &variables);
        let cache = etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("leat/models"));
        let models = Arc::new(Models::new(routes, net.clone(), settings.limits.clone(), root.clone(), cache));
        let variable = |name: &str| variables.get(name).filter(|value| !value.is_empty());
        let database = variable("LEAT_DATABASE_URL").or(settings.database_url.as_ref()).map(|url| Database {
            url: url.clone(),
            folder: root.clone(),
            cert_file: variable("SSL_CERT_FILE").map(PathBuf::from),
        });
        let shared =
            database.as_ref().map(Store::shared).transpose().map_err(|error| error.at("`database_url`"))?.map(Arc::new);
        let mcp = Mcp::new(settings.mcp.clone(), root.clone(), variables.clone(), net.clone());
        let masked = secrets.clone().into_iter().chain(mcp.secrets()).collect();
        Ok(Project {
            database,
            last_good: HashMap::new(),
            forced_model: model,
            workspace: OnceLock::new(),
            files: Files::new(&home.clone().unwrap_or_else(|| root.join(".leat")))
                .shared_through(shared.clone().filter(|_| !no_history)),
            mcp,
            disk: shared.map_or_else(OnceLock::new, |store| Ok(store).into()),
            knowledge: OnceLock::new(),
            published: OnceLock::new(),
            agent_files: OnceLock::new(),
            callees: Mutex::default(),
            sandbox: Sandbox::new(settings.code.clone(), root.clone(), home.iter().chain([&root]).cloned().collect()),
            home,
            keeps_history: !no_history,
            history: history.map_or_else(OnceLock::new, |history| Ok(history).into()),
            root,
            env: Arc::new(env),
            known_secrets: Known::new(&masked),
            secrets: Arc::new(secrets),
            models,
            net,
            settings,
        })
    }

    pub fn knowledge(&self) -> Result<&Knowledge, Problem> {
        let (store, Settings { knowledge, reranker, limits, .. }) = (self.disk()?, &self.settings);
        let reranker = reranker.clone().unwrap_or_else(|| DEFAULT_RERANKER.into());
        Ok(self.knowledge.get_or_init(|| {
            Knowledge::new(store, self.models.clone(), self.root.clone(), knowledge.clone(), reranker, limits.clone())
        }))
    }

    /// Whether a command that is run in the current folder would find this project's history.
    pub fn is_found_from_here(&self) -> bool {
        let url = |project: &Project| project.database.as_ref().map(|database| database.url.clone());
        Project::find(Path::new("."), Overrides::default())
            .is_ok_and(|here| here.home == self.home && url(&here) == url(self))
    }
}

fn home(root: &Path, has_settings: bool, variables: &BTreeMap<String, String>) -> Option<PathBuf> {
    match variables.get("LEAT_HOME").filter(|home| !home.is_empty()) {
        Some(home) => std::path::absolute(home).ok(),
        None if has_settings => Some(root.join(".leat")),
        None => etcetera::choose_base_strategy().ok().map(|folders| folders.data_dir().join("leat")),
    }
}

fn model_variable(variables: &BTreeMap<String, String>) -> Result<Option<ModelName>, Problem> {
    let text = variables.get("LEAT_MODEL").filter(|text| !text.is_empty()).cloned();
    let model =
        text.map(Model::try_from).transpose().map_err(|fault| Problem::invalid(format!("LEAT_MODEL: {fault}")))?;
    Ok(model.map(|model| model.0))
}

fn read_settings(path: &Path) -> Result<Settings, Checked> {
    let source = files::read(path, Limits::default().file_bytes)?;
    Settings::parse(&source).map_err(|error| Checked { source: source.into(), diagnostics: vec![*error] })
}
