//! The projects of many files, each read once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use leat_core::effect::ModelName;
use leat_project::{Problem, root_of};
use leat_runtime::{Overrides, Runtime};

#[derive(Default)]
pub struct Projects {
    model: Option<ModelName>,
    by_root: HashMap<PathBuf, Runtime>,
}

impl Projects {
    pub fn with_model(model: Option<ModelName>) -> Projects {
        Projects { model, ..Projects::default() }
    }

    pub fn of(&mut self, file: &Path) -> Result<&Runtime, Problem> {
        let overrides = Overrides { model: self.model.clone(), ..Overrides::default() };
        Ok(match self.by_root.entry(root_of(file)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Runtime::open(file, overrides)?),
        })
    }
}
