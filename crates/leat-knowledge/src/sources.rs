//! Finding the files of a base, and naming them.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use leat_core::effect::Failure;
use leat_documents::Metadata;

#[derive(Clone)]
pub struct SourceFile {
    pub path: PathBuf,
    pub name: String,
    /// What citations and messages call it. It is `name`, unless the file was uploaded.
    pub shown: String,
    pub bytes: u64,
    /// Differs after any edit.
    pub stamp: String,
    /// What it is added with.
    pub metadata: Metadata,
}

pub fn check_paths(paths: &[PathBuf]) -> Result<(), Failure> {
    let missing = paths.iter().find_map(|path| Some((path, fs::metadata(path).err()?)));
    missing.map_or(Ok(()), |(path, error)| {
        Err(Failure::fatal(format!("cannot read {}: {error}", path.display())).hint("check the path"))
    })
}

pub fn is_under(source: &str, folder: &str) -> bool {
    Path::new(source).starts_with(folder) && Path::new(source).is_absolute() == Path::new(folder).is_absolute()
}

/// From the project's folder if it is inside, so that a project can be moved with its data. A link goes by its own
/// name: its target's would not be under the folder that was added, and cannot be known once the link has gone.
pub fn name(root: &Path, path: &Path) -> String {
    let mut full = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        full.push(part);
        if part == Component::ParentDir {
            full = full.canonicalize().unwrap_or(full);
        }
    }
    let project = full.ancestors().filter(|folder| folder.canonicalize().is_ok_and(|it| it == root)).last();
    project.and_then(|folder| full.strip_prefix(folder).ok()).unwrap_or(&full).display().to_string()
}

/// A file that is named is always tried. In a folder, hidden files and those of other kinds are passed over.
pub fn walk(root: &Path, paths: &[PathBuf], unreadable: &mut Vec<String>) -> Vec<SourceFile> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        let top = PathBuf::from(name(root, path));
        if let Err(error) = fs::metadata(path) {
            unreadable.push(format!("{}: {error}; check the path", top.display()));
            continue;
        }
        let mut walk = ignore::WalkBuilder::new(path);
        for entry in walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build() {
            let Ok(entry) = entry.inspect_err(|error| unreadable.push(error.to_string())) else { continue };
            let wanted = entry.depth() == 0 || leat_documents::is_supported(&entry.file_name().to_string_lossy());
            let Some(it) = fs::metadata(entry.path()).ok().filter(|it| wanted && it.is_file()) else { continue };
            let below = entry.path().strip_prefix(path).unwrap_or(entry.path());
            let name = PathBuf::from_iter(top.iter().chain(below)).display().to_string();
            // A program can put the time of modification back, but not the time of change.
            let stamp = format!("{} {}.{} {}.{}", it.len(), it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
            if seen.insert(name.clone()) {
                files.push(SourceFile {
                    shown: name.clone(),
                    name,
                    stamp,
                    bytes: it.len(),
                    path: entry.into_path(),
                    metadata: Metadata::new(),
                });
            }
        }
    }
    files
}
