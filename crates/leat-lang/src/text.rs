//! Cuts a text into what is written out, paths, expressions and blocks.

use std::sync::Arc;

use leat_core::expr::{Part, Template};
use leat_core::source::Locator;
use leat_core::{Code, Span};
use leat_template::reads::{end_of_raw, first_tag};

use crate::Lowering;
use crate::formula::Aliases;
use crate::reference::unknown;

pub const LITERAL_BRACES: &str = "to write the braces themselves, use `{{ \"{{\" }}`";
pub const LITERAL_TAG: &str = "to write `{%` itself, put it between `{% raw %}` and `{% endraw %}`";

enum Segment<'a> {
    Text(&'a str),
    /// The rest of the line from a tag that is never closed.
    Unclosed(&'a str),
    /// What stands in a `{{ }}`, and all of it as it is written.
    Printed {
        inside: &'a str,
        whole: &'a str,
    },
    Statement {
        inside: &'a str,
        whole: &'a str,
        word: &'a str,
        opens_block: bool,
    },
}

impl Lowering<'_> {
    /// `None` stands for a string whose fault has been reported.
    pub(crate) fn parse_template(&mut self, text: Option<&str>, span: Span) -> Template {
        self.expanded.insert(span.start);
        let Some(text) = text else { return Template { parts: vec![Part::Ref(unknown(span))], span } };
        let mut locator = self.read.source.locator(span);
        let segments = self.segments(text);
        let mut parts = Vec::new();
        let mut rest = &segments[..];
        while let Some(first) = rest.first() {
            let length = match first {
                Segment::Text(_) => rest.iter().take_while(|it| matches!(it, Segment::Text(_))).count(),
                Segment::Printed { .. } | Segment::Unclosed(_) => 1,
                Segment::Statement { .. } => block_length(rest),
            };
            let (taken, after) = rest.split_at(length);
            parts.extend(self.part(taken, &mut locator));
            rest = after;
        }
        Template { parts, span }
    }

    /// `None` for a text that is empty.
    fn part(&mut self, segments: &[Segment<'_>], locator: &mut Locator) -> Option<Part> {
        Some(match segments[0] {
            Segment::Text(_) => {
                let texts =
                    segments.iter().filter_map(|it| if let Segment::Text(text) = it { Some(*text) } else { None });
                Part::Text(Some(texts.collect::<String>()).filter(|text| !text.is_empty())?.into())
            }
            Segment::Unclosed(line) => {
                let at = locator.next(line);
                let (message, hint) = match line.starts_with("{%") {
                    true => ("this `{%` is never closed", format!("end the tag with `%}}`; {LITERAL_TAG}")),
                    false => ("this `{{` is never closed", format!("end the reference with `}}}}`; {LITERAL_BRACES}")),
                };
                self.read.refuse::<()>(Code::BadReference, at, message, hint);
                Part::Ref(unknown(at))
            }
            Segment::Printed { inside, whole } => {
                let span = locator.next(whole);
                if self.is_path(inside) {
                    return Some(Part::Ref(self.reference(inside, span).unwrap_or_else(|| unknown(span))));
                }
                self.expression(inside, span).map_or_else(|| Part::Ref(unknown(span)), |it| Part::Formula(Arc::new(it)))
            }
            Segment::Statement { whole, .. } => {
                let first = locator.next(whole);
                let tags = segments[1..].iter().filter_map(|segment| match segment {
                    Segment::Text(_) | Segment::Unclosed(_) => None,
                    Segment::Printed { whole, .. } | Segment::Statement { whole, .. } => Some(locator.next(whole)),
                });
                let span = Span { start: first.start, end: tags.last().unwrap_or(first).end.max(first.end) };
                let (jinja, aliases) = self.as_jinja(segments, span);
                self.block(jinja, span, &aliases)
                    .map_or_else(|| Part::Ref(unknown(span)), |it| Part::Formula(Arc::new(it)))
            }
        })
    }

    /// A block as Jinja that means the same. A path that Jinja would read otherwise, such as one with a label or with
    /// `content-type` in it, is spelled anew.
    fn as_jinja(&mut self, segments: &[Segment<'_>], span: Span) -> (String, Aliases) {
        let mut jinja = String::new();
        let mut aliases = Aliases::new();
        for segment in segments {
            jinja += &match *segment {
                Segment::Text(text) if text.contains('{') => format!("{{% raw %}}{text}{{% endraw %}}"),
                Segment::Text(text) | Segment::Unclosed(text) => text.to_owned(),
                Segment::Printed { inside, .. } if !is_plain_jinja(inside) && self.is_known_path(inside) => {
                    let reference = self.reference(inside, span).unwrap_or_else(|| unknown(span));
                    let name = format!("_path{}", aliases.len());
                    let keys = std::iter::once(leat_core::expr::Key::Name(reference.field)).chain(reference.path);
                    let keys = keys.map(|key| match key {
                        leat_core::expr::Key::Name(name) => format!("['{name}']"),
                        index => index.to_string(),
                    });
                    aliases.insert(name.clone(), reference.root);
                    format!("{{{{ {name}{} }}}}", keys.collect::<String>())
                }
                Segment::Printed { inside, .. } => format!("{{{{ {inside} }}}}"),
                Segment::Statement { inside, .. } => format!("{{% {inside} %}}"),
            };
        }
        // Jinja drops one final line break.
        (if jinja.ends_with('\n') { jinja + "\n" } else { jinja }, aliases)
    }

    fn segments<'t>(&self, text: &'t str) -> Vec<Segment<'t>> {
        let mut segments = Vec::new();
        let mut rest = text;
        while let Some(open) = self.next_tag(rest) {
            let (before, tag) = rest.split_at(open);
            let unclosed = Segment::Unclosed(tag.lines().next().unwrap_or(tag));
            if let Some((quoted, after)) = tag.strip_prefix("{{").and_then(quoted_text) {
                segments.extend([Segment::Text(before), Segment::Text(quoted)]);
                rest = after;
                continue;
            }
            // A label may hold what Jinja would take for the start of a string.
            let as_path =
                tag.strip_prefix("{{").and_then(|it| it.split_once("}}")).filter(|it| self.is_known_path(it.0.trim()));
            if let Some((inside, after)) = as_path {
                let whole = &tag[..tag.len() - after.len()];
                segments.extend([Segment::Text(before), Segment::Printed { inside: inside.trim(), whole }]);
                rest = after;
                continue;
            }
            let Some(shape) = first_tag(tag) else { return segments.into_iter().chain([unclosed]).collect() };
            let (whole, after) = tag.split_at(shape.length);
            let inside = &whole[2..whole.len() - 2];
            segments.push(Segment::Text(if inside.starts_with('-') { before.trim_end() } else { before }));
            rest = if inside.ends_with('-') { after.trim_start() } else { after };
            let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
            let inside = inside.strip_suffix(['-', '+']).unwrap_or(inside).trim();
            match shape.statement {
                None => segments.push(Segment::Printed { inside, whole }),
                Some("raw") => {
                    let (raw, closing) = rest.split_at(end_of_raw(rest));
                    let Some(closing_tag) = (!closing.is_empty()).then(|| first_tag(closing)).flatten() else {
                        return segments.into_iter().chain([unclosed]).collect();
                    };
                    segments.push(Segment::Text(raw));
                    rest = &closing[closing_tag.length..];
                }
                Some(word) => segments.push(Segment::Statement { inside, whole, word, opens_block: shape.opens_block }),
            }
        }
        segments.push(Segment::Text(rest));
        segments
    }

    /// In `{{{ a.b }}}` and `{{% if a %}` the outer braces are text.
    fn next_tag(&self, text: &str) -> Option<usize> {
        let has_blocks = !self.read.source.has_no_blocks;
        text.match_indices('{').map(|(at, _)| at).find(|at| match &text.as_bytes()[at + 1..] {
            [b'{', b'{', ..] => false,
            [b'{', b'%', ..] | [b'%', ..] => has_blocks && text.as_bytes()[at + 1] == b'%',
            after => after.starts_with(b"{"),
        })
    }
}

/// How many segments belong to the block that starts here. A `set` or a `macro` outside a loop is visible to the rest
/// of the text, so its block takes all the rest.
fn block_length(segments: &[Segment<'_>]) -> usize {
    let mut open = Vec::new();
    for (index, segment) in segments.iter().enumerate() {
        let Segment::Statement { word, opens_block, .. } = *segment else { continue };
        if matches!(word, "set" | "macro") && !open.contains(&"for") {
            break;
        } else if opens_block {
            open.push(word);
        } else if word.starts_with("end") {
            open.pop();
        }
        if open.is_empty() {
            return index + 1;
        }
    }
    segments.len()
}

fn is_plain_jinja(path: &str) -> bool {
    path.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c))
}

/// Reads ` "text" }}`, and gives the text and what follows.
fn quoted_text(inside: &str) -> Option<(&str, &str)> {
    let inside = inside.trim_start();
    let quote = inside.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (text, after) = inside[1..].split_once(quote)?;
    Some((text, after.trim_start().strip_prefix("}}")?))
}
