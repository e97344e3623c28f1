//! Plans: `plan.json`, and a file for each task in `.task/`.
//!
//! Models write them, and few fit the schema. So the reader is strict about what decides the order of the work, warns
//! of the rest, and keeps everything that it does not know.

mod brief;
pub mod json;
mod locks;
mod lower;
mod old;
mod order;
mod read;
mod schema;
mod task;
mod verification;

use leat_core::{Name, Value};

pub use crate::locks::locks;
pub use crate::lower::{Executor, Verify, lower, part};
pub use crate::old::split;
pub use crate::read::{Findings, PLAN_FILE, drives_execution, read, task_file};
pub use crate::task::Task;

pub struct Plan {
    /// In the new format, whatever the file's.
    pub overview: Value,
    /// In the order of `task_ids`.
    pub tasks: Vec<Task>,
    /// The tasks are inside `plan.json`.
    pub is_old: bool,
}

impl Plan {
    pub fn text(&self, key: &str) -> Name {
        text(self.overview.get(key))
    }

    /// Each task's `focus_paths` and files, once each, in the order of their first mention.
    pub fn focus_paths(&self) -> Vec<Name> {
        let all = self.tasks.iter().flat_map(|task| task.focus_paths().into_iter().chain(task.files()));
        indexmap::IndexSet::<Name>::from_iter(all).into_iter().collect()
    }
}

fn text(value: Option<&Value>) -> Name {
    value.map(leat_core::print::text).unwrap_or_default()
}

/// A list's items. Anything else but null is a list of one.
fn items(value: Option<&Value>) -> &[Value] {
    value.filter(|value| !value.is_null()).map_or(&[], |value| value.as_array().unwrap_or(std::slice::from_ref(value)))
}
