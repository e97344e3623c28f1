//! `{{ step.field.deeper[0] }}` in strings.

use leat_core::expr::{Bindings, Expr, Key, Part, Ref, Root, Template};
use leat_core::source::Locator;
use leat_core::{Code, Diagnostic, Span, print};
use leat_yaml::{Data, Yaml};

use crate::Lowering;
use crate::names::is_identifier;

const LITERAL_BRACES: &str = "to write the braces themselves, use `{{ \"{{\" }}`";

impl Lowering<'_> {
    pub(crate) fn template(&mut self, yaml: &Yaml) -> Template {
        let text = self.read.text(yaml);
        self.parse_template(text.as_deref(), yaml.span)
    }

    /// A template that is not blank.
    pub(crate) fn filled_template(&mut self, yaml: &Yaml) -> Template {
        let text = self.read.filled(yaml);
        self.parse_template(text.as_deref(), yaml.span)
    }

    /// A map from names to strings, each of which keeps its type if it is one reference.
    pub(crate) fn bindings(&mut self, yaml: &Yaml, what: &str) -> Bindings {
        let entries = self.read.entries(yaml).iter();
        entries
            .map(|entry| {
                self.check_variable_name(entry, what);
                (entry.key.clone(), self.filled_template(&entry.value).into())
            })
            .collect()
    }

    /// The `variables` of a template or code step.
    pub(crate) fn variables(&mut self, yaml: &Yaml) -> Bindings {
        let variables = self.bindings(yaml, "a variable");
        variables.iter().for_each(|(_, expr)| self.forbid_secrets(expr));
        variables
    }

    pub(crate) fn forbid_secrets(&self, expr: &Expr) {
        for secret in expr.refs().into_iter().filter(|reference| reference.root == Root::Secrets) {
            let error = Diagnostic::error(Code::SecretMisplaced, secret.span, "templates and code cannot read secrets");
            self.read.report(error.hint("use the secret in the `http` step that needs it"));
        }
    }

    /// Any value, with references in its strings at any depth.
    pub(crate) fn expr(&mut self, yaml: &Yaml) -> Expr {
        match &yaml.data {
            Data::List(items) => Expr::Array(items.iter().map(|item| self.expr(item)).collect()),
            Data::Map(entries) => {
                let entries =
                    entries.iter().map(|it| (self.parse_template(Some(&it.key), it.key_span), self.expr(&it.value)));
                Expr::Object(entries.collect())
            }
            _ => match self.read.value(yaml).unwrap_or_default() {
                leat_core::Value::String(text) => self.parse_template(Some(&text), yaml.span).into(),
                other => Expr::Value(other),
            },
        }
    }

    /// `None` stands for a string whose fault has been reported.
    pub(crate) fn parse_template(&mut self, text: Option<&str>, span: Span) -> Template {
        let Some(mut rest) = text else { return Template { parts: vec![Part::Ref(unknown(span))], span } };
        let mut locator = Locator::new(&self.read.source.text, span);
        let mut parts = Vec::new();
        let mut literal = String::new();
        while let Some(mut open) = rest.find("{{") {
            // In `{{{ a.b }}}` the outer braces are text.
            open += rest[open + 2..].bytes().take_while(|byte| *byte == b'{').count();
            literal.push_str(&rest[..open]);
            rest = &rest[open..];
            if let Some((quoted, after)) = quoted_text(&rest[2..]) {
                literal.push_str(quoted);
                rest = after;
                continue;
            }
            parts.extend((!literal.is_empty()).then(|| Part::Text(std::mem::take(&mut literal).into())));
            let Some(close) = rest.find("}}") else {
                let span = locator.next(rest.lines().next().unwrap_or(rest));
                let error = Diagnostic::error(Code::BadReference, span, "this `{{` is never closed");
                self.read.report(error.hint(format!("end the reference with `}}}}`; {LITERAL_BRACES}")));
                parts.push(Part::Ref(unknown(span)));
                return Template { parts, span };
            };
            let span = locator.next(&rest[..close + 2]);
            parts.push(Part::Ref(self.reference(rest[2..close].trim(), span).unwrap_or_else(|| unknown(span))));
            rest = &rest[close + 2..];
        }
        literal.push_str(rest);
        parts.extend((!literal.is_empty()).then(|| Part::Text(literal.into())));
        Template { parts, span }
    }

    fn reference(&mut self, text: &str, span: Span) -> Option<Ref> {
        // A label may hold dots, so the name ends at the first dot that leaves a known one.
        let mut dots = text.match_indices('.').map(|(at, _)| at).take(8);
        let dot = dots.clone().find(|at| self.is_known(&text[..*at])).or(dots.next());
        let parsed = dot.and_then(|dot| Some((&text[..dot], path(&text[dot..])?)));
        let Some((name, mut path)) = parsed.filter(|(name, _)| !name.is_empty() && !name.starts_with('#')) else {
            let message = format!("`{}` is not a reference", print::excerpt(text, 60));
            return self.read.refuse(Code::BadReference, span, message, self.hint_for_malformed(text));
        };
        let Key::Name(field) = path.remove(0) else { return None };
        let root = self.resolve(name, span);
        if matches!(root, Root::Secrets | Root::Env) && !is_identifier(&field) {
            let hint = "it is set through an environment variable, so use letters, digits and `_`";
            return self.read.refuse(Code::BadName, span, format!("`{field}` cannot be a name in `{name}`"), hint);
        }
        Some(Ref { path, ..Ref::new(root, field, span) })
    }

    fn hint_for_malformed(&mut self, text: &str) -> String {
        if self.graph.inputs.iter().any(|input| &*input.name == text) {
            format!("did you mean `inputs.{text}`?")
        } else if self.is_known(text) {
            let field = match self.resolve(text, Span::default()) {
                Root::Step(node) => self.graph[node].fields.iter().flatten().next().map(|(field, _)| field.clone()),
                _ => None,
            };
            format!("add a field, as in `{text}.{}`", field.as_deref().unwrap_or("name"))
        } else if text.starts_with('#') && text.ends_with('#') {
            format!("that is Dify's spelling; write `{{{{ {} }}}}`", text.trim_matches('#'))
        } else if text.contains(['|', '(', '+', '*', '=']) {
            "a reference is only a path, such as `step.field[0].key`; logic belongs in a template or code step".into()
        } else {
            format!("write `{{{{ step.field }}}}`; {LITERAL_BRACES}")
        }
    }
}

fn unknown(span: Span) -> Ref {
    Ref::new(Root::Unknown, "", span)
}

/// Reads ` "text" }}`, and gives the text and what follows.
fn quoted_text(inside: &str) -> Option<(&str, &str)> {
    let inside = inside.trim_start();
    let quote = inside.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (text, after) = inside[1..].split_once(quote)?;
    Some((text, after.trim_start().strip_prefix("}}")?))
}

/// Reads `.name` and `[0]`, repeated.
fn path(mut text: &str) -> Option<Vec<Key>> {
    let mut keys = Vec::new();
    while !text.is_empty() {
        if let Some(after) = text.strip_prefix('[') {
            let (digits, after) = after.split_once(']')?;
            keys.push(Key::Index(digits.parse().ok()?));
            text = after;
        } else {
            let after = text.strip_prefix('.')?;
            let ends_name = |c: char| c.is_whitespace() || (c.is_ascii_punctuation() && !"_-$@".contains(c));
            let (name, after) = after.split_at(after.find(ends_name).unwrap_or(after.len()));
            keys.push(Key::Name(Some(name).filter(|name| !name.is_empty())?.into()));
            text = after;
        }
    }
    Some(keys)
}
