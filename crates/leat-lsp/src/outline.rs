//! A file's keys, with its inputs, steps, cases or scores beneath them.

use leat_core::Span;
use leat_project::FileKind;
use leat_yaml::{Entry, Yaml};
use lsp_types::{DocumentSymbol, SymbolKind};

use crate::document::Document;
use crate::place::text_at;
use crate::recovery;

const CONTROLS: [&str; 5] = ["switch", "branch", "parallel", "iterate", "loop"];

pub fn of(file: &Document) -> Option<Vec<DocumentSymbol>> {
    let (_, yaml) = recovery::parse_leniently(&file.text).filter(|_| file.kind() != FileKind::Other)?;
    let of_entry = |Entry { key, key_span, value }: &Entry, kind, children| {
        symbol(file, key, text_at(value, "type"), kind, *key_span, value, children)
    };
    let section = |entry: &Entry| {
        let children = match &*entry.key {
            "inputs" | "conversation" | "outputs" | "scores" => {
                entry.value.entries().iter().map(|it| of_entry(it, SymbolKind::VARIABLE, Vec::new())).collect()
            }
            "cases" => entry.value.items().iter().filter_map(|it| case(file, it)).collect(),
            "steps" | "nodes" | "workflow" => steps(file, &entry.value),
            _ => Vec::new(),
        };
        of_entry(entry, SymbolKind::KEY, children)
    };
    Some(yaml.entries().iter().map(section).collect())
}

fn case(file: &Document, yaml: &Yaml) -> Option<DocumentSymbol> {
    Some(symbol(file, text_at(yaml, "name")?, None, SymbolKind::METHOD, yaml.get("name")?.span, yaml, Vec::new()))
}

/// Those of a flow, at any depth, or the nodes of a Dify app.
fn steps(file: &Document, yaml: &Yaml) -> Vec<DocumentSymbol> {
    let inside = |yaml: &Yaml| {
        let inner = yaml.entries().iter().map(|entry| &entry.value).chain(yaml.items());
        inner.flat_map(|inner| steps(file, inner)).collect()
    };
    let Some((id, name)) = yaml.get("id").zip(text_at(yaml, "id")) else { return inside(yaml) };
    let control = CONTROLS.into_iter().find_map(|key| yaml.entry(key));
    let data = yaml.get("data").filter(|data| data.get("title").is_some());
    let kind = control.map(|entry| &*entry.key).or(text_at(data.unwrap_or(yaml), "type"));
    // Dify's edges and variables have ids too.
    if kind.is_none() || yaml.get("source").is_some() {
        return Vec::new();
    }
    let name = data.and_then(|data| text_at(data, "title")).unwrap_or(name);
    let children = control.map(|entry| inside(&entry.value)).unwrap_or_default();
    vec![symbol(file, name, kind, SymbolKind::FUNCTION, id.span, yaml, children)]
}

fn symbol(
    file: &Document,
    name: &str,
    detail: Option<&str>,
    kind: SymbolKind,
    named_at: Span,
    body: &Yaml,
    children: Vec<DocumentSymbol>,
) -> DocumentSymbol {
    let end = file.text.get(..body.span.end).map_or(0, |text| text.trim_end().len());
    let whole = Span { start: named_at.start.min(body.span.start), end: end.max(named_at.end) };
    #[expect(deprecated, reason = "the field has to be given")]
    DocumentSymbol {
        // An editor refuses a blank one.
        name: if name.trim().is_empty() { "…".into() } else { name.into() },
        detail: detail.map(String::from),
        kind,
        tags: None,
        deprecated: None,
        range: file.range(whole),
        selection_range: file.range(named_at),
        children: Some(children),
    }
}
