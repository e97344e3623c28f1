//! Keeps stored agents in step with the files that they came from.

use std::path::Path;

use leat_project::{AgentFile, Checked, Problem};
use leat_store::{AppliedFile, Db};

use super::{Agents, Edit, StoredAgent};

impl Agents<'_> {
    /// For a server: ends the agents whose files are gone, and applies the files that are new or have changed. Gives
    /// what stood in the way of any.
    pub async fn apply_files(self) -> Vec<Problem> {
        let all = self.runtime.project.agent_files();
        // A project may move with each release. A mere folder may have been pointed at a store that others use too.
        let project = &self.runtime.project;
        let is_ours = |file: &AppliedFile| project.has_settings_file || Path::new(&file.root) == project.root;
        let mut problems = Vec::from_iter(self.follow_deletions(is_ours).await.err());
        for AgentFile { name, path, .. } in all {
            problems.extend(match all.iter().find(|other| other.name == *name && other.path != *path) {
                Some(AgentFile { path: twin, .. }) => {
                    let message =
                        format!("{} is not applied, since {} is agent `{name}` too", path.display(), twin.display());
                    Some(Problem::invalid(message).hint("rename or move one"))
                }
                None => self.apply(path, true).await.err(),
            });
        }
        problems
    }

    /// For a command. It follows only the files that were applied from this very folder, since it may have been
    /// pointed at a server's store from another.
    pub(super) async fn follow_files(self) -> Result<(), Problem> {
        if !self.runtime.services.stores.has_data() {
            return Ok(());
        }
        let root = &self.runtime.project.root;
        let is_from_here = |file: &AppliedFile| Path::new(&file.root) == root;
        self.follow_deletions(is_from_here).await?;
        for file in self.applied_files().await?.into_iter().filter(is_from_here) {
            // A file that is broken or gone changes nothing.
            let _ = self.apply(&root.join(file.path), true).await;
        }
        Ok(())
    }

    /// Sets the settings that an agent file names, or with `if_changed` those that have changed in it.
    pub async fn apply(self, path: &Path, if_changed: bool) -> Result<StoredAgent, Problem> {
        let project = &self.runtime.project;
        let source = project.source(path)?;
        let read = project.read(&source);
        if read.diagnostics.iter().any(|it| it.is_error()) {
            return Err(Checked { source: source.into(), diagnostics: read.diagnostics }.into());
        }
        let (agent, patch) = read.agent.ok_or_else(|| super::not_an_agent(&source.name))?;
        let file = AppliedFile {
            agent: agent.name.to_string(),
            path: self.stored_path(path),
            root: project.root.display().to_string(),
            settings: patch.to_value(),
            hash: patch.hash(),
        };
        let edit = if if_changed { Edit::ApplyIfChanged(patch, file) } else { Edit::Apply(patch, file) };
        Ok(self.edit(&agent.name, edit, None).await?)
    }

    fn stored_path(self, path: &Path) -> String {
        // It may have been deleted since it was read.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned());
        path.strip_prefix(&self.runtime.project.root).unwrap_or(&path).display().to_string()
    }

    /// Only those inside the project. One from elsewhere was applied once, and is not followed.
    async fn applied_files(self) -> Result<Vec<AppliedFile>, Problem> {
        let all = self.runtime.services.stores.persistent()?.read(|db| db.applied_files()).await?;
        Ok(all.into_iter().filter(|file| Path::new(&file.path).is_relative()).collect())
    }

    async fn follow_deletions(self, is_followed: impl Fn(&AppliedFile) -> bool) -> Result<(), Problem> {
        let store = self.runtime.services.stores.persistent()?;
        let applied = self.applied_files().await?;
        let (gone, standing): (Vec<_>, Vec<_>) = applied.into_iter().partition(|file| self.is_gone(file));
        for file in gone.into_iter().filter(is_followed) {
            let another = standing.iter().find(|other| other.agent == file.agent);
            let moved = self.runtime.project.agent_files().iter().find(|it| *it.name == file.agent);
            let in_its_place = match moved {
                // What only the file that is gone named is reset when the other is next applied.
                _ if let Some(other) = another => {
                    let settings = file.settings.clone().with(other.settings.as_object().cloned().unwrap_or_default());
                    AppliedFile { settings, ..other.clone() }
                }
                Some(moved) => AppliedFile { path: self.stored_path(&moved.path), ..file.clone() },
                // It has been ended already, and a rollback since then is to stand.
                None if file.hash.is_empty() => continue,
                None => {
                    self.edit(&file.agent, Edit::FileDeleted, None).await?;
                    AppliedFile { hash: String::new(), ..file.clone() }
                }
            };
            let replace = move |db: &Db<'_>| {
                db.forget_applied_file(&file)?;
                db.note_applied_file(&in_its_place)
            };
            store.write(replace).await?;
        }
        Ok(())
    }

    /// Whether it has been deleted or emptied, or has become something else. One that is only broken has not.
    fn is_gone(self, file: &AppliedFile) -> bool {
        let project = &self.runtime.project;
        let path = project.root.join(&file.path);
        match project.source(&path).map(|source| (project.read(&source), source)) {
            Ok((_, source)) if source.text.trim().is_empty() => true,
            Ok((read, _)) if read.diagnostics.iter().any(|it| it.is_error()) => false,
            Ok((read, _)) => read.agent.is_none_or(|(agent, _)| *agent.name != file.agent),
            Err(_) => path.try_exists().is_ok_and(|exists| !exists),
        }
    }
}
