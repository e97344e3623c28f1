//! Keeps secrets, and keys that were pasted into the app, out of the flow.

use leat_core::check::key_in;
use leat_core::expr::Expr;
use leat_core::{Name, Value};

use super::Importer;
use super::values::escaped;

/// A shorter value may stand in a text by chance.
const SHORTEST_SECRET: usize = 8;

/// As in `mysql://shop:password@host/orders`.
fn has_password(address: &str) -> bool {
    let authority = address.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let user = authority.and_then(|authority| authority.rsplit_once('@')).map(|(user, _)| user);
    user.is_some_and(|user| user.contains(':')) && !address.contains(char::is_whitespace)
}

impl Importer<'_> {
    /// The reference that takes the key's place.
    pub(super) fn secret_for(&mut self, key: &str) -> String {
        let declared = self.graph.secrets.iter().find(|it| it.default.as_str() == Some(key)).map(|it| it.name.clone());
        let known = self.pasted_keys.iter().find(|(value, _)| **value == *key).map(|(_, name)| name.clone());
        let name = declared.or(known).unwrap_or_else(|| {
            let owner = self.options.folder.map(|it| format!("{it}_")).unwrap_or_default()
                + &self.ids.beside(self.current, "key");
            let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
            let name: String = owner.replace('-', "_").chars().filter(is_plain).collect();
            Name::from(name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).to_uppercase())
        });
        self.pasted_keys.push((key.into(), name.clone()));
        self.result.wants.variables.insert(format!("LEAT_SECRET_{name}"));
        format!("{{{{ secrets.{name} }}}}")
    }

    /// The text, with a secret in place of its last word, if that is a key or holds a password.
    pub(super) fn without_key(&mut self, name: &str, text: &str) -> Option<String> {
        let key = key_in(name, text).or_else(|| has_password(text).then_some(text))?;
        let (before, after) = text.rsplit_once(key)?;
        Some([escaped(before), self.secret_for(key), escaped(after)].concat())
    }

    pub(super) fn value_without_keys(&mut self, name: &str, value: &Expr) -> Value {
        match value {
            Expr::Value(Value::String(text))
                if !text.contains(' ')
                    && let Some(text) = self.without_key(name, text) =>
            {
                text.into()
            }
            other => self.value(other),
        }
    }

    /// The app may have a secret's value in a text or in code too.
    pub(super) fn refuse_leaks(&mut self) {
        let declared = self.graph.secrets.iter().filter_map(|it| Some((it.default.as_str()?.into(), it.name.clone())));
        let secrets: Vec<(Name, Name)> = declared.chain(self.pasted_keys.clone()).collect();
        for (value, name) in secrets.iter().filter(|(value, _)| value.len() >= SHORTEST_SECRET) {
            if let Some(offset) = self.result.text.find(&**value) {
                let hint = "read it from a secret environment variable there too, and export again";
                self.refuse(
                    self.result.origin(offset),
                    format!("the value of secret `{name}` is written out here"),
                    hint,
                );
            }
        }
    }
}
