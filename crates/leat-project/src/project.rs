//! A folder of flows with its settings, at one moment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use leat_core::effect::ModelName;
use leat_core::{Limits, Map, Source, Value};
use leat_settings::{CERTIFICATE_VARIABLES, FILE_NAME, Model, PROXY_VARIABLES, Settings, TemporalSettings};

use crate::catalog::BuiltInTool;
use crate::dotenv::{self, Variables};
use crate::files;
use crate::flow::Flow;
use crate::index::Index;
use crate::problem::{Checked, Problem};
use crate::sources::{Overlay, Snapshot, Sources, Stamp};

const DOTENV: &str = ".env";

/// What a project is given from outside its files.
#[derive(Clone, Default)]
pub struct Environment {
    /// The process's environment variables.
    pub variables: Arc<Variables>,
    /// Takes every model call.
    pub model: Option<ModelName>,
    pub built_in: Arc<[BuiltInTool]>,
}

/// Files are read when they are first needed, and once.
pub struct Project {
    /// The folder of `leat.toml`, or else the one that the search began in.
    pub root: PathBuf,
    pub has_settings_file: bool,
    pub settings: Arc<Settings>,
    pub environment: Environment,
    /// The environment, over `.env`.
    pub variables: Arc<Variables>,
    /// The model that takes every call, by a flag or by LEAT_MODEL.
    pub forced_model: Option<ModelName>,
    pub env: Arc<Map>,
    pub secrets: Arc<Map>,
    pub(crate) sources: Arc<dyn Sources>,
    /// What `sources` reads through, beneath any texts that were given.
    pub(crate) snapshot: Arc<Snapshot>,
    /// Files whose text was given. They come before others that have the same name.
    pub(crate) pinned: Vec<PathBuf>,
    pub(crate) index: OnceLock<Index>,
    /// Flows that others have called, by file.
    pub(crate) called: Mutex<HashMap<String, Arc<Flow>>>,
}

/// The nearest folder at or above `path` that has a `leat.toml`, or else the folder of `path` itself.
pub fn root_of(path: &Path) -> PathBuf {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let folder = folder.canonicalize().or_else(|_| std::env::current_dir()).unwrap_or_default();
    folder.ancestors().find(|folder| folder.join(FILE_NAME).is_file()).unwrap_or(&folder).to_owned()
}

impl Project {
    pub fn open(root: PathBuf, sources: Arc<dyn Sources>, environment: Environment) -> Result<Project, Problem> {
        let read = |name: &str| {
            let path = root.join(name);
            let max_bytes = Limits::default().file_bytes;
            sources
                .is_file(&path)
                .then(|| files::as_source(&path, sources.read(&path, max_bytes), max_bytes))
                .transpose()
        };
        let settings = read(FILE_NAME)?.map(parse_settings).transpose()?;
        let variables = match read(DOTENV)? {
            Some(source) => Arc::new(with_dotenv(&source, &root, &environment.variables)?),
            None => environment.variables.clone(),
        };
        let has_settings_file = settings.is_some();
        let settings = settings.unwrap_or_default();
        let env = settings.env_values().chain(with_prefix(&variables, "LEAT_ENV_")).collect();
        // An empty secret is nearly always one that a CI system or a template failed to fill in.
        let secrets = with_prefix(&variables, "LEAT_SECRET_").filter(|(_, value)| !value.is_empty()).collect();
        let snapshot = Arc::new(Snapshot::of(sources));
        Ok(Project {
            root,
            has_settings_file,
            settings: Arc::new(settings),
            forced_model: environment
                .model
                .clone()
                .map_or_else(|| model_variable(&variables), |model| Ok(Some(model)))?,
            environment,
            variables,
            env: Arc::new(env),
            secrets: Arc::new(secrets),
            sources: snapshot.clone(),
            snapshot,
            pinned: Vec::new(),
            index: OnceLock::new(),
            called: Mutex::default(),
        })
    }

    /// The project with these texts in place of their files. It is this one, if they are the same.
    pub fn with_texts(self: &Arc<Self>, texts: HashMap<PathBuf, Arc<str>>) -> Arc<Project> {
        let are_current = texts.iter().all(|(path, text)| self.source(path).is_ok_and(|now| now.text == *text));
        if texts.is_empty() || (are_current && !self.has_ambiguous_published_name()) {
            return self.clone();
        }
        Arc::new(Project {
            pinned: texts.keys().cloned().collect(),
            sources: Arc::new(Overlay { texts, beneath: self.sources.clone() }),
            ..self.fresh_copy()
        })
    }

    /// The project with this model taking every call.
    pub fn with_model(&self, model: Option<ModelName>) -> Arc<Project> {
        Arc::new(Project { forced_model: model, ..self.fresh_copy() })
    }

    pub(crate) fn fresh_copy(&self) -> Project {
        Project {
            root: self.root.clone(),
            has_settings_file: self.has_settings_file,
            settings: self.settings.clone(),
            environment: self.environment.clone(),
            variables: self.variables.clone(),
            forced_model: self.forced_model.clone(),
            env: self.env.clone(),
            secrets: self.secrets.clone(),
            sources: self.sources.clone(),
            snapshot: self.snapshot.clone(),
            pinned: self.pinned.clone(),
            index: OnceLock::new(),
            called: Mutex::default(),
        }
    }

    /// A file's text, named by `path` as it is given.
    pub fn source(&self, path: &Path) -> Result<Source, Checked> {
        let max_bytes = self.settings.limits.file_bytes;
        let absolute = std::path::absolute(path).unwrap_or_default();
        files::as_source(path, self.sources.read(&absolute, max_bytes), max_bytes)
            .map(|it| it.at(self.sources.resolve(&absolute)))
    }

    /// The files that have changed since it read them, with their stamps now.
    pub fn outdated_files(&self) -> Vec<(PathBuf, Option<Stamp>)> {
        self.snapshot.outdated()
    }

    /// The settings' files, whether or not they are there, and the skills' files as they are now.
    pub fn other_files(&self) -> Vec<PathBuf> {
        [FILE_NAME, DOTENV].map(|name| self.root.join(name)).into_iter().chain(self.skill_files()).collect()
    }

    /// From the environment or `.env`, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).filter(|value| !value.is_empty()).cloned()
    }

    /// With the environment applied and whole paths. `None` unless there is a `[temporal]` or an address.
    pub fn temporal(&self) -> Option<TemporalSettings> {
        let address = self.variable("LEAT_TEMPORAL_ADDRESS");
        let written = self.settings.temporal.clone().or_else(|| address.as_ref().map(|_| Default::default()))?;
        let whole = |path: &Option<PathBuf>| path.as_ref().map(|path| self.root.join(path));
        Some(TemporalSettings {
            address: address.unwrap_or(written.address),
            task_queue: self.variable("LEAT_TEMPORAL_TASK_QUEUE").unwrap_or(written.task_queue),
            api_key: self.variable("LEAT_TEMPORAL_API_KEY"),
            ca_file: whole(&written.ca_file),
            cert_file: whole(&written.cert_file),
            key_file: whole(&written.key_file),
            ..written
        })
    }
}

fn parse_settings(source: Source) -> Result<Settings, Checked> {
    Settings::parse(&source).map_err(|error| Checked { source: source.into(), diagnostics: vec![*error] })
}

fn with_dotenv(source: &Source, root: &Path, environment: &Variables) -> Result<Variables, Problem> {
    // The line may hold a secret, so it is numbered but not shown.
    let mut variables = dotenv::parse(&source.text, environment).map_err(|line| {
        Problem::invalid(format!("line {line} of {} cannot be read", source.name)).hint(
            "write NAME=value, with the value in single quotes if it has spaces or a `$` or begins with `#`; a variable is `${NAME}`, and has to be set",
        )
    })?;
    // A relative path in the file is from the file's folder, wherever leat is run.
    for name in CERTIFICATE_VARIABLES {
        if let Some(value) = variables.get_mut(name).filter(|value| !value.is_empty()) {
            *value = root.join(&*value).display().to_string();
        }
    }
    // The environment wins, whichever case each side writes a proxy's variable in.
    for name in PROXY_VARIABLES {
        if environment.contains_key(name) || environment.contains_key(&name.to_lowercase()) {
            variables.retain(|written, _| !written.eq_ignore_ascii_case(name));
        }
    }
    variables.extend(environment.clone());
    Ok(variables)
}

/// The variables that begin with `prefix`, by the rest of their names.
fn with_prefix(variables: &Variables, prefix: &'static str) -> impl Iterator<Item = (leat_core::Name, Value)> {
    variables.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?.into(), value.as_str().into())))
}

fn model_variable(variables: &Variables) -> Result<Option<ModelName>, Problem> {
    let text = variables.get("LEAT_MODEL").filter(|text| !text.is_empty()).cloned();
    let model =
        text.map(Model::try_from).transpose().map_err(|fault| Problem::invalid(format!("LEAT_MODEL: {fault}")))?;
    Ok(model.map(|model| model.0))
}
