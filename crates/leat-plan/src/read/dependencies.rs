//! A task's dependencies, under whichever key they are written.

use std::collections::HashMap;

use leat_core::diagnostic::suggest;
use leat_core::{Code, Diagnostic, Name, Value, print};

use super::{Place, PlanReader};
use crate::{Task, items};

const KEYS: [&str; 2] = ["depends_on", "context.depends_on"];

/// Not in the format. Planners list tasks under them, but also packages and services.
const OTHER_KEYS: [&str; 6] =
    ["dependencies", "context.dependencies", "dependsOn", "depends", "blocked_by", "blockedBy"];

pub fn is_key(path: &str) -> bool {
    KEYS.contains(&path) || OTHER_KEYS.contains(&path)
}

/// What is written under a key, each with its JSON Pointer.
fn entries<'t>(task: &'t Task, key: &'t str) -> impl Iterator<Item = (String, &'t Value)> {
    let is_blank =
        |value: &Value| value.as_str().map_or(value.is_empty() && value.as_f64().is_none(), |it| it.trim().is_empty());
    let all = items(task.at(key)).iter().enumerate().filter(move |(_, value)| !is_blank(value));
    all.map(move |(index, value)| (format!("/{}/{index}", key.replace('.', "/")), value))
}

/// Whether the text holds a task's id, or a word that differs from the id `own` only in its trailing number.
fn mentions_a_task(text: &str, own: &str, positions: &HashMap<Name, usize>) -> bool {
    let stem = |id: &str| id.trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).filter(|word| !word.is_empty());
    words.any(|word| positions.contains_key(word) || stem(word) == stem(own))
}

impl PlanReader {
    pub(super) fn dependencies(
        &mut self,
        task: &Task,
        (file, base): &Place,
        positions: &HashMap<Name, usize>,
    ) -> Vec<usize> {
        let is_declared = KEYS.iter().any(|key| task.at(key).is_some());
        let has_some = KEYS.iter().any(|key| entries(task, key).next().is_some());
        let mut found = indexmap::IndexSet::new();
        for key in KEYS.into_iter().chain(OTHER_KEYS) {
            for (pointer, entry) in entries(task, key) {
                if let Some(position) = entry.as_str().and_then(|id| positions.get(id)) {
                    found.insert(*position);
                    continue;
                }
                let named = print::text(entry);
                let place = (*file, format!("{base}{pointer}"));
                if KEYS.contains(&key) {
                    let mut ids = Vec::from_iter(positions.keys().map(|id| &**id));
                    ids.sort_by_key(|id| positions[*id]);
                    let message = format!("`{}` depends on `{named}`, which is no task of the plan", task.id);
                    self.report(
                        Diagnostic::error,
                        Code::UnknownName,
                        &place,
                        message,
                        suggest(&named, ids, "its tasks"),
                    );
                } else {
                    let may_be_meant = !is_declared || (!has_some && mentions_a_task(&named, &task.id, positions));
                    self.report(
                        if may_be_meant { Diagnostic::error } else { Diagnostic::warning },
                        Code::UnknownName,
                        &place,
                        format!("`{named}` in `{key}` is no task's id, so `{}` cannot wait for it", task.id),
                        "list the ids of the tasks that it waits for in `depends_on`",
                    );
                }
            }
        }
        found.into_iter().collect()
    }
}
