//! Which files name which others, so that an edit has only those checked again that it may affect.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use leat_project::{Disk, FileKind, Search, Sources, files, root_of};
use leat_settings::FILE_NAME;
use leat_yaml::Yaml;

use crate::recovery;
use crate::workspace::Buffers;

/// The keys whose values may be the path or the name of another file.
const NAMING_KEYS: [&str; 7] = ["file", "flow", "agent", "toolType", "tools", "skills", "data"];

#[derive(Default)]
pub struct Links {
    /// The folders of the files that have been opened, each with the depth that it is searched to.
    folders: BTreeSet<(PathBuf, Option<usize>)>,
    unlisted: Vec<(PathBuf, Option<usize>)>,
    /// `None` until it is needed, and again after a change.
    named: BTreeMap<PathBuf, Option<Named>>,
    /// Every name that a file has had, since others may still use an old one.
    known_as: BTreeMap<PathBuf, BTreeSet<String>>,
}

#[derive(Default)]
struct Named {
    paths: Vec<PathBuf>,
    /// In lower case.
    names: Vec<String>,
}

impl Links {
    pub fn add_project_of(&mut self, path: &Path) {
        let root = root_of(path);
        let folders = match root.join(FILE_NAME).is_file() {
            true => vec![(root, None)],
            // The folder may be anything, so little of it is searched. A prompt's flow is often in the one above.
            false => vec![(root.parent().unwrap_or(&root).to_owned(), Some(1)), (root, Some(2))],
        };
        self.unlisted.extend(folders.into_iter().filter(|folder| self.folders.insert(folder.clone())));
    }

    pub fn is_in_a_project(&self, path: &Path) -> bool {
        self.folders.iter().any(|(folder, depth)| {
            let Ok(inside) = path.strip_prefix(folder) else { return false };
            let is_hidden = inside.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            !is_hidden && depth.is_none_or(|depth| inside.iter().count() <= depth)
        })
    }

    pub fn note_change(&mut self, path: &Path) {
        if files::is_yaml(path) && self.is_in_a_project(path) {
            self.named.insert(path.to_owned(), None);
        }
    }

    /// The files that name this one, those that name them, and so on. The nearest come first.
    pub fn dependents(&mut self, path: &Path, buffers: &Buffers) -> Vec<PathBuf> {
        self.read_all_but(Some(path), buffers);
        reached_from(path, |to| self.named.keys().filter(|from| self.names(from, to)).cloned().collect())
    }

    /// The YAML files that this one names, those that they name, and so on. The nearest come first.
    pub fn named_by(&mut self, path: &Path, buffers: &Buffers) -> Vec<PathBuf> {
        self.read_all_but(None, buffers);
        reached_from(path, |from| self.named.keys().filter(|to| self.names(from, to)).cloned().collect())
    }

    fn names(&self, from: &Path, to: &Path) -> bool {
        let Some(Some(named)) = self.named.get(from) else { return false };
        let has_name = |known: &BTreeSet<String>| named.names.iter().any(|name| known.contains(name));
        named.paths.iter().any(|path| path == to) || self.known_as.get(to).is_some_and(has_name)
    }

    /// Reads the links of each file that has changed. The `edited` file is skipped, since finding its dependents does
    /// not need its own links.
    fn read_all_but(&mut self, edited: Option<&Path>, buffers: &Buffers) {
        for (folder, depth) in std::mem::take(&mut self.unlisted) {
            let listed = Disk.list(&folder, Search::Tracked(depth)).into_iter().filter(|path| files::is_yaml(path));
            self.named.extend(listed.map(|path| (Disk.resolve(&path), None)));
        }
        if let Some(path) = edited {
            let texts = buffers.or_disk(path).map(|file| file.source()).into_iter();
            self.known_as.entry(path.to_owned()).or_default().extend(texts.flat_map(|it| names_of(&it)));
        }
        for (path, named) in self.named.iter_mut().filter(|(path, named)| named.is_none() && edited != Some(path)) {
            let named = named.insert(Named::default());
            let Some(file) = buffers.or_disk(path).filter(|file| file.kind() != FileKind::Other) else { continue };
            self.known_as.entry(path.clone()).or_default().extend(names_of(&file.source()));
            recovery::parse_leniently(&file.text).inspect(|(_, yaml)| collect(yaml, path, named));
        }
    }
}

/// A flow or an agent goes by its `name` or its file's, and a skill by its folder's.
fn names_of(source: &leat_core::Source) -> Vec<String> {
    let is_yaml = files::is_yaml(&source.path);
    let stem = if is_yaml { source.path.file_stem() } else { source.path.parent().and_then(Path::file_name) };
    let keys = if is_yaml { leat_yaml::top_level(source) } else { Vec::new() };
    let written = keys.into_iter().filter(|(key, _)| key == "name").filter_map(|(_, name)| name);
    written.map(|name| name.to_lowercase()).chain(stem.map(|stem| stem.to_string_lossy().to_lowercase())).collect()
}

fn collect(yaml: &Yaml, file: &Path, named: &mut Named) {
    for entry in yaml.entries().iter().filter(|entry| NAMING_KEYS.contains(&&*entry.key)) {
        for text in entry.value.items().iter().chain([&entry.value]).filter_map(Yaml::spelling) {
            named.paths.push(Disk.resolve(&file.with_file_name(&**text)));
            named.names.push(text.to_lowercase());
        }
    }
    let inner = yaml.entries().iter().map(|entry| &entry.value).chain(yaml.items());
    inner.for_each(|inner| collect(inner, file, named));
}

/// Breadth first, without the start.
fn reached_from(start: &Path, next: impl Fn(&Path) -> Vec<PathBuf>) -> Vec<PathBuf> {
    let mut reached = vec![start.to_owned()];
    let mut done = 0;
    while let Some(path) = reached.get(done) {
        let new: Vec<_> = next(path).into_iter().filter(|path| !reached.contains(path)).collect();
        reached.extend(new);
        done += 1;
    }
    reached.split_off(1)
}
