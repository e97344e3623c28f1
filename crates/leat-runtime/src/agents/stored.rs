//! Stored agents. Every way of changing one, from any face, comes through [`Agents::edit`].

use leat_core::agent::{self, Agent, Patch, Settings};
use leat_core::diagnostic::suggest;
use leat_core::tool::{Catalog, Lookup};
use leat_core::{Map, Name, Source, Value};
use leat_project::Problem;
use leat_store::{AppliedFile, Db, Revision};
use serde::Serialize;

use super::Agents;

#[derive(Clone, Debug)]
pub struct StoredAgent {
    pub agent: Agent,
    pub revision: i64,
}

/// A revision, by what it changed.
#[derive(Serialize)]
pub struct AgentChange {
    pub revision: i64,
    pub at_ms: i64,
    pub cause: String,
    /// The new values.
    pub changes: Map,
    /// The values that they replaced.
    pub before: Map,
}

#[derive(Clone)]
pub enum Edit {
    /// Changes an agent that exists.
    Patch(Patch),
    /// Sets what a file names, resets what it no longer does, and makes the agent if need be.
    Apply(Patch, AppliedFile),
    /// The same, for only the settings that have changed in the file since it was last applied.
    ApplyIfChanged(Patch, AppliedFile),
    /// Ends the agent. If its file comes back, so does the agent, with its patches and links.
    FileDeleted,
    /// Resets what the patch does not name, and makes the agent if need be.
    Replace(Patch),
    /// To a revision, or else to the one before the newest.
    Rollback(Option<i64>),
    Delete,
}

pub enum AgentError {
    NotFound(Problem),
    /// The agent is not at the revision that the caller expected.
    Stale(Problem),
    Other(Problem),
}

impl From<Problem> for AgentError {
    fn from(problem: Problem) -> AgentError {
        AgentError::Other(problem)
    }
}

impl From<AgentError> for Problem {
    fn from(
        (AgentError::NotFound(problem) | AgentError::Stale(problem) | AgentError::Other(problem)): AgentError,
    ) -> Problem {
        problem
    }
}

impl Edit {
    /// Checks a patch's keys and types, and names every fault.
    pub fn read_patch(changes: Map) -> Result<Patch, Problem> {
        Patch::new(changes).map_err(|faults| {
            let (messages, hints): (Vec<_>, Vec<_>) = faults.into_iter().map(|it| (it.message, it.hint)).unzip();
            Problem::invalid(messages.join("; ")).hint(hints.join(" "))
        })
    }
}

impl StoredAgent {
    fn of(Revision { name, number, settings, .. }: Revision) -> StoredAgent {
        StoredAgent {
            agent: Agent { name: name.into(), settings: settings.unwrap_or_default(), tuning: None },
            revision: number,
        }
    }

    /// As a file that `apply` takes.
    pub fn source(&self) -> Source {
        let text =
            format!("# revision {}\n{}", self.revision, leat_yaml::write(&leat_lang::write_agent(&self.agent).into()));
        Source::new(format!("agent {} (revision {})", self.agent.name, self.revision), text)
    }
}

impl Serialize for StoredAgent {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = leat_lang::write_agent(&self.agent);
        fields.shift_insert(2, "revision".into(), self.revision.into());
        Value::from(fields).serialize(serializer)
    }
}

impl Agents<'_> {
    pub async fn list(self) -> Result<Vec<StoredAgent>, Problem> {
        Ok(self
            .runtime
            .services
            .stores
            .persistent()?
            .read(|db| db.agents())
            .await?
            .into_iter()
            .map(StoredAgent::of)
            .collect())
    }

    pub async fn get(self, name: &str) -> Result<StoredAgent, AgentError> {
        let name = name.trim().to_lowercase();
        let find = move |db: &Db<'_>| match db.newest_revision(&name)? {
            Some(newest) if newest.settings.is_some() => Ok(Ok(StoredAgent::of(newest))),
            newest => not_found(db, &name, newest.is_some()).map(Err),
        };
        self.runtime.services.stores.persistent()?.read(find).await?
    }

    /// Newest first. A deleted agent still has its history.
    pub async fn history(self, name: &str) -> Result<Vec<AgentChange>, AgentError> {
        let name = name.trim().to_lowercase();
        let find = move |db: &Db<'_>| match db.revisions(&name)? {
            none if none.is_empty() => not_found(db, &name, false).map(Err),
            all => Ok(Ok(all)),
        };
        let mut earlier = Settings::default();
        let change = |Revision { number, at, cause, settings, .. }| {
            let settings: Settings = Option::unwrap_or_else(settings, || earlier.clone());
            let changes = settings.changes_from(&earlier);
            let before = earlier.changes_from(&settings);
            earlier = settings;
            AgentChange { revision: number, at_ms: at, cause, changes, before }
        };
        let mut all: Vec<_> =
            self.runtime.services.stores.persistent()?.read(find).await??.into_iter().map(change).collect();
        all.reverse();
        Ok(all)
    }

    /// Reads and writes in one transaction, so no edit undoes another. One that changes nothing makes no revision.
    pub async fn edit(self, name: &str, edit: Edit, if_revision: Option<i64>) -> Result<StoredAgent, AgentError> {
        let name = agent::name(name).map_err(Problem::invalid)?;
        let unknown = match &edit {
            Edit::Patch(patch) | Edit::Apply(patch, _) | Edit::ApplyIfChanged(patch, _) | Edit::Replace(patch) => {
                self.unknown_names(&patch.apply(&Settings::default())).await?
            }
            Edit::Rollback(_) | Edit::Delete | Edit::FileDeleted => Vec::new(),
        };
        self.runtime
            .services
            .stores
            .persistent()?
            .write(move |db| commit(db, &name, &edit, if_revision, unknown))
            .await?
    }

    async fn unknown_names(self, named: &Settings) -> Result<Vec<Unknown>, Problem> {
        let mut unknown = Vec::new();
        let lists: [List; 2] = [|it| it.tools.clone(), |it| it.approve_tools.clone()];
        for (list, name) in lists.into_iter().flat_map(|list| list(named).into_iter().map(move |name| (list, name))) {
            if let Lookup::Unknown { message, hint } = self.runtime.project.tool(&name) {
                unknown.push(Unknown { name: name.clone(), list, problem: Problem::invalid(message).hint(hint) });
            }
        }
        for (name, failure) in
            named.skills.iter().filter_map(|name| Some((name, self.runtime.project.skill(name).err()?)))
        {
            unknown.push(Unknown {
                name: name.clone(),
                list: |it| it.skills.clone(),
                problem: Problem::invalid_from(failure),
            });
        }
        let bases =
            if named.knowledge_bases.is_empty() { Vec::new() } else { self.runtime.knowledge()?.list().await? };
        for name in named.base_names().iter().filter(|name| !bases.iter().any(|base| base.name == ***name)) {
            let hint = suggest(
                name,
                bases.iter().map(|base| &*base.name),
                &format!("make it with `leat kb add {name} PATH`; the bases here"),
            );
            let problem = Problem::invalid(format!("there is no knowledge base `{name}`")).hint(hint);
            unknown.push(Unknown { name: name.clone(), list: Settings::base_names, problem });
        }
        Ok(unknown)
    }
}

type List = fn(&Settings) -> Vec<Name>;

const FILE_DELETED: &str = "file deleted";

/// A name that stands for nothing. It may stay in a list, but not be added to one.
struct Unknown {
    name: Name,
    list: List,
    problem: Problem,
}

fn commit(
    db: &Db<'_>,
    name: &str,
    edit: &Edit,
    if_revision: Option<i64>,
    unknown: Vec<Unknown>,
) -> leat_store::Result<Result<StoredAgent, AgentError>> {
    let newest = db.newest_revision(name)?;
    let (number, current) = newest.clone().map_or((0, None), |it| (it.number, it.settings));
    let before = current.clone().unwrap_or_default();
    let (cause, after) = match edit {
        Edit::Patch(_) | Edit::Delete if current.is_none() => return not_found(db, name, number > 0).map(Err),
        Edit::Rollback(_) if number == 0 => return not_found(db, name, false).map(Err),
        _ if let Some(expected) = if_revision.filter(|expected| *expected != number) => {
            let problem = Problem::failed(format!("agent `{name}` is at revision {number}, not {expected}"));
            return Ok(Err(AgentError::Stale(problem.hint("read it again, and make the change anew"))));
        }
        Edit::Apply(patch, file) => ("apply".into(), applied(db, patch, file, false)?),
        Edit::ApplyIfChanged(patch, file) => ("apply".into(), applied(db, patch, file, true)?),
        Edit::FileDeleted => (FILE_DELETED.into(), None),
        Edit::Patch(patch) => ("patch".into(), Some(patch.apply(&before))),
        Edit::Replace(patch) => ("replace".into(), Some(patch.apply(&Settings::default()))),
        Edit::Delete => ("delete".into(), None),
        Edit::Rollback(to) => {
            let to = to.unwrap_or(number - 1);
            let Some(settings) = db.revisions(name)?.into_iter().find(|it| it.number == to).and_then(|it| it.settings)
            else {
                let problem = Problem::invalid(format!("agent `{name}` has no revision {to} to go back to"));
                return Ok(Err(problem.hint(format!("`leat agent history {name}` lists them")).into()));
            };
            (format!("rollback to {to}"), Some(settings))
        }
    };
    let is_added = |it: &Unknown| {
        after.iter().any(|after| (it.list)(after).contains(&it.name)) && !(it.list)(&before).contains(&it.name)
    };
    if let Some(added) = unknown.into_iter().find(is_added) {
        return Ok(Err(added.problem.into()));
    }
    match edit {
        Edit::Apply(_, file) | Edit::ApplyIfChanged(_, file) => db.note_applied_file(file)?,
        // They would open a later agent of the same name.
        Edit::Delete => db.revoke_links(name)?,
        _ => {}
    }
    Ok(Ok(StoredAgent::of(match newest {
        Some(newest) if after == current => newest,
        _ => db.add_revision(name, &cause, after)?,
    })))
}

/// An agent's settings once a file has been applied.
fn applied(db: &Db<'_>, patch: &Patch, file: &AppliedFile, only_changes: bool) -> leat_store::Result<Option<Settings>> {
    let current = match db.newest_revision(&file.agent)? {
        Some(newest) if newest.cause == FILE_DELETED => {
            db.revisions(&file.agent)?.into_iter().rev().find_map(|it| it.settings)
        }
        newest => newest.and_then(|newest| newest.settings),
    };
    let earlier = db.applied_files()?.into_iter().find(|it| it.agent == file.agent && it.path == file.path);
    let Some(earlier) = earlier else { return Ok(Some(patch.apply(&current.unwrap_or_default()))) };
    let kept = current.map(|settings| patch.dropped_since(&earlier.settings).apply(&settings));
    Ok(match kept {
        kept if only_changes && earlier.hash == file.hash => kept,
        Some(kept) if only_changes => Some(patch.changed_since(&earlier.settings).apply(&kept)),
        kept => Some(patch.apply(&kept.unwrap_or_default())),
    })
}

fn not_found(db: &Db<'_>, name: &str, deleted: bool) -> leat_store::Result<AgentError> {
    let others = db.agents()?;
    let hint = match deleted {
        true => format!("it was deleted; `leat agent rollback {name}` brings it back"),
        false => {
            suggest(name, others.iter().map(|it| &*it.name), "`leat agent apply FILE` stores one; the stored agents")
        }
    };
    Ok(AgentError::NotFound(Problem::invalid(format!("there is no stored agent `{name}`")).hint(hint)))
}
