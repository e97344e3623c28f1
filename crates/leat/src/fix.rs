//! `leat check --fix`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fs, ops};

use leat_core::Source;
use leat_project::{Checked, Problem};

use crate::output::{self, GREEN};

/// What replaces each range, by where it starts. Two flows may find the same slip in a prompt that they share.
type Changes = BTreeMap<usize, (ops::Range<usize>, String)>;

/// Gives how many files it has changed.
pub fn apply_certain(checked: &[Checked]) -> Result<usize, Problem> {
    let mut by_file = BTreeMap::<_, (Arc<Source>, Changes)>::new();
    for Checked { source, diagnostics } in checked {
        for fix in diagnostics.iter().flat_map(|it| it.fixes(source)).filter(|fix| fix.is_certain) {
            let (file, span) = source.file_at(fix.span);
            by_file
                .entry(file.path.clone())
                .or_insert((file, Changes::new()))
                .1
                .insert(span.start, (span.range(), fix.text));
        }
    }
    let mut changed = 0;
    for (path, (file, changes)) in by_file {
        let fixed = leat_yaml::edit::apply(&file.text, changes.values().cloned().collect());
        if !replace(&path, &file.text, &fixed)
            .map_err(|error| Problem::failed(format!("cannot write {}: {error}", file.name)))?
        {
            continue;
        }
        for (range, new) in changes.into_values() {
            let place = file.place(range.clone().into());
            output::note(format_args!("{GREEN}fixed{GREEN:#}: {place}: `{}` is now `{new}`", &file.text[range]));
        }
        changed += 1;
    }
    Ok(changed)
}

/// A byte order mark stays. Gives false for a file that is not that text in UTF-8, such as a package.
fn replace(path: &Path, old: &str, new: &str) -> io::Result<bool> {
    let bytes = fs::read(path)?;
    let Some(mark) = bytes.strip_suffix(old.as_bytes()) else { return Ok(false) };
    let mut copy = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    copy.write_all(&[mark, new.as_bytes()].concat())?;
    copy.as_file().set_permissions(path.metadata()?.permissions())?;
    copy.persist(path)?;
    Ok(true)
}
