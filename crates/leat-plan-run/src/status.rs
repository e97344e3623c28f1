//! Writes what becomes of each task into its file, before anything that depends on it starts.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use leat_core::{Map, Name, Value, map, print};
use leat_plan::{PLAN_FILE, Plan, Task, Verify, json, part, task_file};
use leat_project::{Problem, files};
use leat_runtime::watch::{Observer, Update};
use leat_runtime::{StepRecord, StepStatus};
use tokio_util::sync::CancellationToken;

use crate::{PlanFolder, TaskResult, timestamp, unwritable};

pub struct StatusWriter<'a> {
    folder: &'a PlanFolder,
    plan: &'a Plan,
    file_bytes: usize,
    verify: Verify,
    inner: &'a mut dyn Observer,
    /// Cancelled too if a status cannot be written.
    pub stop: CancellationToken,
    pub tasks: Vec<TaskResult>,
    positions: HashMap<Name, usize>,
    /// The task of each step, by its position in the trace.
    owners: HashMap<usize, usize>,
    under_way: HashMap<usize, Work>,
    fault: Option<Problem>,
}

#[derive(Default)]
struct Work {
    /// The files that the task names, as they were when it began.
    before: Vec<(Name, Option<(SystemTime, u64)>)>,
    changed: BTreeSet<Name>,
    verified: bool,
}

fn stamp(path: &str) -> Option<(SystemTime, u64)> {
    std::fs::metadata(path).ok().and_then(|it| Some((it.modified().ok()?, it.len())))
}

fn unverified(task: &Task, verified: Option<&Value>) -> Vec<Name> {
    let is_met = |index: usize| verified.and_then(Value::as_array).and_then(|all| all.get(index)) == Some(&true.into());
    task.criteria()
        .into_iter()
        .enumerate()
        .filter(|(index, _)| !is_met(*index))
        .map(|(_, criterion)| criterion)
        .collect()
}

/// Sets a key. An object goes into the one that is there, whose other keys stay; its nulls remove keys.
fn merged(text: &str, pointer: &str, key: &str, value: &Value) -> String {
    let Some(new) = value.as_object() else { return json::set(text, pointer, key, value) };
    let inner = format!("{pointer}/{key}");
    let old = json::locate(text, &inner);
    if old == json::locate(text, pointer) || !text[old.range()].starts_with('{') {
        let fresh: Map = new.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
        return json::set(text, pointer, key, &fresh.into());
    }
    new.iter().fold(text.to_owned(), |text, (key, value)| match value {
        Value::Null => json::remove(&text, &inner, key),
        _ => json::set(&text, &inner, key, value),
    })
}

impl<'a> StatusWriter<'a> {
    pub fn new(
        folder: &'a PlanFolder,
        plan: &'a Plan,
        file_bytes: usize,
        verify: Verify,
        inner: &'a mut dyn Observer,
        stop: CancellationToken,
    ) -> StatusWriter<'a> {
        let as_it_stands = |task: &Task| {
            let unverified =
                if task.is_completed() { unverified(task, task.at("result.convergence_verified")) } else { Vec::new() };
            TaskResult {
                id: task.id.clone(),
                title: task.text("title"),
                status: task.status(),
                error: None,
                unverified,
                note: None,
            }
        };
        let tasks = plan.tasks.iter().map(as_it_stands).collect();
        let positions = plan.tasks.iter().map(|task| task.id.clone()).zip(0..).collect();
        StatusWriter {
            folder,
            plan,
            file_bytes,
            verify,
            inner,
            stop,
            tasks,
            positions,
            owners: HashMap::new(),
            under_way: HashMap::new(),
            fault: None,
        }
    }

    /// Tasks that were cut short are pending again.
    pub fn finish(&mut self) -> Result<(), Problem> {
        std::mem::take(&mut self.under_way).into_keys().for_each(|task| self.write(task, "pending", Map::new()));
        self.fault.take().map_or(Ok(()), Err)
    }

    fn task_step(&mut self, position: usize, step: &StepRecord) {
        let task = &self.plan.tasks[position];
        if step.status == StepStatus::Skipped {
            return self.write(position, "blocked", Map::new());
        }
        if step.is_open() {
            self.under_way.insert(
                position,
                Work {
                    before: task.paths().into_iter().map(|path| (path.clone(), stamp(&path))).collect(),
                    ..Work::default()
                },
            );
            return self.write(position, "in_progress", Map::new());
        }
        let Work { before, mut changed, verified } = self.under_way.remove(&position).unwrap_or_default();
        changed.extend(
            before
                .into_iter()
                .filter(|(path, was)| stamp(path) != *was)
                .map(|(path, _)| path.trim_start_matches("./").into()),
        );
        let success = step.error.is_none();
        let summary = step.outputs.get("output").map(|text| print::excerpt(&print::text(text), 2000));
        let verification = task.text("convergence.verification");
        let checked_nothing = self.verify == Verify::All && success && !verified && !verification.trim().is_empty();
        self.tasks[position].note = checked_nothing.then(|| {
            format!(
                "`{}` checked nothing: it is prose, always passes, or needs a program that is not here",
                print::excerpt(&verification, 80)
            )
        });
        let verified: Value = task.criteria().iter().map(|_| (verified && success).into()).collect();
        self.tasks[position].error = step.error.clone();
        self.tasks[position].unverified = if success { unverified(task, Some(&verified)) } else { Vec::new() };
        let result = map! {
            "success" => success,
            "files_modified" => Value::of(&changed),
            "summary" => summary,
            "error" => step.error.clone(),
            "convergence_verified" => verified,
        };

        self.write(
            position,
            if success { "completed" } else { "failed" },
            map! { "executed_at" => timestamp(), "result" => result },
        );
    }

    /// The file is read again, since an executor may have changed it.
    fn write(&mut self, position: usize, status: &str, more: Map) {
        self.tasks[position].status = status.into();
        let (name, pointer) = if self.plan.is_old {
            (PLAN_FILE.into(), format!("/tasks/{position}"))
        } else {
            (task_file(&self.tasks[position].id), String::new())
        };
        let path = self.folder.path.join(name);
        let written = files::read(&path, self.file_bytes).map_err(Problem::from).and_then(|source| {
            let is_whole = Value::from_json(&source.text).is_ok()
                && source.text[json::locate(&source.text, &pointer).range()].starts_with('{');
            is_whole.then_some(()).ok_or_else(|| {
                Problem::failed(format!("{} has been damaged while the plan ran", source.name))
                    .hint("correct it, and run the plan again")
            })?;
            let changes = map! { "status" => status }.into_iter().chain(more);
            let text =
                changes.fold(source.text.to_string(), |text, (key, value)| merged(&text, &pointer, &key, &value));
            leat_tools::replace_file(&path, &text).map_err(unwritable(&self.folder.path))
        });
        if let Err(problem) = written {
            self.fault.get_or_insert(Problem { kind: leat_project::ProblemKind::Failed, ..problem });
            self.stop.cancel();
        }
    }
}

impl Observer for StatusWriter<'_> {
    fn observe(&mut self, update: Update<'_>) {
        if let Update::Step(position, step) = update {
            let task = step.parent.map_or(self.positions.get(&step.node), |parent| self.owners.get(&parent)).copied();
            self.owners.extend(task.map(|task| (position, task)));
            match (task, step.parent, task.and_then(|task| self.under_way.get_mut(&task))) {
                (Some(task), None, _) => self.task_step(task, step),
                (_, _, Some(work)) => {
                    work.changed.extend(step.outputs.get("changed").map(print::text));
                    work.verified |=
                        &*step.node == part::VERIFICATION && step.outputs.get("passed") == Some(&true.into());
                }
                _ => {}
            }
        }
        self.inner.observe(update);
    }

    fn wants_steps(&self) -> bool {
        true
    }
}
