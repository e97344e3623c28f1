//! Texts and values, with their references.

use leat_core::expr::{Bindings, Expr, Part, Ref, Root, Template, View};
use leat_core::{Map, Value, map};

use super::Importer;
use super::terms::Term;

/// A text with more than these goes into a file, where there is a folder.
const INLINE_LINES: usize = 10;
const INLINE_CHARACTERS: usize = 600;

/// Text that reads as itself where references are filled in.
pub fn escaped(text: &str) -> String {
    let tags = text.matches("{{").count() + text.matches("{%").count();
    if tags > 1 && !text.contains("endraw") {
        let starts = || ["{{", "{%"].into_iter().flat_map(|tag| text.match_indices(tag)).map(|(at, _)| at);
        let first = starts().min().unwrap_or(0);
        let last = starts().max().unwrap_or(0);
        let end = text[last..].find('\n').map_or(text.len(), |length| last + length);
        return format!("{}{{% raw %}}{}{{% endraw %}}{}", &text[..first], &text[first..end], &text[end..]);
    }
    let pieces = text.split("{{").map(|piece| piece.replace("{%", "{{ \"{%\" }}"));
    pieces.collect::<Vec<_>>().join("{{ \"{{\" }}")
}

/// For where the flow language takes no blank text.
pub fn filled(text: String) -> String {
    if text.trim().is_empty() { format!("{{{{ \"{text}\" }}}}") } else { text }
}

pub fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => escaped(text).into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(map) => map.iter().map(|(key, it)| (escaped(key).into(), literal(it))).collect::<Map>().into(),
        other => other.clone(),
    }
}

impl Importer<'_> {
    pub(super) fn text(&mut self, template: &Template) -> String {
        let mut text = String::new();
        let mut unescaped = String::new();
        for part in &template.parts {
            let term = match part {
                Part::Ref(it) if it.view == View::Text => self.term(&Ref { view: View::Plain, ..it.clone() }),
                Part::Ref(it) => self.term(it),
                Part::Text(piece) => {
                    unescaped.push_str(piece);
                    continue;
                }
                Part::Formula(_) => unreachable!("an app has no expressions"),
            };
            if term != Term::Null {
                text.extend([escaped(&std::mem::take(&mut unescaped)), term.printed()]);
            }
        }
        text + &escaped(&unescaped)
    }

    /// A text that is not blank, and may be in a file.
    pub(super) fn prompt(&mut self, role: &str, template: &Template) -> Value {
        let text = filled(self.text(template));
        self.long_text("prompts", role, "md", text)
    }

    pub(super) fn long_text(&mut self, kind: &str, role: &str, extension: &str, text: String) -> Value {
        let is_long = text.lines().count() > INLINE_LINES || text.chars().count() > INLINE_CHARACTERS;
        // A file would be read without these.
        let is_plain = !text.contains(['\r', '\u{feff}']);
        let Some(folder) = self.options.folder.filter(|_| is_long && is_plain) else { return text.into() };
        let role = if role.is_empty() { String::new() } else { format!("-{role}") };
        let path = format!("{kind}/{folder}/{}{role}.{extension}", self.ids.get(self.current));
        self.result.files.push((path.clone(), text.into()));
        map! { "file" => path }.into()
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Value {
        let of_term = |term: Term| if term == Term::Null { Value::Null } else { term.printed().into() };
        match expr {
            Expr::Value(value) => literal(value),
            Expr::Ref(it) if it.view == View::Text => {
                Some(of_term(self.term(it))).filter(|it| !it.is_null()).unwrap_or("".into())
            }
            Expr::Ref(it) => of_term(self.term(it)),
            Expr::First(all) => of_term(self.first(all)),
            // Alone in its text, a reference would keep its value's type.
            Expr::Text(Template { parts, .. })
                if let [Part::Ref(only)] = &parts[..]
                    && only.view == View::Plain =>
            {
                self.value(&Expr::Ref(Ref { view: View::Text, ..only.clone() }))
            }
            Expr::Text(template) => self.text(template).into(),
            Expr::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Expr::Object(entries) => {
                let mut entry = |key, value| {
                    let name = self.text(key);
                    let value = self.value_without_keys(&name, value);
                    (name.into(), value)
                };
                entries.iter().map(|(key, value)| entry(key, value)).collect::<Map>().into()
            }
            Expr::Formula(_) => unreachable!("an app has no expressions"),
        }
    }

    /// For where the flow language takes only text.
    pub(super) fn string(&mut self, expr: &Expr) -> Value {
        Some(self.value(expr)).filter(|it| !it.is_null()).unwrap_or("{{ none }}".into())
    }

    pub(super) fn strings(&mut self, bindings: &Bindings) -> Map {
        bindings.iter().map(|(name, value)| (name.clone(), self.string(value))).collect()
    }

    pub(super) fn values(&mut self, bindings: &Bindings) -> Map {
        bindings.iter().map(|(name, value)| (name.clone(), self.value(value))).collect()
    }

    /// The first of these that has been produced.
    pub(super) fn first(&mut self, all: &[Ref]) -> Term {
        let mut chain = Term::Null;
        for reference in all {
            let term = self.term(reference);
            let is_produced = term != Term::Null
                && reference.path.is_empty()
                && !matches!(reference.root, Root::Step(node) if !self.has_surely_succeeded(node));
            chain = match (chain, term) {
                (only, Term::Null) | (Term::Null, only) => only,
                (chain, term) => chain.filtered(&format!("default({})", term.jinja())),
            };
            if is_produced {
                break;
            }
        }
        chain
    }
}
