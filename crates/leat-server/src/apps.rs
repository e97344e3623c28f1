//! The apps that are served: the files under a folder, read again when they change, and the stored agents.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use leat_core::Map;
use leat_core::graph::{AppMode, Kind};
use leat_core::input::Input;
use leat_core::lock;
use leat_project::files::is_test_file;
use leat_project::{Checked, Disk, Flow, Problem, Project, Sources, Stamp, files, root_of};
use leat_runtime::agents::{AgentError, Agents};
use leat_runtime::runs::{LiveRun, Owner, Rejection, log_problem};
use leat_runtime::{RunRequest, Runtime, checks, conversations_of, pinned_text, scope_of};
use leat_settings as settings;

use crate::Server;
use crate::auth::Caller;
use crate::error::{ApiError, Result};

/// One version of an app. A run keeps it for as long as it needs.
#[derive(Clone)]
pub struct App {
    pub name: String,
    pub flow: Arc<Flow>,
    pub runtime: Runtime,
    /// The inputs that the caller's key or link pins.
    pub pinned: Map,
    /// The id of that key, if it has a daily budget.
    pub budget_key: Option<String>,
}

impl App {
    /// What its uploads are stored under.
    pub fn scope(&self) -> String {
        scope_of(&self.name, &self.pinned)
    }

    /// What its conversations are stored under.
    pub fn conversations(&self) -> String {
        conversations_of(&self.scope())
    }

    /// Those that the caller gives.
    pub fn open_inputs(&self) -> Vec<Input> {
        self.flow.graph.inputs.iter().filter(|input| !self.pinned.contains_key(&input.name)).cloned().collect()
    }

    /// Whether a run is one of this app's, and has the inputs that are pinned.
    pub fn has(&self, run: &Owner) -> bool {
        run.app == self.name && (self.pinned.is_empty() || run.pinned == pinned_text(&self.pinned))
    }
    /// In Dify's terms.
    pub fn mode(&self) -> AppMode {
        let graph = &self.flow.graph;
        let usual = if graph.kind == Kind::Workflow { AppMode::Workflow } else { AppMode::AdvancedChat };
        graph.dify_mode.unwrap_or(if self.flow.agent.is_some() { AppMode::AgentChat } else { usual })
    }

    /// What anyone may be told of it. An agent's description is its task, which is part of its prompt.
    pub fn public_description(&self) -> Option<&str> {
        self.flow.graph.description.as_deref().filter(|_| self.flow.agent.is_none())
    }

    pub fn is_chat(&self) -> bool {
        !matches!(self.mode(), AppMode::Workflow | AppMode::Completion)
    }
}

pub struct AppFile {
    pub path: PathBuf,
    /// The last version that had no errors.
    pub flow: Option<Arc<Flow>>,
    /// The file as it is now.
    pub checked: Checked,
}

/// What tells whether the files have changed.
#[derive(Clone, PartialEq)]
struct Stamps {
    /// The apps' files, the settings and the skills.
    watched: Vec<(PathBuf, Option<Stamp>)>,
    /// Any other files that have changed since the project read them.
    outdated: Vec<(PathBuf, Option<Stamp>)>,
}

pub struct Apps {
    pub runtime: Runtime,
    /// By the stem of the file's name.
    pub files: BTreeMap<String, AppFile>,
    stamps: Mutex<Stamps>,
    /// Stored agents as they were last read, with their revisions.
    agents: Mutex<HashMap<String, (i64, Arc<Flow>)>>,
}

fn app_paths(folder: &Path) -> Vec<PathBuf> {
    files::under(folder, |path| !is_test_file(path))
}

fn stamps(project: &Project, folder: &Path) -> Stamps {
    let paths = app_paths(folder).into_iter().chain(project.other_files());
    Stamps {
        watched: paths.map(|path| (path.clone(), Disk.stamp(&path))).collect(),
        outdated: project.outdated_files(),
    }
}

impl Apps {
    /// An app that has no file is a stored agent.
    pub fn is_agent(&self, name: &str) -> bool {
        self.files.get(name).is_none_or(|file| file.flow.as_ref().is_some_and(|flow| flow.agent.is_some()))
    }

    pub async fn load(runtime: Runtime, folder: &Path, before: Option<&Apps>) -> Apps {
        let project = &runtime.project;
        let stamps = stamps(project, folder);
        let mut files = BTreeMap::<String, AppFile>::new();
        for path in &app_paths(folder) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let earlier = before.and_then(|apps| apps.files.get(&name)).filter(|it| it.path == *path);
            if earlier.is_none() && !files::is_app_file(path) {
                continue;
            }
            if let Some(first) = files.get(&name) {
                let first = first.path.display();
                tracing::error!(file = %path.display(), "it is not served, since {first} is app `{name}` too");
                continue;
            }
            let its_root = root_of(path);
            if earlier.is_none() && its_root != project.root && its_root.join(settings::FILE_NAME).exists() {
                let hint = format!("to use them, serve {} by itself", its_root.display());
                tracing::warn!(file = %path.display(), hint, "the settings of its own folder do not count here");
            }
            let checked = checks::check(&runtime, path).await;
            if earlier.is_none_or(|it| it.checked.diagnostics != checked.diagnostics) {
                log_diagnostics(&checked);
            }
            let flow = project.load(path).ok().or_else(|| earlier?.flow.clone());
            flow.iter().for_each(|flow| runtime.services.secrets.learn(&flow.own_secrets));
            files.insert(name, AppFile { path: path.clone(), flow, checked });
        }
        // A flow that is used as a tool keeps its last good version too.
        let outdated = files
            .values()
            .filter_map(|it| it.flow.as_ref().filter(|_| it.checked.diagnostics.iter().any(|it| it.is_error())));
        let outdated = outdated.flat_map(|flow| flow.source.included().into_iter().chain([flow.source.clone()]));
        let runtime = runtime.with_texts(outdated.map(|file| (file.path.clone(), file.text.clone())).collect());
        Agents::of(&runtime).apply_files().await.iter().filter(|it| it.error.shown.is_none()).for_each(log_problem);
        Apps { runtime, files, stamps: Mutex::new(stamps), agents: Mutex::default() }
    }
}

fn log_diagnostics(checked: &Checked) {
    for (it, diagnostic) in checked.located().zip(&checked.diagnostics) {
        match diagnostic.is_error() {
            true => tracing::error!(file = it.file, line = it.line, code = it.code, hint = it.hint, "{}", it.message),
            false => tracing::warn!(file = it.file, line = it.line, code = it.code, hint = it.hint, "{}", it.message),
        }
    }
}

impl Server {
    pub(crate) async fn reload_if_changed(&self) {
        let apps = self.apps();
        let folder = self.folder.clone();
        let project = apps.runtime.project.clone();
        let shortages = Disk::shortages();
        let Ok(now) = tokio::task::spawn_blocking(move || stamps(&project, &folder)).await else { return };
        if *lock(&apps.stamps) == now || Disk::shortages() > shortages {
            return;
        }
        let reloaded = match apps.runtime.reloaded() {
            Ok(runtime) => Ok(Apps::load(runtime, &self.folder, Some(&apps)).await),
            Err(problem) => Err(problem),
        };
        match reloaded {
            // Files may seem to have gone, so it is tried again later.
            _ if Disk::shortages() > shortages => {}
            Ok(reloaded) => {
                // These are from before the settings were read, so an edit made since then is noticed.
                *lock(&reloaded.stamps) = Stamps { outdated: Vec::new(), ..now };
                let count = reloaded.files.len();
                self.runs.set_runtime(reloaded.runtime.clone());
                *lock(&self.apps) = Arc::new(reloaded);
                *lock(&self.settings_fault) = None;
                tracing::info!(apps = count, "reloaded");
            }
            Err(problem) => {
                *lock(&apps.stamps) = now;
                log_problem(&problem);
                *lock(&self.settings_fault) = Some(*problem.error);
            }
        }
    }

    /// A file by its stem, or a stored agent by its name. For an agent's file, it is the stored agent that answers.
    pub(crate) async fn app(&self, name: &str) -> Result<App> {
        let apps = self.apps();
        let app =
            |flow| App { name: name.into(), flow, runtime: apps.runtime.clone(), pinned: Map::new(), budget_key: None };
        let agent = match apps.files.get(name).map(|file| file.flow.as_ref()) {
            Some(None) => {
                return Err(ApiError::new(
                    400,
                    "app_unavailable",
                    format!("app `{name}` has errors, which the server's log shows"),
                ));
            }
            Some(Some(flow)) if flow.agent.is_none() => return Ok(app(flow.clone())),
            Some(Some(flow)) => &*flow.graph.name,
            None => name,
        };
        let stored = Agents::of(&apps.runtime).get(agent).await.map_err(|error| {
            if matches!(error, AgentError::NotFound(_)) { ApiError::not_found("app") } else { error.into() }
        })?;
        let known = lock(&apps.agents)
            .get(agent)
            .filter(|(revision, _)| *revision == stored.revision)
            .map(|(_, flow)| flow.clone());
        let flow = known
            .map_or_else(|| apps.runtime.project.load_source(stored.source(), PathBuf::new()), Ok)
            .map_err(|checked| ApiError::from(Problem::from(checked)).with_code(400, "app_unavailable"))?;
        lock(&apps.agents).insert(agent.into(), (stored.revision, flow.clone()));
        Ok(app(flow))
    }

    /// See [`leat_runtime::Runs::start`].
    pub(crate) async fn start(&self, app: &App, request: RunRequest, streams: bool) -> Result<Arc<LiveRun>> {
        let request = RunRequest {
            served_as: Some(app.name.clone()),
            pinned: app.pinned.clone(),
            budget_key: app.budget_key.clone(),
            ..request
        };
        Ok(self.runs.start(app.runtime.clone(), app.flow.clone(), request, streams).await?)
    }

    /// A run of this app and, if one is named, of this user.
    pub(crate) async fn own_run(&self, app: &App, run_id: &str, user: Option<&str>) -> Result<Owner> {
        let owner = self.runs.owner_of(run_id).await?;
        let is_theirs = app.has(&owner) && user.is_none_or(|user| user == owner.user);
        Ok(is_theirs.then_some(owner).ok_or(Rejection::NoSuchRun)?)
    }

    /// Not an agent that is unpublished.
    pub(crate) async fn public_app(&self, name: &str) -> Result<App> {
        let app = self.app(name).await?;
        let is_public = app.flow.agent.as_ref().is_none_or(|agent| agent.settings.published);
        is_public
            .then_some(app)
            .ok_or_else(|| ApiError::new(404, "not_found", format!("agent `{name}` is not published")))
    }

    /// The files, and then the stored agents that have none.
    pub(crate) async fn app_names(&self) -> Result<Vec<String>> {
        let apps = self.apps();
        let has_a_file = |name: &str| {
            apps.files.iter().any(|(stem, file)| {
                stem == name || file.flow.iter().any(|it| it.agent.is_some() && &*it.graph.name == name)
            })
        };
        let stored = Agents::of(&apps.runtime)
            .list()
            .await?
            .into_iter()
            .map(|it| it.agent.name.to_string())
            .filter(|name| !has_a_file(name));
        Ok(apps.files.keys().cloned().chain(stored).collect())
    }

    /// Those that a caller may use.
    pub(crate) async fn public_apps(&self, caller: &Caller) -> Result<Vec<App>> {
        let names = if let Caller::App(name, _) = caller { vec![name.clone()] } else { self.app_names().await? };
        let mut apps = Vec::new();
        for name in names {
            apps.extend(self.public_app(&name).await.map(|app| caller.pin(app)));
        }
        Ok(apps)
    }
}
