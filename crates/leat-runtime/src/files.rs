//! Reading users' files: as text, or into the store as file values.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use leat_core::input::Input;
use leat_core::{Code, Diagnostic, Map, Source, Span, Type, Value, limits};

use crate::{Checked, Problem, Project};

pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
        && path.is_file()
}

/// The file itself, or the YAML files under a folder that are `wanted`. Hidden and git-ignored ones are left out.
pub fn under(path: &Path, wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let found =
        ignore::WalkBuilder::new(path).sort_by_file_name(Ord::cmp).build().flatten().map(|entry| entry.into_path());
    found
        .filter(|path| is_yaml(path) && wanted(path))
        .map(|path| path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned))
        .collect()
}

/// Folders hold other programs' YAML too. This goes by the text, so that a flow too broken to parse is still found.
pub fn is_ours(path: &Path) -> bool {
    let Ok(source) = read(path, leat_core::Limits::default().file_bytes) else { return true };
    let plain = source.text.replace(['"', '\'', ' '], "");
    let has_key = |key: &str| source.text.lines().any(|line| line.starts_with(key));
    ["kind:chatflow", "kind:workflow", "kind:agent"].iter().any(|kind| plain.contains(kind))
        || crate::is_test_file(path)
        || (has_key("app:") && (has_key("workflow:") || has_key("model_config:")))
        || has_key("answer:")
        || (has_key("steps:") && has_key("outputs:"))
}

/// Leaves nothing behind: it tries the nearest part of the path that is there.
pub(crate) fn try_writing(folder: &Path) -> std::io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let is_absent = |part: &Path| part.symlink_metadata().is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound);
    tempfile::tempfile_in(folder.ancestors().find(|part| !is_absent(part)).unwrap_or(&folder)).map(drop)
}

/// Every file under a folder, in the order of their names. Hidden ones are left out, and so are Windows's own.
pub fn documents_under(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Problem>> {
    let walk =
        ignore::WalkBuilder::new(folder).standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build();
    let is_litter = |name: &str| name.starts_with("~$") || matches!(name, "Thumbs.db" | "desktop.ini");
    walk.filter_map(move |entry| match entry {
        Ok(entry) if !entry.path().is_file() || is_litter(&entry.file_name().to_string_lossy()) => None,
        Ok(entry) => Some(Ok(entry.into_path())),
        Err(error) => Some(Err(Problem::invalid(format!("cannot read {error}")))),
    })
}

impl Project {
    /// Reads the files that inputs name, from `folder`. Only for paths that the person at this machine gave.
    pub fn attach_inputs(&self, declared: &[Input], inputs: &mut Map, folder: &Path) -> Result<(), Problem> {
        for input in declared.iter().filter(|input| input.ty.holds_files()) {
            let Some(given) = inputs.get_mut(&input.name) else { continue };
            let attach = |value: &Value| {
                value
                    .as_str()
                    .map_or(Ok(value.clone()), |path| self.attach(&folder.join(path.strip_prefix('@').unwrap_or(path))))
            };
            *given = match (&*given, &input.ty) {
                (Value::Array(paths), _) => paths.iter().map(attach).collect::<Result<_, _>>()?,
                (Value::String(_), Type::Array(_)) => vec![attach(given)?].into(),
                _ => attach(given)?,
            };
        }
        Ok(())
    }

    /// Fetches a file whose address came from data.
    pub async fn attach_url(&self, url: &str) -> Result<Value, Problem> {
        let request = leat_core::effect::HttpRequest { url: url.into(), ..Default::default() };
        let reply = self.net.send(&request).await.map_err(|failure| Problem { invalid: true, ..failure.into() })?;
        if !(200..300).contains(&reply.status) {
            return Err(Problem::invalid(format!("{request} answered {}", reply.status)));
        }
        Ok(self
            .files
            .put(&reply.file_name(), reply.media_type().as_ref().map(|it| it.essence_str()), &reply.bytes)?
            .into())
    }

    pub fn attach(&self, path: &Path) -> Result<Value, Problem> {
        let unreadable =
            |error| Problem::invalid(format!("cannot read {}: {error}", path.display())).hint("check the path");
        let (most, mut bytes) = (self.settings.limits.document_bytes as u64, Vec::new());
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > most
            || file.take(most.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)? as u64 > most
        {
            return Err(Problem::invalid(format!("{} is larger than {most} bytes", path.display()))
                .hint(limits::raise("document_bytes")));
        }
        Ok(self.files.put(&path.file_name().unwrap_or_default().to_string_lossy(), None, &bytes)?.into())
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark. What goes wrong is reported against the file, like any other fault.
pub fn read(path: &Path, max_bytes: usize) -> Result<Source, Checked> {
    let name = path.display().to_string();
    let refuse = |source: Source, diagnostic| Err(Checked { source: source.into(), diagnostics: vec![diagnostic] });
    let mut bytes = Vec::new();
    if let Err(error) =
        File::open(path).and_then(|file| file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes))
    {
        let error = Diagnostic::error(Code::Unreadable, Span::default(), format!("cannot read {name}: {error}"));
        return refuse(Source::new(name, ""), error.hint("check the path"));
    }
    if bytes.len() > max_bytes {
        let error = Diagnostic::error(Code::Limit, Span::default(), format!("{name} is larger than {max_bytes} bytes"));
        return refuse(Source::new(name, ""), error.hint(limits::raise("file_bytes")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find('\u{fffd}').filter(|_| malformed) {
        Some(at) => {
            let error = Diagnostic::error(Code::Unreadable, (at..at + 3).into(), format!("{name} is not UTF-8 text"));
            refuse(Source::new(name, text), error.hint("save it as UTF-8"))
        }
        None => Ok(Source::new(name, text)),
    }
}
