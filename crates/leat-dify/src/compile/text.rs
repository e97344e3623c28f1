//! Text with references, in Dify's `{{#node.field#}}` notation.

use leat_core::Type;
use leat_core::expr::{Expr, Part, Ref, Root, Template};

use super::Compiler;
use super::prepare::quoted;
use super::read::{Reading, Selector};
use crate::write::is_identifier;

/// Where a text goes, which decides how a value is printed in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Plain,
    Answer,
    /// Dify splits headers into lines after it has filled them in, so a value could add a header.
    Header,
}

impl Place {
    /// The library's function that prints a value here.
    fn function(self) -> &'static str {
        match self {
            Place::Plain => "text",
            Place::Answer => "shown",
            Place::Header => "line",
        }
    }
}

impl Compiler<'_> {
    pub(super) fn text(&mut self, template: &Template, place: Place) -> String {
        let mut text = String::new();
        for run in template.parts.chunk_by(|a, b| matches!((a, b), (Part::Text(_), Part::Text(_)))) {
            text += &match run {
                [Part::Ref(reference)] => self.printed(reference, place),
                [Part::Formula(formula)] => {
                    let python = self.python_printed(formula, place.function());
                    self.prepared_text("text", python)
                }
                _ => self.literal_text(&run.iter().filter_map(as_text).collect::<String>()),
            };
        }
        text
    }

    /// Text for one side of a `name:value` line, which Dify trims and cuts at any of `stops`.
    pub(super) fn line_text(&mut self, template: &Template, stops: &[char]) -> String {
        let text = self.text(template, Place::Plain);
        if text.trim() == text
            && !text.contains(|c: char| stops.contains(&c) || c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'))
        {
            return text;
        }
        let python = self.python_text(template);
        self.prepared_text("text", python)
    }

    /// Dify has no escape for its notation, and also fills in a stretch of text that only spells a selector.
    pub(super) fn literal_text(&mut self, text: &str) -> String {
        let spells_selector = text.split_once('.').is_some_and(|(node, keys)| {
            self.taken.contains(node) && !keys.is_empty() && !keys.contains(char::is_whitespace)
        });
        if text.contains("{{#") || spells_selector { self.prepared_text("text", quoted(text)) } else { text.to_owned() }
    }

    fn printed(&mut self, reference: &Ref, place: Place) -> String {
        let is_setting = matches!(reference.root, Root::Env | Root::Secrets);
        let prints_alike = match self.type_of(&Expr::Ref(reference.clone())) {
            Type::Number => true,
            Type::String | Type::Object(_) if place != Place::Header => true,
            _ => is_setting,
        };
        if let Some(marker) = self.marker_of(reference).filter(|_| prints_alike) {
            return marker;
        }
        let python = format!("{}({})", place.function(), self.python_ref(reference));
        self.prepared_text(&self.short_name(reference), python)
    }

    /// The reference in Dify's notation, if that can spell it and will always find it.
    pub(super) fn marker_of(&mut self, reference: &Ref) -> Option<String> {
        // Null and the blank that stands for it print alike.
        let is_kept_text = reference.root == Root::Conversation
            && reference.path.is_empty()
            && self.graph.field_type(reference) == Some(Type::String);
        let selector = match self.read(reference) {
            _ if is_kept_text => vec!["conversation".into(), reference.field.clone()],
            Reading::Direct { selector, sure: true } => selector,
            _ => return None,
        };
        selector[1..].iter().all(|key| is_plain_name(key, 30)).then(|| marker(&selector))
    }

    pub(super) fn prepared_text(&mut self, name: &str, python: String) -> String {
        marker(&self.prepared(name, python, &Type::String))
    }

    /// A name for what a reference reads: `fetch_body`.
    pub(super) fn short_name(&self, reference: &Ref) -> String {
        match reference.root {
            Root::Step(node) => format!("{}_{}", self.graph[node].id, reference.field),
            _ => reference.field.to_string(),
        }
    }
}

fn marker(selector: &Selector) -> String {
    format!("{{{{#{}#}}}}", selector.join("."))
}

pub fn as_text(part: &Part) -> Option<&str> {
    if let Part::Text(text) = part { Some(text) } else { None }
}

/// The text that an expression gives where text is wanted, unless it is a list or an object with references.
pub fn as_template(expr: &Expr) -> Option<Template> {
    match expr {
        Expr::Value(value) => Some(Template::literal(&leat_core::print::text(value))),
        Expr::Ref(reference) => Some(Template { parts: vec![Part::Ref(reference.clone())], span: reference.span }),
        Expr::Formula(it) => Some(Template { parts: vec![Part::Formula(it.clone())], span: it.jinja.span }),
        Expr::Text(template) => Some(template.clone()),
        _ => None,
    }
}

pub fn is_plain_name(name: &str, longest: usize) -> bool {
    name.len() <= longest && is_identifier(name)
}
