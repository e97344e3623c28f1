//! The `env` values and secrets of a run: the project's, and those that the run's own file declares.

use std::path::Path;
use std::sync::Arc;

use leat_core::expr::Root;
use leat_core::machine::Start;
use leat_core::{Graph, Map, Name, Value, print};

use crate::flow::Flow;
use crate::project::Project;

impl Project {
    pub fn secret(&self, name: &str) -> Option<Name> {
        self.secrets.get(name).map(print::text)
    }

    /// The secrets that a file declares and that do not come from `LEAT_SECRET_`. Each name ends in `@` and a hash of
    /// the file's path.
    pub(crate) fn own_secrets(&self, graph: &Graph, path: &Path) -> Vec<(Name, Value)> {
        let mut secrets = Vec::new();
        for declared in &graph.secrets {
            let file = print::sha256(path.as_os_str().as_encoded_bytes());
            for (origin, value) in [("", Some(&declared.default)), ("env", self.env.get(&declared.name))] {
                // A run that is only being shown has its file with the secrets masked.
                let is_real = |text: &str| !text.is_empty() && !text.starts_with("[secret:");
                if let Some(value) = value.filter(|value| value.as_str().is_some_and(is_real)) {
                    secrets.push((format!("{}@{origin}{}", declared.name, &file[..8]).into(), value.clone()));
                }
            }
        }
        secrets
    }

    /// The project that a test runs called flows in. It has these `env` values. With `with_placeholders`, it also has a
    /// placeholder for each unset value that a called flow reads.
    pub fn for_calls_of(self: &Arc<Self>, flow: &Flow, env: &Map, with_placeholders: bool) -> Arc<Project> {
        let texts = self.texts_called_by(flow).into_iter().filter(|(file, _)| Project::names_a_file(file));
        let called: Vec<_> = texts.filter_map(|(file, text)| self.load_called(&file, &text).ok()).collect();
        if called.is_empty() {
            return self.clone();
        }
        let mut project = self.fresh_copy();
        Arc::make_mut(&mut project.env).extend(env.clone());
        for callee in called.iter().filter(|_| with_placeholders) {
            let is_declared = |name: &Name| callee.graph.env.iter().any(|it| it.name == *name);
            for (root, name) in callee.needs.values.iter().filter(|(_, name)| !is_declared(name)) {
                let (values, namespace) =
                    if *root == Root::Env { (&mut project.env, "env") } else { (&mut project.secrets, "secrets") };
                Arc::make_mut(values).entry(name.clone()).or_insert_with(|| format!("<{namespace}.{name}>").into());
            }
        }
        Arc::new(project)
    }

    /// A start with the `env` values and secrets that a graph reads. A declared one can be set by either `LEAT_ENV_` or
    /// `LEAT_SECRET_`.
    pub fn blank_start(&self, graph: &Graph) -> Start {
        let mut start = Start {
            env: self.env.clone(),
            secrets: self.secrets.clone(),
            limits: self.settings.limits.clone(),
            ..Start::default()
        };
        let given = |name: &Name| self.secrets.get(name).or_else(|| self.env.get(name));
        for declared in &graph.env {
            let value = given(&declared.name)
                .map_or(declared.default.clone(), |it| declared.ty.accept(it).unwrap_or_else(|_| it.clone()));
            Arc::make_mut(&mut start.env).insert(declared.name.clone(), value);
        }
        for declared in &graph.secrets {
            let value = given(&declared.name).or(Some(&declared.default)).filter(|value| !value.is_empty());
            Arc::make_mut(&mut start.secrets).extend(value.map(|value| (declared.name.clone(), value.clone())));
        }
        start
    }
}
