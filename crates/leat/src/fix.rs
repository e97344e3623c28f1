//! `leat check --fix`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use leat_core::{Code, Source, Span};
use leat_project::{Checked, Problem};

use crate::output::{self, GREEN};

/// After one of these, a name may seem misspelled only because its declaration could not be read.
const UNREAD: [Code; 4] = [Code::Syntax, Code::UnknownKey, Code::MissingKey, Code::WrongType];

type Changes = BTreeSet<(Span, String)>;

/// For each file that a check has read, the fixes that it is sure of.
fn certain_fixes(Checked { source, diagnostics }: &Checked) -> impl Iterator<Item = (Arc<Source>, Changes)> {
    let is_all_read = !diagnostics.iter().any(|it| it.is_error() && UNREAD.contains(&it.code));
    let trusted = diagnostics.iter().filter(|it| is_all_read || matches!(it.code, Code::UnknownKey | Code::BadValue));
    let fixes = trusted.flat_map(|it| it.fixes(source)).filter(|fix| fix.is_certain);
    let fixes: Vec<_> = fixes.map(|fix| (source.file_at(fix.span), fix.text)).collect();
    source.included().into_iter().chain([source.clone()]).map(move |file| {
        let own = fixes.iter().filter(|((it, _), _)| it.path == file.path);
        let changes = own.map(|((_, span), text)| (*span, text.clone())).collect();
        (file, changes)
    })
}

/// Gives how many files it has changed. A prompt that flows share is changed only where they all agree.
pub fn apply_certain(checked: &[Checked]) -> Result<usize, Problem> {
    let mut by_file = BTreeMap::<_, (Arc<Source>, Changes)>::new();
    for (file, changes) in checked.iter().flat_map(certain_fixes) {
        by_file.entry(file.path.clone()).or_insert((file, changes.clone())).1.retain(|it| changes.contains(it));
    }
    by_file.retain(|_, (_, changes)| !changes.is_empty());
    let mut changed = 0;
    for (path, (file, changes)) in by_file {
        let fixed =
            leat_yaml::edit::apply(&file.text, changes.iter().map(|(span, new)| (span.range(), new.clone())).collect());
        if !replace(&path, &file.text, &fixed)
            .map_err(|error| Problem::failed(format!("cannot write {}: {error}", file.name)))?
        {
            continue;
        }
        for (span, new) in changes {
            let place = file.place(span);
            output::note(format_args!("{GREEN}fixed{GREEN:#}: {place}: `{}` is now `{new}`", &file.text[span.range()]));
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
