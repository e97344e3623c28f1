//! Plans on disk: reading, migrating, writing and carrying them out.

mod drawing;
mod executors;
mod new;
mod run;
mod status;

use std::fs;
use std::path::{Path, PathBuf};

use leat_core::{Limits, Value};
use leat_plan::{PLAN_FILE, Plan, task_file};
use leat_project::{Checked, Problem, files};
use leat_tools::replace_file;

pub use crate::drawing::plan_diagram;
pub use crate::new::new_plan;
pub use crate::run::{PlanOptions, PlanResult, TaskResult, run_plan};

const ORIGINAL: &str = "plan.old.json";

pub struct PlanFolder {
    pub path: PathBuf,
    /// `None` if it has errors.
    pub plan: Option<Plan>,
    pub files: Vec<Checked>,
}

impl PlanFolder {
    /// `path` is the folder, or its `plan.json`.
    pub fn read(path: &Path, limits: &Limits, strict: bool) -> PlanFolder {
        let path = if path.ends_with(PLAN_FILE) { path.with_file_name(".") } else { path.to_owned() }
            .components()
            .collect::<PathBuf>();
        let open = |name: &str| files::read(&path.join(name), limits.file_bytes);
        let overview = match open(PLAN_FILE) {
            Ok(source) => source,
            Err(unreadable) => return PlanFolder { path, plan: None, files: vec![unreadable] },
        };
        let names = fs::read_dir(path.join(".task"))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut present: Vec<_> = names.filter_map(|name| Some(name.strip_suffix(".json")?.to_owned())).collect();
        present.sort();
        let (plan, findings) = leat_plan::read(
            overview,
            |name| open(name).map_err(|it| Problem::from(it).error.message),
            &present,
            strict,
        );
        PlanFolder {
            plan,
            files: findings.into_iter().map(|(source, diagnostics)| Checked { source, diagnostics }).collect(),
            path,
        }
    }

    /// The folders that hold one. Planners keep theirs in hidden and ignored folders, so those are searched too.
    pub fn all_under(folder: &Path) -> Vec<PathBuf> {
        let is_searched = |entry: &ignore::DirEntry| {
            !matches!(entry.file_name().to_str(), Some(".git" | ".leat" | ".venv" | "node_modules" | "target"))
        };
        let walk = ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .max_depth(Some(8))
            .sort_by_file_name(Ord::cmp)
            .filter_entry(is_searched)
            .build();
        walk.flatten()
            .filter(|entry| entry.file_name() == PLAN_FILE)
            .filter_map(|entry| Some(entry.path().parent()?.to_owned()))
            .take(200)
            .collect()
    }

    /// The plan, or the errors of its first faulty file.
    pub fn validated(&self) -> Result<&Plan, Problem> {
        let errors = |file: &Checked| Checked {
            diagnostics: file.diagnostics.iter().filter(|it| it.is_error()).cloned().collect(),
            ..file.clone()
        };
        let faulty = || self.files.iter().map(errors).find(|file| !file.diagnostics.is_empty());
        self.plan
            .as_ref()
            .ok_or_else(|| faulty().map_or_else(|| Problem::invalid("the plan cannot be read"), Problem::from))
    }

    /// Gives the path of the original, or `None` if the plan is in the new format already.
    pub fn migrate(&self) -> Result<Option<PathBuf>, Problem> {
        let plan = self.validated()?;
        let _lock = self.lock()?;
        if !plan.is_old {
            return Ok(None);
        }
        let original = self.path.join(ORIGINAL);
        let bytes = fs::read(self.path.join(PLAN_FILE)).map_err(unwritable(&self.path))?;
        let tasks =
            plan.tasks.iter().map(|task| (self.path.join(task_file(&task.id)), pretty(&task.json).into_bytes()));
        // A file with the same content is from an interrupted migration, and may be written again.
        if let Some((path, _)) = tasks
            .chain([(original.clone(), bytes.clone())])
            .find(|(path, new)| fs::read(path).is_ok_and(|old| old != *new))
        {
            return Err(Problem::failed(format!("{} is there already, so nothing was changed", path.display()))
                .hint("move it away"));
        }
        fs::write(&original, bytes).and_then(|()| save(plan, &self.path)).map_err(unwritable(&self.path))?;
        Ok(Some(original))
    }

    /// Keeps other processes from running or migrating the plan, for as long as it is held.
    fn lock(&self) -> Result<fs::File, Problem> {
        let folder = fs::File::open(&self.path).map_err(unwritable(&self.path))?;
        folder.try_lock().map_err(|_| {
            Problem::failed(format!("{} is being run by another process", self.path.display()))
                .hint("wait for it, or stop it")
        })?;
        Ok(folder)
    }
}

/// The present, in RFC 3339 and to the second.
fn timestamp() -> String {
    jiff::Timestamp::from_second(leat_store::now() / 1000).unwrap_or_default().to_string()
}

fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// The overview goes last, so that the folder is never a plan with a task missing.
fn save(plan: &Plan, folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder.join(".task"))?;
    plan.tasks.iter().try_for_each(|task| replace_file(&folder.join(task_file(&task.id)), &pretty(&task.json)))?;
    replace_file(&folder.join(PLAN_FILE), &pretty(&plan.overview))
}

fn unwritable(folder: &Path) -> impl Fn(std::io::Error) -> Problem {
    move |error| {
        Problem::failed(format!("cannot write to {}: {error}", folder.display()))
            .hint("check its permissions, and the space on the disk")
    }
}
