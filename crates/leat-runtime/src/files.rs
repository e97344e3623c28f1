//! Reading users' files as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use leat_core::{Code, Diagnostic, Source, Span, limits};

use crate::Checked;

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
