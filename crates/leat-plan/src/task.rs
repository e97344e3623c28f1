//! A task, read as real plans write it.

use leat_core::{Name, Value};

use crate::{items, text};

pub struct Task {
    pub id: Name,
    /// In the new format.
    pub json: Value,
    /// Positions among the plan's tasks.
    pub depends_on: Vec<usize>,
}

enum TaskStatus {
    Pending,
    Completed,
    /// Begun, failed or blocked.
    Unfinished(Name),
    Unknown(Name),
}

impl Task {
    pub fn at(&self, path: &str) -> Option<&Value> {
        path.split('.').try_fold(&self.json, |value, key| value.get(key)).filter(|value| !value.is_null())
    }

    pub fn text(&self, path: &str) -> Name {
        text(self.at(path))
    }

    fn texts(&self, path: &str, key: &str) -> Vec<Name> {
        items(self.at(path)).iter().filter_map(|item| item.get(key).unwrap_or(item).as_str()).map(Name::from).collect()
    }

    /// The status in its usual spelling, for showing.
    pub fn status(&self) -> Name {
        match self.parsed_status() {
            TaskStatus::Pending => "pending".into(),
            TaskStatus::Completed => "completed".into(),
            TaskStatus::Unfinished(name) | TaskStatus::Unknown(name) => name,
        }
    }

    fn parsed_status(&self) -> TaskStatus {
        match self.text("status").trim().to_lowercase().as_str() {
            "" | "pending" => TaskStatus::Pending,
            "completed" | "complete" | "done" => TaskStatus::Completed,
            name @ ("in_progress" | "active" | "failed" | "blocked") => TaskStatus::Unfinished(name.into()),
            name => TaskStatus::Unknown(name.into()),
        }
    }

    /// Warns that a task with an unknown status, such as `skipped`, will still run.
    pub fn status_warning(&self) -> Option<String> {
        matches!(self.parsed_status(), TaskStatus::Unknown(_)).then(|| {
            format!(
                "`{}` has the status `{}`, and will run: only `completed` is passed over",
                self.id,
                self.text("status")
            )
        })
    }

    pub fn is_completed(&self) -> bool {
        matches!(self.parsed_status(), TaskStatus::Completed)
    }

    pub fn focus_paths(&self) -> Vec<Name> {
        self.texts(if self.at("focus_paths").is_some() { "focus_paths" } else { "context.focus_paths" }, "path")
    }

    pub fn files(&self) -> Vec<Name> {
        Some(self.texts("files", "path"))
            .filter(|files| !files.is_empty())
            .unwrap_or_else(|| self.texts("modification_points", "file"))
    }

    /// Every path that the task changes, under any key, without a line suffix such as `:10-20` or `#L10`.
    pub fn paths(&self) -> Vec<Name> {
        let entries = ["files", "modification_points", "file"].into_iter().flat_map(|key| items(self.at(key)));
        let written = entries.filter_map(|it| it.get("path").or(it.get("file")).unwrap_or(it).as_str());
        let without_place = |path: &str| {
            let name = path.rfind(['/', '\\']).unwrap_or(0);
            let place = [":", "#L"].into_iter().filter_map(|mark| path[name..].find(mark)).min();
            Name::from(path[..place.map_or(path.len(), |at| name + at)].trim())
        };
        written.map(without_place).filter(|path| !path.is_empty()).collect()
    }

    pub fn criteria(&self) -> Vec<Name> {
        items(self.at("convergence.criteria")).iter().map(leat_core::print::text).collect()
    }

    /// A list, or a map from names.
    pub fn test_commands(&self) -> Vec<Name> {
        match self.at("test.commands").and_then(Value::as_object) {
            Some(named) => named.values().filter_map(Value::as_str).map(Name::from).collect(),
            None => self.texts("test.commands", "command"),
        }
    }

    /// The executor that it names for itself, if it does.
    pub fn executor(&self) -> Option<Name> {
        let tool = self.text("meta.execution_config.cli_tool");
        match &*self.text("meta.execution_config.method") {
            "agent" => Some("agent".into()),
            "cli" => Some(if matches!(&*tool, "" | "auto") { "codex".into() } else { tool }),
            _ => None,
        }
    }
}
