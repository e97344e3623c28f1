//! From a plan's files to a [`Plan`] and its problems.

use std::collections::HashMap;
use std::sync::Arc;

use leat_core::diagnostic::suggest;
use leat_core::{Code, Diagnostic, Name, Source, Span, Value, print};

use crate::{Plan, Task, items, json, old, order, schema};

pub const PLAN_FILE: &str = "plan.json";

/// Each file that was read, with its problems. The first is `plan.json`.
pub type Findings = Vec<(Arc<Source>, Vec<Diagnostic>)>;

pub fn task_file(id: &str) -> String {
    format!(".task/{id}.json")
}

/// A value's file, and its JSON Pointer there.
type Place = (usize, String);

struct Reading {
    findings: Findings,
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
    let mut reading = Reading { findings: Vec::new(), strict };
    let plan = reading.plan(overview, open, present);
    reading.findings.iter_mut().for_each(|(_, found)| found.sort_by_key(|diagnostic| diagnostic.span.start));
    let is_sound = !reading.findings.iter().flat_map(|(_, found)| found).any(Diagnostic::is_error);
    (plan.filter(|_| is_sound), reading.findings)
}

impl Reading {
    fn report(
        &mut self,
        kind: fn(Code, Span, String) -> Diagnostic,
        code: Code,
        (file, pointer): &Place,
        message: String,
        hint: impl Into<String>,
    ) {
        let (source, found) = &mut self.findings[*file];
        found.push(kind(code, json::locate(&source.text, pointer), message).hint(hint));
    }

    fn parse(&mut self, source: Source) -> Option<(Value, Place)> {
        let (parsed, place) = (Value::from_json(&source.text), (self.findings.len(), String::new()));
        let fault = match &parsed {
            Ok(Value::Object(_)) => None,
            Ok(other) => Some((0, format!("expected an object, found {}", other.kind()))),
            Err(error) => {
                let line = source.lines(error.line().clamp(1, source.position(source.text.len()).0), usize::MAX);
                let said = error.to_string();
                Some((
                    line.start + error.column().saturating_sub(1),
                    format!("this is not JSON: {}", said.split(" at line ").next().unwrap_or(&said)),
                ))
            }
        };
        let error = fault.map(|(at, message)| {
            let at = source.text.floor_char_boundary(at);
            Diagnostic::error(Code::Syntax, (at..source.text.ceil_char_boundary(at + 1)).into(), message)
                .hint("JSON has no comments and no comma after a last item")
        });
        let is_sound = error.is_none();
        self.findings.push((Arc::new(source), Vec::from_iter(error)));
        parsed.ok().filter(|_| is_sound).map(|value| (value, place))
    }

    fn hold_to_schema(&mut self, faults: Vec<(String, String)>, (file, base): &Place) {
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
        self.hold_to_schema(schema::of_overview(&overview), &root);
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
        let (mut positions, mut found) = (HashMap::new(), Vec::new());
        for (position, id) in ids.iter().enumerate() {
            let listed = (0, if is_old { format!("/tasks/{position}/id") } else { format!("/task_ids/{position}") });
            let Some(id) = self.id(id, &listed, &positions) else { continue };
            positions.insert(id.clone(), position);
            let task = match inline.get(position).map_or_else(
                || open(&task_file(&id)).map(|it| self.parse(it)),
                |it| Ok(Some((it.clone(), (0, format!("/tasks/{position}"))))),
            ) {
                Ok(task) => task,
                Err(fault) => {
                    self.report(
                        Diagnostic::error,
                        Code::Unreadable,
                        &listed,
                        fault,
                        format!("write {}, or take the id out", task_file(&id)),
                    );
                    continue;
                }
            };
            found.extend(task.map(|(json, place)| (id, json, place)));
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
        let is_whole = found.len() == ids.len();
        let (tasks, places): (Vec<_>, Vec<_>) =
            found.into_iter().map(|(id, json, place)| (self.task(id, json, &place, &positions), place)).unzip();
        is_whole.then(|| self.check_order(&tasks, &places))?;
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
        self.hold_to_schema(schema::of_task(&json), place);
        let (mut task, at) =
            (Task { id, json, depends_on: Vec::new() }, |pointer: &str| (*file, format!("{base}/{pointer}")));
        if task.at("id").is_some_and(|own| own.as_str() != Some(&task.id)) {
            let message = format!("this is the file of `{}`, and its id is `{}`", task.id, task.text("id"));
            self.report(Diagnostic::error, Code::BadName, &at("id"), message, "make the two the same");
        }
        let key = if task.at("depends_on").is_some() { "depends_on" } else { "context.depends_on" };
        for (index, named) in items(task.at(key)).to_vec().iter().enumerate() {
            match named.as_str().and_then(|id| positions.get(id)) {
                Some(position) => task.depends_on.extend((!task.depends_on.contains(position)).then_some(position)),
                None => {
                    let (named, mut ids) = (print::text(named), Vec::from_iter(positions.keys().map(|id| &**id)));
                    ids.sort_by_key(|id| positions[*id]);
                    let message = format!("`{}` depends on `{named}`, which is no task of the plan", task.id);
                    self.report(
                        Diagnostic::error,
                        Code::UnknownName,
                        &at(&format!("{}/{index}", key.replace('.', "/"))),
                        message,
                        suggest(&named, ids, "its tasks"),
                    );
                }
            }
        }
        task
    }

    fn check_order(&mut self, tasks: &[Task], places: &[Place]) {
        let dependencies = |position: usize| (places[position].0, format!("{}/depends_on", places[position].1));
        if let Some(circle) = order::circle(tasks) {
            let ids: Vec<_> = circle.iter().chain(&circle[..1]).map(|position| &*tasks[*position].id).collect();
            let message = format!("these tasks wait for each other: {}", ids.join(" → "));
            self.report(
                Diagnostic::error,
                Code::Cycle,
                &dependencies(circle[0]),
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
