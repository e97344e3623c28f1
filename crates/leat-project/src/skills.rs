//! Skills: folders that hold a `SKILL.md`.

use std::path::{Path, PathBuf};

use leat_core::Name;
use leat_core::agent::Skill;
use leat_core::diagnostic::suggest;
use leat_core::effect::{Failure, SkillRequest};
use leat_core::tool::{Catalog, Lookup};

use crate::calls::Texts;
use crate::flow::Flow;
use crate::problem::Problem;
use crate::project::Project;
use crate::sources::{Search, Sources};

const FILE_NAME: &str = "SKILL.md";

/// How many of a skill's other files the model is told of.
const MOST_LISTED: usize = 50;

impl Project {
    fn skill_folders(&self, sources: &dyn Sources) -> Vec<PathBuf> {
        let usual = [PathBuf::from("skills")];
        let parents = self.settings.skill_paths.as_deref().unwrap_or(&usual).iter();
        let folders = parents.flat_map(|parent| sources.list(&self.root.join(parent), Search::Children));
        folders.filter(|folder| sources.is_file(&folder.join(FILE_NAME))).collect()
    }

    pub fn skill_names(&self) -> Vec<String> {
        let folders = self.skill_folders(&*self.sources);
        folders.iter().filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect()
    }

    pub(crate) fn skill_files(&self) -> impl Iterator<Item = PathBuf> {
        let live = &*self.snapshot.sources;
        self.skill_folders(live).into_iter().flat_map(|folder| live.list(&folder, Search::Visible))
    }

    /// The `SKILL.md` of each skill that an agent has, and of those that a flow's inline agents have.
    pub fn skill_texts(&self, flow: &Flow) -> Texts {
        let text = |name: &Name| {
            let path = self.skill_folder(name).ok()?.join(FILE_NAME);
            let source = self.source(&path).ok()?;
            Some((self.name_of(&source, &path), source.text))
        };
        flow.needs.skills.iter().filter_map(text).collect()
    }

    fn skill_folder(&self, name: &str) -> Result<PathBuf, Failure> {
        let folders = self.skill_folders(&*self.sources);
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
        Ok(self.source(path).map_err(Problem::from)?.text)
    }

    /// With its warnings. Skills are shared between programs, so a tool that is not here is passed over.
    pub(crate) fn read_skill(&self, name: &str) -> Result<(Skill, Vec<String>), Failure> {
        let path = self.skill_folder(name)?.join(FILE_NAME);
        let (mut skill, mut warnings) = leat_lang::read_skill(&self.read_text(&path)?, name, &self.settings.limits)
            .map_err(|fault| {
                Failure::fatal(format!("skill `{name}` is invalid: {fault}"))
                    .hint(format!("correct {}", path.strip_prefix(&self.root).unwrap_or(&path).display()))
            })?;
        let missing = skill.tools.extract_if(.., |tool| matches!(self.tool(tool), Lookup::Unknown { .. }));
        warnings.extend(missing.map(|tool| format!("`allowed-tools` names `{tool}`, which is no tool here")));
        Ok((skill, warnings))
    }

    /// Its instructions, or a file of its own. The model chooses the path, so nothing outside the folder is read.
    pub fn load_skill(&self, SkillRequest { name, file }: &SkillRequest) -> Result<String, Failure> {
        let folder = self.sources.resolve(&self.skill_folder(name)?);
        let own_files = self.sources.list(&folder, Search::Visible).into_iter();
        let paths = own_files.filter_map(|path| Some(path.strip_prefix(&folder).ok()?.to_str()?.to_owned()));
        let mut paths = paths.filter(|path| path != FILE_NAME);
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
