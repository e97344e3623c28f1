//! `{{ step.field.deeper[0] }}` in strings.

use leat_core::expr::{Bindings, Expr, Key, Ref, Root, Template};
use leat_core::{Code, Diagnostic, Span, print};
use leat_yaml::{Data, Yaml};

use crate::Lowering;
use crate::names::is_identifier;
use crate::text::LITERAL_BRACES;

/// For a key that takes only a reference to a secret.
pub const SECRET_HINT: &str = "write \"{{ secrets.NAME }}\", and set LEAT_SECRET_NAME in the environment or in `.env`";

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

    /// A template that is not blank, and may be in a file.
    pub(crate) fn prompt(&mut self, yaml: &Yaml) -> Template {
        match self.long_text(yaml) {
            Some((text, span)) => self.parse_template(Some(&text), span),
            None => self.parse_template(None, yaml.span),
        }
    }

    /// A map from names to any values.
    pub(crate) fn values(&mut self, yaml: &Yaml, what: &str) -> Bindings {
        let entries = self.read.entries(yaml).iter();
        let value = |entry: &leat_yaml::Entry| {
            self.check_variable_name(entry, what);
            (entry.key.clone(), self.expr(&entry.value))
        };
        entries.map(value).collect()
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
            self.read.report(error.hint("use it in the `http` step that needs it, or give it to code under `secrets`"));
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

    /// Whether what stands in `{{ }}` is only a path, or is meant as one.
    pub(crate) fn is_path(&self, text: &str) -> bool {
        let is_word = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let is_constant = ["true", "false", "none"].contains(&&*text.to_lowercase());
        match self.split_path(text) {
            Some((name, _)) => self.is_known_path(text) || (is_word(name) && !self.is_known(name)),
            None => self.is_known(text) || (is_word(text) && !is_constant),
        }
    }

    /// Whether it is a path from a known name. `a.b-c` is one only if `a` has a field `b-c`; otherwise it is a
    /// subtraction.
    pub(crate) fn is_known_path(&self, text: &str) -> bool {
        let Some((name, keys)) = self.split_path(text) else { return false };
        let Key::Name(field) = &keys[0] else { return false };
        let exists = |root| self.graph.field_type(&Ref::new(root, field.clone(), Span::default())).is_some();
        self.is_known(name) && (!field.contains('-') || self.find(name).is_none_or(exists))
    }

    /// A label may hold dots, so the name ends at the first dot that leaves a known one.
    fn split_path<'t>(&self, text: &'t str) -> Option<(&'t str, Vec<Key>)> {
        let mut dots = text.match_indices('.').map(|(at, _)| at).take(8);
        let dot = dots.clone().find(|at| self.is_known(&text[..*at])).or(dots.next())?;
        Some((&text[..dot], path(&text[dot..])?))
    }

    pub(crate) fn reference(&mut self, text: &str, span: Span) -> Option<Ref> {
        let Some((name, mut path)) = self.split_path(text) else {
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
        } else {
            format!("write `{{{{ step.field }}}}`; {LITERAL_BRACES}")
        }
    }
}

pub fn unknown(span: Span) -> Ref {
    Ref::new(Root::Unknown, "", span)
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
