//! Which tasks may not overlap.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use leat_core::Name;

use crate::Plan;

/// The locks of each task. A task that names a folder also locks each named path inside it, so tasks that name
/// different files there can run together. `root` is the working folder, and `real` resolves the links in an existing
/// path.
pub fn locks(plan: &Plan, root: &Path, real: impl Fn(&Path) -> Option<PathBuf>) -> Vec<Vec<Name>> {
    let named: Vec<Vec<_>> =
        plan.tasks.iter().map(|task| task.paths().iter().map(|path| lock_name(path, root, &real)).collect()).collect();
    let all: BTreeSet<&Name> = named.iter().flatten().collect();
    let with_inner = |paths: &Vec<Name>| {
        let inner = paths.iter().flat_map(|path| {
            all.range::<&Name, _>(path..).take_while(move |other| other.starts_with(&**path)).map(|it| Name::clone(it))
        });
        inner.collect()
    };
    named.iter().map(with_inner).collect()
}

/// A path's lock name: normalised, and ending in `/`. A glob pattern locks the folder that it searches.
fn lock_name(path: &str, root: &Path, real: impl Fn(&Path) -> Option<PathBuf>) -> Name {
    let written = path.replace('\\', "/");
    let mut whole = root.to_owned();
    let is_plain = |part: &Component<'_>| !part.as_os_str().to_string_lossy().contains(['*', '?', '{']);
    for part in Path::new(&written).components().take_while(is_plain) {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = whole.pop(),
            _ => whole.push(part),
        }
        whole = real(&whole).unwrap_or(whole);
    }
    format!("{}/", whole.to_string_lossy().trim_end_matches('/').to_lowercase()).into()
}
