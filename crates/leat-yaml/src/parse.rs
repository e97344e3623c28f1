//! From the parser's events to a tree, within the limits.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError};
use leat_core::{Code, Diagnostic, Limits, Name, Source, Span, limits};

use crate::tree::{Data, Entry, Yaml};

/// Readers recurse over the tree, so no setting may let it outgrow the stack.
const DEEPEST: usize = 1000;

/// What each node counts for against the alias limit, beside its text.
const NODE_BYTES: usize = 16;

/// Parses one document. Every error goes to `found`. Returns `None` after an error that makes the rest unreadable.
pub fn parse(source: &Source, limits: &Limits, found: &mut Vec<Diagnostic>) -> Option<Yaml> {
    let nesting = limits.nesting.min(DEEPEST);
    let mut builder =
        Builder { source, limits, nesting, found, open: Vec::new(), anchors: HashMap::new(), aliased: 0, root: None };
    let result = builder.read().and_then(|()| {
        let root = builder.root.take().filter(|root| !root.is_null());
        root.ok_or_else(|| {
            let empty = Diagnostic::error(Code::Syntax, Span::default(), "the file is empty");
            Box::new(empty.hint("`leat init` writes a flow to start from"))
        })
    });
    result.map_err(|error| found.push(*error)).ok()
}

/// A node with its size and depth once aliases are expanded.
#[derive(Clone)]
struct SizedNode {
    yaml: Yaml,
    bytes: usize,
    depth: usize,
}

/// A list or map that is still being read.
struct OpenContainer {
    start: Span,
    anchor: usize,
    children: Vec<Yaml>,
    bytes: usize,
    depth: usize,
}

struct Builder<'a> {
    source: &'a Source,
    limits: &'a Limits,
    nesting: usize,
    found: &'a mut Vec<Diagnostic>,
    open: Vec<OpenContainer>,
    anchors: HashMap<usize, SizedNode>,
    aliased: usize,
    root: Option<Yaml>,
}

type Fatal = Box<Diagnostic>;

impl Builder<'_> {
    fn read(&mut self) -> Result<(), Fatal> {
        let options = granit_parser::options! {
            emit_comments: false,
            flow_nesting_limit: self.nesting + 1,
            block_nesting_limit: self.nesting + 1,
            block_scalar_eof_without_line_feed: true,
        };
        let source = self.source;
        for event in Parser::new_from_str_with_options(&source.text, options) {
            let (event, span) = event.map_err(|error| self.syntax_error(&error))?;
            let span = Span::from(span.byte_range().unwrap_or_default());
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let is_text = tag.as_ref().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) {
                        let message = format!("`{}` is read as a YAML tag, which has no meaning here", tag.original());
                        let hint = "put a value that begins with `!` in quotes";
                        self.found.push(Diagnostic::error(Code::Syntax, span, message).hint(hint));
                    }
                    let text = Name::from(value);
                    let bytes = NODE_BYTES + text.len();
                    let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_text;
                    let data = if plain { Data::Plain(text) } else { Data::Quoted(text) };
                    self.add(SizedNode { yaml: Yaml { data, span }, bytes, depth: 0 }, anchor_id)?;
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    self.check_depth(1, span)?;
                    self.open.push(OpenContainer {
                        start: span,
                        anchor: anchor_id,
                        children: Vec::new(),
                        bytes: 0,
                        depth: 0,
                    });
                }
                Event::SequenceEnd { .. } => self.close(span, |_, items, _| Data::List(items.into()))?,
                Event::MappingEnd { .. } => self.close(span, Self::map)?,
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, node: SizedNode, anchor: usize) -> Result<(), Fatal> {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match (self.open.last_mut(), &self.root) {
            (Some(parent), _) => {
                parent.bytes += node.bytes;
                parent.depth = parent.depth.max(node.depth);
                parent.children.push(node.yaml);
            }
            (None, _) if node.yaml.is_null() => {}
            (None, None) => self.root = Some(node.yaml),
            (None, Some(_)) => {
                let error = Diagnostic::error(Code::Syntax, node.yaml.span, "a second YAML document begins here");
                return Err(error.hint("give each document a file of its own").into());
            }
        }
        Ok(())
    }

    fn close(&mut self, end: Span, build: fn(&mut Self, Vec<Yaml>, Span) -> Data) -> Result<(), Fatal> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let span = Span { start: open.start.start, end: end.end.max(open.start.end) };
        let yaml = Yaml { data: build(self, open.children, span), span };
        self.add(SizedNode { yaml, bytes: open.bytes + NODE_BYTES, depth: open.depth + 1 }, open.anchor)
    }

    fn map(&mut self, children: Vec<Yaml>, span: Span) -> Data {
        let mut entries: Vec<Entry> = Vec::with_capacity(children.len() / 2);
        let mut seen: HashMap<Name, Span> = HashMap::new();
        let mut merged = Vec::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
            let Some(name) = key.spelling() else {
                self.found.push(self.key_is_not_text(key.span, span));
                return Data::Broken;
            };
            if value.spelling().is_some_and(|text| text.is_empty()) && value.is_null() {
                value.span = key.span;
            }
            if matches!(&key.data, Data::Plain(key) if &**key == "<<") {
                merged.extend(value.entries().iter().chain(value.items().iter().flat_map(Yaml::entries)).cloned());
            } else if let Some(first) = seen.insert(name.clone(), key.span) {
                let error = Diagnostic::error(Code::DuplicateKey, key.span, format!("`{name}` is given twice"));
                self.found.push(error.related(first, "first given here").hint("keep one of them"));
            } else {
                entries.push(Entry { key: name.clone(), key_span: key.span, value });
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone(), entry.key_span).is_none()));
        Data::Map(entries.into())
    }

    fn key_is_not_text(&self, key: Span, map: Span) -> Diagnostic {
        match self.source.text.get(map.range()).filter(|text| text.starts_with("{{")) {
            Some(text) => Diagnostic::error(Code::Syntax, map, "YAML reads an unquoted `{{` as the start of a map")
                .hint(format!("put the reference in quotes: \"{}\"", text.lines().next().unwrap_or(text))),
            None => Diagnostic::error(Code::Syntax, key, "a key must be text").hint("put it in quotes"),
        }
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Fatal> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            let error = Diagnostic::error(Code::Syntax, span, "this alias stands inside its own anchor");
            return Err(error.hint("a value cannot hold itself").into());
        };
        self.aliased += node.bytes;
        if self.aliased > self.limits.alias_bytes {
            let message = format!("aliases add more than {} bytes to this file", self.limits.alias_bytes);
            return Err(Diagnostic::error(Code::Limit, span, message).hint(limits::raise("alias_bytes")).into());
        }
        self.check_depth(node.depth, span)?;
        self.add(node, 0)
    }

    fn check_depth(&self, more: usize, span: Span) -> Result<(), Fatal> {
        if self.open.len() + more > self.nesting { Err(self.too_deep(span)) } else { Ok(()) }
    }

    fn too_deep(&self, span: Span) -> Fatal {
        let message = format!("the file nests more than {} levels deep", self.nesting);
        Diagnostic::error(Code::Limit, span, message).hint(limits::raise("nesting")).into()
    }

    fn syntax_error(&self, error: &ScanError) -> Fatal {
        let text = &self.source.text;
        let start = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0).min(text.trim_end().len()));
        let span = Span { start, end: text.ceil_char_boundary(start + 1) };
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return self.too_deep(span);
        }
        let (number, _) = self.source.position(start);
        let line = &text[self.source.lines(number, number)];
        let hint = match error.kind() {
            _ if line[..line.len() - line.trim_start().len()].contains('\t') => "indent with spaces, not tabs",
            _ if line.starts_with("```") => "take out the lines of Markdown's code fence",
            _ if line.contains(": {{") || line.contains("- {{") => "put a value that begins with `{{` in quotes",
            _ if line.contains(['“', '”', '‘', '’']) => "YAML's quotes are the straight ones, \" and '",
            _ if text[..span.end].contains(":\u{a0}") => {
                "a colon above has a no-break space after it; type a plain one"
            }
            ErrorKind::MappingValueNotAllowed => "put a value that holds `: ` in quotes, and check the indentation",
            ErrorKind::UnknownQuotedScalarEscape => "write a backslash twice, or use single quotes",
            ErrorKind::UnclosedQuotedScalar => "close the quotes",
            ErrorKind::UnknownAnchor => "put a value that begins with `*` in quotes",
            ErrorKind::InvalidBlockScalarHeader => "put a value that begins with `>` or `|` in quotes",
            _ => "check the indentation, the quotes and the brackets here and just above",
        };
        Diagnostic::error(Code::Syntax, span, format!("this is not valid YAML: {}", error.info())).hint(hint).into()
    }
}
