//! The `env` values and secrets of one run: the project's, and those that its own file declares.

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use leat_core::machine::Start;
use leat_core::{Graph, Map, Name, Value, print};

use crate::Project;
use crate::mask::Masker;

/// Every secret that the project has met. Files can hold secrets too, so it grows as they are read.
pub struct Known(RwLock<(Secrets, Arc<Masker>)>);

type Secrets = Vec<(Name, Value)>;

impl Known {
    pub fn new(secrets: &Map) -> Known {
        let secrets = Vec::from_iter(secrets.clone());
        let masker = Arc::new(Masker::new(&secrets));
        Known(RwLock::new((secrets, masker)))
    }

    /// Goes on masking what `earlier` did.
    pub fn inherit(&self, earlier: &Known) {
        let (known, masker) = &mut *self.0.write().unwrap_or_else(PoisonError::into_inner);
        let earlier = earlier.0.read().unwrap_or_else(PoisonError::into_inner).0.clone();
        let new: Vec<_> = earlier.into_iter().filter(|secret| !known.contains(secret)).collect();
        known.extend(new);
        *masker = Arc::new(Masker::new(known));
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).0.iter().any(|(known, _)| &**known == name)
    }
}

impl Project {
    pub(crate) fn masker(&self) -> Arc<Masker> {
        self.known_secrets.0.read().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    pub fn secret(&self, name: &str) -> Option<Name> {
        self.secrets.get(name).map(print::text)
    }

    /// A value from the store, with its secrets restored.
    pub fn unsealed(&self, sealed: &Value) -> Value {
        self.masker().unseal(sealed)
    }

    /// The secrets that a file declares and that do not come from `LEAT_SECRET_`, under names that no other file has.
    pub(crate) fn own_secrets(&self, graph: &Graph, path: &Path) -> Vec<(Name, Value)> {
        let owner = || print::sha256(path.as_os_str().as_encoded_bytes());
        let values = graph.secrets.iter().flat_map(|it| {
            [("", Some(&it.default)), ("env", self.env.get(&it.name))].map(|(from, value)| (it, from, value))
        });
        // A run that is only being shown has its file with the secrets masked.
        let real = values.filter_map(|(it, from, value)| {
            Some((
                it,
                from,
                value.filter(|it| it.as_str().is_some_and(|text| !text.is_empty() && !text.starts_with("[secret:")))?,
            ))
        });
        real.map(|(it, from, value)| (format!("{}@{from}{}", it.name, &owner()[..8]).into(), value.clone())).collect()
    }

    pub(crate) fn learn_secrets(&self, graph: &Graph, path: &Path) {
        for secret in self.own_secrets(graph, path) {
            let (known, masker) = &mut *self.known_secrets.0.write().unwrap_or_else(PoisonError::into_inner);
            // An earlier value stays masked, since a run may still hold it. The first of a name is the one restored.
            known.retain(|it| *it != secret);
            known.insert(0, secret);
            *masker = Arc::new(Masker::new(known));
        }
    }

    /// A start with the settings that a graph reads. Either kind of variable sets what the file declares.
    pub(crate) fn blank_start(&self, graph: &Graph) -> Start {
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
