//! The files that a flow names: those that it includes, and the flows that it calls.

use std::path::{Component, Path, PathBuf};

use leat_core::Source;
use leat_core::diagnostic::suggest;
use leat_core::effect::Failure;

use crate::project::Project;

impl Project {
    /// A prompt, a template, some code or a schema.
    pub(crate) fn included_file(&self, from: &Source, path: &str) -> Result<Source, Failure> {
        let full = self.beside(from, path);
        let is_private =
            |inside: &Path| inside.iter().any(|part| part == ".leat" || part.to_string_lossy().starts_with(".env"));
        if full.strip_prefix(&self.root).map_or(true, is_private) {
            let hint = "move it into the project, whose root is the folder with leat.toml";
            return Err(Failure::fatal(format!("{path} is not one of the project's own files")).hint(hint));
        }
        self.named_source(from, path, &full)
    }

    /// By its path from the folder of `from`, or by its name.
    pub fn called_flow(&self, from: &Source, named: &str) -> Result<Source, Failure> {
        if Project::names_a_file(named) {
            return self.named_source(from, named, &self.beside(from, named));
        }
        let mut found: Vec<_> =
            self.flow_files().iter().filter(|(name, _)| **name == *named).map(|(_, file)| file).collect();
        if found.iter().any(|file| self.pinned.contains(&file.path)) {
            found.retain(|file| self.pinned.contains(&file.path));
        }
        match found[..] {
            [only] => Ok(Source::clone(only)),
            [] => {
                let hint =
                    suggest(named, self.flow_files().iter().map(|(name, _)| name.as_str()), "the project's flows");
                Err(Failure::fatal(format!("there is no flow `{named}`")).hint(hint))
            }
            [first, second, ..] => {
                Err(Failure::fatal(format!("{} and {} are both named `{named}`", first.name, second.name))
                    .hint("name the one that you mean by its path"))
            }
        }
    }

    fn named_source(&self, from: &Source, path: &str, full: &Path) -> Result<Source, Failure> {
        let mut source = self.source(full).map_err(|checked| {
            let cause = checked.diagnostics.into_iter().next().map(|it| it.message).unwrap_or_default();
            Failure::fatal(cause.replace(&full.display().to_string(), path)).hint("the path is from this file's folder")
        })?;
        source.name = without_dots(&Path::new(&from.name).with_file_name(path)).display().to_string();
        Ok(source)
    }

    fn beside(&self, from: &Source, path: &str) -> PathBuf {
        let folder = from.path.parent().unwrap_or(&self.root);
        self.sources.resolve(&without_dots(&folder.join(path)))
    }
}

/// Removes `.` and `..` without asking the disk, since the folders of a run's stored files may no longer exist.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
