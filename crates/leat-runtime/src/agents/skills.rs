//! Skills: folders that hold a `SKILL.md`.

use std::path::{Path, PathBuf};

use leat_core::agent::Skill;
use leat_core::diagnostic::suggest;
use leat_core::effect::{Failure, SkillRequest};
use leat_core::tool::{Catalog, Lookup};

use crate::{Problem, Project, files};

const FILE_NAME: &str = "SKILL.md";

/// How many of a skill's other files the model is told of.
const MOST_LISTED: usize = 50;

impl Project {
    fn skill_folders(&self) -> Vec<PathBuf> {
        let usual = [PathBuf::from("skills")];
        let parents = self.settings.skill_paths.as_deref().unwrap_or(&usual).iter();
        let listed = |parent| {
            ignore::WalkBuilder::new(self.root.join(parent))
                .standard_filters(false)
                .max_depth(Some(1))
                .sort_by_file_name(Ord::cmp)
                .build()
        };
        parents
            .flat_map(listed)
            .flatten()
            .map(|entry| entry.into_path())
            .filter(|folder| folder.join(FILE_NAME).is_file())
            .collect()
    }

    fn skill_folder(&self, name: &str) -> Result<PathBuf, Failure> {
        let folders = self.skill_folders();
        let names =
            || folders.iter().map(|folder| folder.file_name().and_then(|name| name.to_str()).unwrap_or_default());
        names().position(|known| known == name).map(|index| folders[index].clone()).ok_or_else(|| {
            Failure::fatal(format!("there is no skill `{name}`")).hint(suggest(
                name,
                names(),
                &format!("write skills/{name}/{FILE_NAME}; the skills here"),
            ))
        })
    }

    fn read_text(&self, path: &Path) -> Result<std::sync::Arc<str>, Failure> {
        Ok(files::read(path, self.settings.limits.file_bytes).map_err(Problem::from)?.text)
    }

    /// With its warnings. Skills are shared between programs, so a tool that is not here is passed over.
    pub(crate) fn read_skill(&self, name: &str) -> Result<(Skill, Vec<String>), Failure> {
        let path = self.skill_folder(name)?.join(FILE_NAME);
        let (mut skill, mut warnings) = leat_lang::read_skill(&self.read_text(&path)?, name, &self.settings.limits)
            .map_err(|fault| {
                Failure::fatal(format!("skill `{name}` is invalid: {fault}"))
                    .hint(format!("mend {}", path.strip_prefix(&self.root).unwrap_or(&path).display()))
            })?;
        let missing = skill.tools.extract_if(.., |tool| matches!(self.tool(tool), Lookup::Unknown { .. }));
        warnings.extend(missing.map(|tool| format!("`allowed-tools` names `{tool}`, which is no tool here")));
        Ok((skill, warnings))
    }

    /// Its instructions, or a file of its own. The model chooses the path, so nothing outside the folder is read.
    pub(crate) fn load_skill(&self, SkillRequest { name, file }: &SkillRequest) -> Result<String, Failure> {
        let folder = self.skill_folder(name)?.canonicalize().unwrap_or_default();
        let found = ignore::WalkBuilder::new(&folder)
            .standard_filters(false)
            .hidden(true)
            .sort_by_file_name(Ord::cmp)
            .build()
            .flatten();
        let own_files = found.filter(|entry| entry.file_type().is_some_and(|it| it.is_file()));
        let mut paths =
            own_files.filter_map(|entry| Some(entry.path().strip_prefix(&folder).ok()?.to_str()?.to_owned()));
        let mut paths = paths.by_ref().filter(|path| path != FILE_NAME);
        let Some(file) = file else {
            let others: Vec<_> = paths.take(MOST_LISTED).collect();
            let listed =
                if others.is_empty() { String::new() } else { format!("\n\nIts files: {}", others.join(", ")) };
            return Ok(format!("{}{listed}", self.read_skill(name)?.0.instructions));
        };
        let path = paths.find(|path| path == file.trim_start_matches("./"));
        let path = path.ok_or_else(|| Failure::fatal(format!("skill `{name}` has no file `{file}`")))?;
        Ok(self.read_text(&folder.join(path))?.to_string())
    }
}
