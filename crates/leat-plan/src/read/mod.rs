//! From a plan's files to a [`Plan`] and its problems.

mod dependencies;

use std::collections::HashMap;
use std::sync::Arc;

use leat_core::{Code, Diagnostic, Name, Source, Span, Value, print};

use crate::{Plan, Task, json, old, order, schema};

pub const PLAN_FILE: &str = "plan.json";

/// Each file that was read, with its problems. The first is `plan.json`.
pub type Findings = Vec<(Arc<Source>, Vec<Diagnostic>)>;

pub fn task_file(id: &str) -> String {
    format!(".task/{id}.json")
}

/// A value's file, and its JSON Pointer there.
type Place = (usize, String);

struct PlanReader {
    findings: Findings,
    /// By file, like the findings.
    indexes: Vec<json::Index>,
    strict: bool,
}

/// `open` gives a task's file by its path in the plan's folder, and `present` are the ids that have one. With `strict`,
/// what does not fit the schema is an error. There is a plan only if there is no error.
pub fn read(
    overview: Source,
    open: impl Fn(&str) -> Result<Source, String>,
    present: &[String],
    strict: bool,
) -> (Option<Plan>, Findings) {
    let mut reading = PlanReader { findings: Vec::new(), indexes: Vec::new(), strict };
    let plan = reading.plan(overview, open, present);
    reading.findings.iter_mut().for_each(|(_, found)| found.sort_by_key(|diagnostic| diagnostic.span.start));
    let is_valid = !reading.findings.iter().flat_map(|(_, found)| found).any(Diagnostic::is_error);
    (plan.filter(|_| is_valid), reading.findings)
}

/// Whether the key at a JSON Pointer, in a plan or a task of either format, decides what runs and when.
pub fn drives_execution(pointer: &str) -> bool {
    let in_task = pointer.strip_prefix("/tasks/").and_then(|rest| rest.split_once('/')).map(|(_, rest)| rest);
    let path = in_task.unwrap_or(pointer.trim_start_matches('/')).replace('/', ".");
    dependencies::is_key(&path) || matches!(&*path, "task_ids" | "tasks" | "id" | "context" | "files" | "status")
}

impl PlanReader {
    fn report(
        &mut self,
        kind: fn(Code, Span, String) -> Diagnostic,
        code: Code,
        (file, pointer): &Place,
        message: String,
        hint: impl Into<String>,
    ) {
        let (source, found) = &mut self.findings[*file];
        found.push(kind(code, self.indexes[*file].locate(&source.text, pointer), message).hint(hint));
    }

    fn parse(&mut self, source: Source) -> Option<(Value, Place)> {
        let parsed = Value::from_json(&source.text);
        let place = (self.findings.len(), String::new());
        let fault = match &parsed {
            Ok(Value::Object(_)) => None,
            Ok(other) => Some((0, format!("expected an object, found {}", other.kind()))),
            Err(error) => {
                let line = source.lines(error.line().clamp(1, source.position(source.text.len()).0), usize::MAX);
                let description = error.to_string();
                Some((
                    line.start + error.column().saturating_sub(1),
                    format!("this is not JSON: {}", description.split(" at line ").next().unwrap_or(&description)),
                ))
            }
        };
        let hint = match source.text.trim() {
            "" => "the file is empty; it must hold one JSON object",
            text if text.starts_with("```") || text.ends_with("```") => {
                "take away the Markdown fence (```) and any text around the object"
            }
            text if !text.starts_with('{') => "the file must hold one JSON object, from `{` to `}`, and nothing else",
            _ if parsed.as_ref().is_err_and(serde_json::Error::is_eof) => "the file is cut short; write the rest of it",
            _ => "JSON has no comments and no comma after a last item",
        };
        let error = fault.map(|(at, message)| {
            let at = source.text.floor_char_boundary(at);
            Diagnostic::error(Code::Syntax, (at..source.text.ceil_char_boundary(at + 1)).into(), message).hint(hint)
        });
        let is_valid = error.is_none();
        let repeated = if is_valid { json::repeated_keys(&source.text) } else { Vec::new() };
        self.findings.push((Arc::new(source), Vec::from_iter(error)));
        self.indexes.push(json::Index::default());
        for pointer in repeated {
            let kind = if drives_execution(&pointer) { Diagnostic::error } else { Diagnostic::warning };
            let message =
                format!("`{}` is here twice, with different values", pointer.rsplit('/').next().unwrap_or_default());
            self.report(kind, Code::DuplicateKey, &(place.0, pointer), message, "merge the two, or remove one");
        }
        parsed.ok().filter(|_| is_valid).map(|value| (value, place))
    }

    fn report_schema_faults(&mut self, faults: Vec<(String, String)>, (file, base): &Place) {
        let kind = if self.strict { Diagnostic::error } else { Diagnostic::warning };
        for (pointer, message) in faults {
            self.report(
                kind,
                Code::PlanSchema,
                &(*file, format!("{base}{pointer}")),
                message,
                "leat can carry the plan out as it is; other tools may not",
            );
        }
    }

    fn plan(
        &mut self,
        source: Source,
        open: impl Fn(&str) -> Result<Source, String>,
        present: &[String],
    ) -> Option<Plan> {
        let (written, root) = self.parse(source)?;
        let is_old = written.get("task_ids").is_none() && written.get("tasks").and_then(Value::as_array).is_some();
        let (overview, inline) = if is_old { old::split(&written) } else { (written, Vec::new()) };
        if is_old {
            let kind = if self.strict { Diagnostic::error } else { Diagnostic::warning };
            self.report(
                kind,
                Code::PlanSchema,
                &(0, "/tasks".into()),
                "this plan is in the old format, with its tasks inline".into(),
                "`leat plan migrate` converts it",
            );
        }
        let Some(ids) = overview.get("task_ids").and_then(Value::as_array).filter(|ids| !ids.is_empty()) else {
            let hint = "list the tasks' ids in `task_ids`; each has a file in .task/";
            self.report(
                Diagnostic::error,
                Code::MissingKey,
                &(0, "/task_ids".into()),
                "the plan has no tasks".into(),
                hint,
            );
            return None;
        };
        self.report_schema_faults(schema::of_overview(&overview), &root);
        if let Some(count) =
            overview.get("task_count").and_then(Value::as_u64).filter(|count| *count != ids.len() as u64)
        {
            let message = format!("`task_count` is {count}, and there are {}", print::count(ids.len(), "id"));
            self.report(
                Diagnostic::warning,
                Code::BadValue,
                &(0, "/task_count".into()),
                message,
                "the ids are what counts",
            );
        }
        let mut positions = HashMap::new();
        let mut found = Vec::new();
        for (position, id) in ids.iter().enumerate() {
            let listed = (0, if is_old { format!("/tasks/{position}/id") } else { format!("/task_ids/{position}") });
            let Some(id) = self.id(id, &listed, &positions) else { continue };
            positions.insert(id.clone(), found.len());
            let parsed = match inline.get(position) {
                Some(task) => Ok(Some((task.clone(), (0, format!("/tasks/{position}"))))),
                None => open(&task_file(&id)).map(|source| self.parse(source)),
            };
            let task = match parsed {
                Ok(task) => task,
                Err(fault) => {
                    self.report(
                        Diagnostic::error,
                        Code::Unreadable,
                        &listed,
                        fault,
                        format!("write {}, or take the id out", task_file(&id)),
                    );
                    None
                }
            };
            found.push((id, task));
        }
        for stray in present.iter().filter(|id| !is_old && !positions.contains_key(id.as_str())) {
            let message = format!("{} is not listed, so it will not run", task_file(stray));
            self.report(
                Diagnostic::warning,
                Code::Unused,
                &(0, "/task_ids".into()),
                message,
                "add its id, or remove the file",
            );
        }
        let read = |(id, task): (Name, Option<(Value, Place)>)| match task {
            Some((json, place)) => (self.task(id, json, &place, &positions), place),
            // A stand-in, so that the order of the others is still checked.
            None => (Task { id, json: Value::Null, depends_on: Vec::new() }, root.clone()),
        };
        let (tasks, places): (Vec<_>, Vec<_>) = found.into_iter().map(read).unzip();
        self.check_order(&tasks, &places);
        Some(Plan { overview, tasks, is_old })
    }

    /// An id names a file, so it may not lead out of the folder.
    fn id(&mut self, id: &Value, place: &Place, taken: &HashMap<Name, usize>) -> Option<Name> {
        let (code, message, hint) = match id.as_str() {
            None => (Code::WrongType, format!("expected a task's id, found {}", id.kind()), "write it in quotes"),
            Some(id) if id.trim().is_empty() || id.contains(|c: char| matches!(c, '/' | '\\') || c.is_control()) => (
                Code::BadName,
                format!("{id:?} cannot be a task's id"),
                "an id is also a file's name, such as TASK-001",
            ),
            Some(id) if taken.contains_key(id) => {
                (Code::DuplicateName, format!("`{id}` is listed twice"), "each task has an id of its own")
            }
            Some(id) => return Some(id.into()),
        };
        self.report(Diagnostic::error, code, place, message, hint);
        None
    }

    fn task(&mut self, id: Name, json: Value, place @ (file, base): &Place, positions: &HashMap<Name, usize>) -> Task {
        self.report_schema_faults(schema::of_task(&json), place);
        let mut task = Task { id, json, depends_on: Vec::new() };
        let at = |pointer: &str| (*file, format!("{base}/{pointer}"));
        if task.at("id").is_some_and(|own| own.as_str() != Some(&task.id)) {
            let message = format!("this is the file of `{}`, and its id is `{}`", task.id, task.text("id"));
            self.report(Diagnostic::error, Code::BadName, &at("id"), message, "make the two the same");
        }
        if let Some(message) = task.status_warning() {
            self.report(Diagnostic::warning, Code::BadValue, &at("status"), message, "write `completed` or `pending`");
        }
        task.depends_on = self.dependencies(&task, place, positions);
        task
    }

    fn check_order(&mut self, tasks: &[Task], places: &[Place]) {
        let dependencies = |position: usize| (places[position].0, format!("{}/depends_on", places[position].1));
        if let Some(cycle) = order::cycle(tasks) {
            let ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|position| &*tasks[*position].id).collect();
            let message = format!("these tasks wait for each other: {}", ids.join(" → "));
            self.report(
                Diagnostic::error,
                Code::Cycle,
                &dependencies(cycle[0]),
                message,
                "remove one of the dependencies",
            );
        }
        for (position, task) in tasks.iter().enumerate() {
            let Some(group) = task.at("parallel_group") else { continue };
            if let Some(other) =
                task.depends_on.iter().map(|it| &tasks[*it]).find(|other| other.at("parallel_group") == Some(group))
            {
                let message = format!("`{}` depends on `{}`, which is in its own `parallel_group`", task.id, other.id);
                self.report(
                    Diagnostic::warning,
                    Code::ConflictingKeys,
                    &dependencies(position),
                    message,
                    "the dependency holds; a group only labels",
                );
            }
        }
    }
}
