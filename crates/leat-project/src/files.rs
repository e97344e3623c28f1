//! Finding leat's files on the disk, and reading one as text.

use std::path::{Path, PathBuf};

use leat_core::{Code, Diagnostic, Limits, Source, Span, limits};

use crate::problem::Checked;
use crate::sources::{Disk, ReadError, Search, Sources};

/// What a YAML file is. Folders hold other programs' YAML too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Flow,
    Agent,
    DifyApp,
    Tests,
    Eval,
    Other,
}

impl FileKind {
    /// By the keys at the top of the file, as far as they can be parsed, so that a broken flow is still one.
    pub fn of(path: &Path, source: &Source) -> FileKind {
        if is_test_file(path) {
            return FileKind::Tests;
        }
        let keys = leat_yaml::top_level(source);
        let has = |wanted: &str| keys.iter().any(|(key, _)| key == wanted);
        match keys.iter().find(|(key, _)| key == "kind").and_then(|(_, kind)| kind.as_deref()) {
            Some("chatflow" | "workflow") => FileKind::Flow,
            Some("agent") => FileKind::Agent,
            Some("eval") => FileKind::Eval,
            _ if has("flow") && has("scores") => FileKind::Eval,
            _ if has("app") && (has("workflow") || has("model_config") || has("agent_packages")) => FileKind::DifyApp,
            // Its `kind` is missing or misspelt.
            _ if has("answer") || (has("steps") && has("outputs")) => FileKind::Flow,
            _ => FileKind::Other,
        }
    }
}

fn kind_of(path: &Path) -> Option<FileKind> {
    read(path, Limits::default().file_bytes).ok().map(|source| FileKind::of(path, &source))
}

/// Whether leat should read the file. One that cannot be read counts, so that the fault is reported.
pub fn is_leat_file(path: &Path) -> bool {
    kind_of(path) != Some(FileKind::Other)
}

/// The same, for what can be run.
pub fn is_app_file(path: &Path) -> bool {
    !matches!(kind_of(path), Some(FileKind::Tests | FileKind::Eval | FileKind::Other))
}

/// One that cannot be read counts if it is named as an eval, so that the fault is reported.
pub fn is_eval_file(path: &Path) -> bool {
    let is_named = || path.file_stem().is_some_and(|stem| stem.to_string_lossy().to_lowercase().ends_with(".eval"));
    kind_of(path).map_or_else(is_named, |kind| kind == FileKind::Eval)
}

pub fn is_test_file(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.to_string_lossy().to_lowercase().ends_with(".test"))
}

/// A Dify package counts, since it is read as the YAML that it holds.
pub fn is_yaml(path: &Path) -> bool {
    leat_dify::package::is_package(path)
        || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
}

/// The file itself, or the YAML files under a folder that are `wanted`. Hidden and git-ignored ones are left out.
pub fn under(path: &Path, wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let found = Disk.list(path, Search::Tracked(None)).into_iter().filter(|path| is_yaml(path) && wanted(path));
    found.map(|path| path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned)).collect()
}

/// A file as it is on the disk now.
pub fn read(path: &Path, max_bytes: usize) -> Result<Source, Checked> {
    as_source(path, Disk.read(path, max_bytes), max_bytes)
}

/// What went wrong is reported against the file, like any other fault.
pub(crate) fn as_source(
    path: &Path,
    read: Result<std::sync::Arc<str>, ReadError>,
    max_bytes: usize,
) -> Result<Source, Checked> {
    let name = path.display().to_string();
    let (text, diagnostic) = match read {
        Ok(text) => return Ok(Source::new(name, text)),
        Err(ReadError::Unreadable(cause)) => {
            let error = Diagnostic::error(Code::Unreadable, Span::default(), format!("cannot read {name}: {cause}"));
            ("".into(), error.hint("check the path"))
        }
        Err(ReadError::TooLarge) => {
            let error =
                Diagnostic::error(Code::Limit, Span::default(), format!("{name} is larger than {max_bytes} bytes"));
            ("".into(), error.hint(limits::raise("file_bytes")))
        }
        Err(ReadError::NotText(text, at)) => {
            let error = Diagnostic::error(Code::Unreadable, (at..at + 3).into(), format!("{name} is not UTF-8 text"));
            (text, error.hint("save it as UTF-8"))
        }
    };
    Err(Checked { source: Source::new(name, text).into(), diagnostics: vec![diagnostic] })
}
