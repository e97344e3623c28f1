//! A batch of files: each one under a folder is a row.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use leat_core::{Map, print};
use leat_project::Problem;

use crate::rows::{Columns, Row, Sink};

pub fn read(folder: &Path, columns: &Columns, sink: Sink<'_>) -> Result<(), Problem> {
    let of_files = || columns.inputs.iter().filter(|input| input.ty.holds_files());
    let required: Vec<_> = of_files().filter(|input| input.required).collect();
    let candidates = if required.is_empty() { of_files().collect() } else { required };
    let input = match candidates[..] {
        [input] => input,
        [] => {
            return Err(Problem::invalid("is a folder, and the flow has no input for its files")
                .hint("declare an input of `type: file`, or name a file of rows"));
        }
        _ => {
            let names = print::list(candidates.iter().map(|input| &input.name), "or");
            return Err(Problem::invalid(format!("is a folder, whose files could be for {names}"))
                .hint("list them in a CSV file, with a column for each input"));
        }
    };
    // The results may be going to a file in this very folder.
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let results = identity(Path::new("/dev/stdout"));
    let documents = documents_under(folder).filter(|it| !it.as_ref().is_ok_and(|it| identity(it) == results));
    for (number, found) in (1..).zip(documents) {
        let inputs = found.and_then(|path| match path.to_str() {
            Some(path) => Ok(Map::from([(input.name.clone(), format!("@{path}").into())])),
            None => Err(Problem::invalid(format!("the name of {} is not UTF-8", path.display())).hint("rename it")),
        });
        if !sink(Row { number, inputs }) {
            break;
        }
    }
    Ok(())
}

/// Every file under a folder, in the order of their names. Hidden ones are left out, and so are Windows's own.
fn documents_under(folder: &Path) -> impl Iterator<Item = Result<std::path::PathBuf, Problem>> {
    let walk =
        ignore::WalkBuilder::new(folder).standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build();
    let is_litter = |name: &str| name.starts_with("~$") || matches!(name, "Thumbs.db" | "desktop.ini");
    walk.filter_map(move |entry| match entry {
        Ok(entry) if !entry.path().is_file() || is_litter(&entry.file_name().to_string_lossy()) => None,
        Ok(entry) => Some(Ok(entry.into_path())),
        Err(error) => Some(Err(Problem::invalid(format!("cannot read {error}")))),
    })
}
