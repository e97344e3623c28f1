//! Opening the projects of the files that a command names.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::effect::ModelName;
use leat_project::{Problem, root_of};
use leat_runtime::spending::CostCap;
use leat_runtime::{Overrides, Purpose, Runtime};

/// For a command that is about what is stored, where an empty store could be a surprise.
pub fn open_store(folder: &Path, overrides: Overrides) -> Result<Runtime, Problem> {
    let runtime = Runtime::open(folder, overrides)?;
    runtime.services.stores.shared_store_notice().inspect(|notice| crate::output::warning(notice));
    Ok(runtime)
}

/// For a command that runs a flow. It warns about the shared store only until the folder has its own.
pub fn open_to_run(file: &Path, model: Option<ModelName>, no_history: bool) -> Result<Runtime, Problem> {
    let runtime = Runtime::open(file, Overrides { model, no_history, ..Overrides::default() })?;
    let stores = &runtime.services.stores;
    stores
        .shared_store_notice()
        .filter(|_| !no_history && !stores.has_data())
        .inspect(|notice| crate::output::warning(notice));
    Ok(runtime)
}

#[derive(Default)]
pub struct Projects {
    model: Option<ModelName>,
    purpose: Purpose,
    cap: Option<Arc<CostCap>>,
    by_root: HashMap<PathBuf, Runtime>,
}

impl Projects {
    pub fn with_model(model: Option<ModelName>) -> Projects {
        Projects { model, ..Projects::default() }
    }

    pub fn for_checking() -> Projects {
        Projects { purpose: Purpose::Checking, ..Projects::default() }
    }

    /// All the projects share the cap.
    pub fn with_max_cost(self, dollars: Option<f64>) -> Projects {
        Projects { cap: dollars.map(|dollars| Arc::new(CostCap::new(dollars))), ..self }
    }

    pub fn of(&mut self, file: &Path) -> Result<&Runtime, Problem> {
        let overrides = Overrides { model: self.model.clone(), purpose: self.purpose, ..Overrides::default() };
        Ok(match self.by_root.entry(root_of(file)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Runtime { cap: self.cap.clone(), ..Runtime::open(file, overrides)? }),
        })
    }
}
