//! Finds what can be read at a place by writing every reference there, and seeing which the checker objects to. So
//! completion needs no rules of its own about order, lanes or rounds.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use leat_core::types::Fields;
use leat_core::{Code, Name, Type, Value};
use leat_yaml::edit;

use crate::document::Document;
use crate::recovery::{Draft, MARK};
use crate::scope::Scope;
use crate::workspace::{Trial, Workspace};

const REFERENCE_FAULTS: [Code; 8] = [
    Code::UnknownName,
    Code::UnknownField,
    Code::ForwardReference,
    Code::BadReference,
    Code::InsideLoop,
    Code::CrossLane,
    Code::AlwaysNull,
    Code::SecretMisplaced,
];

/// `None` where references are not filled in. `is_alone` says that the reference has braces of its own.
pub fn readable(
    workspace: &Workspace,
    Scope(mut all): Scope,
    flow: &Path,
    file: &Document,
    draft: Option<&Draft>,
    is_alone: bool,
) -> Option<Scope> {
    all.retain(|name, _| is_alone || &**name != "secrets");
    // The first names nothing, so the checker objects to it wherever it reads references at all.
    let mut paths = vec![format!("{MARK}.any")];
    for (root, ty) in &all {
        let fields =
            if let Type::Object(fields) = ty { fields.keys().cloned().collect() } else { vec![Name::from("any")] };
        paths.extend(fields.iter().map(|field| format!("{root}.{field}")));
    }
    // A `url` must begin with its host, and a host does no harm in any other text.
    let probe = format!("https://example.com/{{{{ {} }}}}", paths.join(" }}{{ "));
    let text = match draft {
        Some(draft) if draft.place.is_expression() => {
            let paths = paths.iter().filter(|path| !path.starts_with("secrets.")).cloned();
            all.shift_remove("secrets");
            with_value(draft, format!("{{{{ [ {} ] }}}}", Vec::from_iter(paths).join(" , ")))?
        }
        Some(draft) => with_value(draft, probe)?,
        None => probe,
    };

    let project = workspace.runtime_with(flow, Trial::from([(file.path.clone(), text.as_str().into())])).ok()?.project;
    let source = Arc::new(project.source(flow).ok()?);
    let start = text.find(MARK)?.saturating_sub("{{ ".len());
    let end = start + text[start..].find(['"', '\n']).unwrap_or(text.len() - start);
    let objections = project.read(&source).diagnostics.into_iter().filter(|it| REFERENCE_FAULTS.contains(&it.code));
    let spans =
        objections.map(|it| source.file_at(it.span)).filter(|(it, _)| it.path == file.path).map(|(_, span)| span);
    let in_probe = spans.filter(|span| start <= span.start && span.end <= end);
    let refused: HashSet<_> =
        in_probe.filter_map(|span| Some(text.get(span.range())?.trim_matches(['{', ' ', '}']))).collect();

    let is_readable = |root: &str, field: &str| !refused.contains(&*format!("{root}.{field}"));
    let keep = |(root, ty): (Name, Type)| {
        let Type::Object(fields) = &ty else { return is_readable(&root, "any").then_some((root, ty)) };
        let kept = Fields::from_iter(Fields::clone(fields).into_iter().filter(|(field, _)| is_readable(&root, field)));
        (!kept.is_empty()).then(|| (root, Type::Object(kept.into())))
    };
    (!is_readable(MARK, "any")).then(|| Scope(all.into_iter().filter_map(keep).collect()))
}

fn with_value(Draft { text, place }: &Draft, value: String) -> Option<String> {
    let value = Value::from(value);
    let change = match place.entry().filter(|_| !place.is_key) {
        Some(entry) => edit::set(text, entry, &value),
        None => (text.get(place.span.range()).map(|_| place.span.range())?, value.to_string()),
    };
    Some(edit::apply(text, vec![change]))
}
