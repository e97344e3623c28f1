//! The secrets that this process has met: masked in what is shown, and sealed in what is stored.

mod mask;
mod reach;

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use leat_core::{Name, Value};

pub use self::mask::{Masker, masked, shown_name};

/// Files can hold secrets too, so it grows as they are run. It never shrinks, since a run may still hold an old value.
pub struct Secrets {
    local_files: String,
    known: RwLock<Known>,
}

struct Known {
    /// The first of a name is the one that is restored from the store.
    secrets: Vec<(Name, Value)>,
    masker: Arc<Masker>,
}

impl Secrets {
    pub fn new(local_files: String) -> Secrets {
        let masker = Arc::new(Masker::default().hiding_files_in(&local_files));
        Secrets { local_files, known: RwLock::new(Known { secrets: Vec::new(), masker }) }
    }

    /// Makes these the current values of their names.
    pub fn learn(&self, current: &[(Name, Value)]) {
        let is_current =
            |secret: &(Name, Value)| self.known().secrets.iter().find(|(name, _)| *name == secret.0) == Some(secret);
        if current.iter().all(is_current) {
            return;
        }
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        known.secrets.retain(|secret| !current.contains(secret));
        known.secrets.splice(..0, current.iter().cloned());
        known.masker = Arc::new(Masker::new(&known.secrets).hiding_files_in(&self.local_files));
    }

    pub fn has(&self, name: &str) -> bool {
        self.known().secrets.iter().any(|(known, _)| &**known == name)
    }

    pub fn masker(&self) -> Arc<Masker> {
        self.known().masker.clone()
    }

    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }
}
