//! Prompts, templates, code and schemas that are in files of their own: `{file: PATH}`.

use leat_core::tool::Catalog;
use leat_core::{Code, Diagnostic, Name, Source, Span, Value};
use leat_yaml::{Reader, Yaml};

use crate::Lowering;

fn names_a_file(yaml: &Yaml) -> bool {
    matches!(yaml.entries(), [only] if &*only.key == "file")
}

/// The file, and the span that stands for its text.
fn include(read: &Reader<'_>, catalog: &dyn Catalog, yaml: &Yaml) -> Option<(Source, Span)> {
    let path = read.keys(yaml, "a text in a file")?.required("file")?;
    match catalog.file(read.source, &read.filled(path)?) {
        Ok(file) if file.text.trim().is_empty() => {
            read.refuse(Code::BadValue, path.span, format!("{} is blank", file.name), "write some text in it")
        }
        Ok(file) => Some((file.clone(), read.source.include(file))),
        Err(failure) => {
            read.report(Diagnostic {
                hint: failure.hint,
                ..Diagnostic::error(Code::Unreadable, path.span, failure.message)
            });
            None
        }
    }
}

/// Text that is written out or is in a file, with its place.
pub fn text(read: &Reader<'_>, catalog: &dyn Catalog, yaml: &Yaml) -> Option<(Name, Span)> {
    if !names_a_file(yaml) {
        return Some((read.text(yaml)?, yaml.span));
    }
    include(read, catalog, yaml).map(|(file, span)| (file.text.replace("\r\n", "\n").into(), span))
}

impl Lowering<'_> {
    /// As [`text`], and not blank.
    pub(crate) fn long_text(&self, yaml: &Yaml) -> Option<(Name, Span)> {
        if names_a_file(yaml) {
            text(self.read, self.catalog, yaml)
        } else {
            Some((self.read.filled(yaml)?, yaml.span))
        }
    }

    /// A value that is written out, or is in a file of YAML or JSON.
    pub(crate) fn long_value(&self, yaml: &Yaml) -> Option<(Value, Span)> {
        if !names_a_file(yaml) {
            return Some((self.read.value(yaml)?, yaml.span));
        }
        let (file, whole) = include(self.read, self.catalog, yaml)?;
        let mut faults = Vec::new();
        let parsed = leat_yaml::parse(&file, self.limits, &mut faults);
        let read = Reader::new(&file, faults);
        let value = parsed.and_then(|yaml| read.value(&yaml));
        for fault in read.finish() {
            let span = Span { start: whole.start + fault.span.start, end: whole.start + fault.span.end };
            self.read.report(Diagnostic { span, related: None, ..fault });
        }
        Some((value?, whole))
    }
}
