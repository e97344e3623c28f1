//! Typed reading. Each method reports what is wrong and returns `None`, so that the caller can carry on.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use leat_core::diagnostic::{all_nearest, did_you_mean, suggest};
use leat_core::{Code, Diagnostic, Map, Name, Source, Span, Value, print};

use crate::tree::{Data, Entry, Yaml};

/// Values pass through JSON parsers, which stop at 128 levels.
const DEEPEST_VALUE: usize = 100;

pub struct Reader<'a> {
    pub source: &'a Source,
    found: RefCell<Vec<Diagnostic>>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, found: Vec<Diagnostic>) -> Reader<'a> {
        Reader { source, found: RefCell::new(found) }
    }

    pub fn finish(self) -> Vec<Diagnostic> {
        self.found.into_inner()
    }

    pub fn has_errors(&self) -> bool {
        self.found.borrow().iter().any(Diagnostic::is_error)
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        self.found.borrow_mut().push(diagnostic);
    }

    /// Reports an error, and gives `None` for the caller to return.
    pub fn refuse<T>(&self, code: Code, span: Span, message: impl Into<String>, hint: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::error(code, span, message).hint(hint));
        None
    }

    pub fn wrong_type<T>(&self, yaml: &Yaml, expected: &str, hint: impl Into<String>) -> Option<T> {
        if matches!(yaml.data, Data::Broken) {
            return None;
        }
        self.refuse(Code::WrongType, yaml.span, format!("expected {expected}, found {}", yaml.kind()), hint)
    }

    pub fn text(&self, yaml: &Yaml) -> Option<Name> {
        match (yaml.scalar(), yaml.spelling()) {
            (Some(Value::String(text)), _) => Some(text),
            // YAML 1.1, which TACO reads, has no number `1e3`.
            (Some(Value::Number(_)), Some(text)) if text.contains(['e', 'E']) && !text.contains('.') => {
                Some(text.clone())
            }
            (_, Some(text)) if !matches!(&**text, "" | "~") => {
                self.wrong_type(yaml, "text", format!("put it in quotes: \"{text}\""))
            }
            _ => self.wrong_type(
                yaml,
                "text",
                "write the text after the colon, in quotes if it begins with `{`, `[` or `#`",
            ),
        }
    }

    pub fn not_empty(&self, yaml: &Yaml) -> Option<Name> {
        if yaml.spelling().is_some_and(|text| !text.is_empty()) { self.text(yaml) } else { self.filled(yaml) }
    }

    /// Text that is not blank.
    pub fn filled(&self, yaml: &Yaml) -> Option<Name> {
        match self.text(yaml)? {
            text if text.trim().is_empty() => {
                self.refuse(Code::BadValue, yaml.span, "this is blank", "write some text")
            }
            text => Some(text),
        }
    }

    pub fn boolean(&self, yaml: &Yaml) -> Option<bool> {
        let word = if let Data::Plain(word) = &yaml.data { word.to_lowercase() } else { String::new() };
        match word.as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => self.wrong_type(yaml, "a boolean", "write `true` or `false`, without quotes"),
        }
    }

    pub fn number(&self, yaml: &Yaml, range: RangeInclusive<f64>) -> Option<f64> {
        let older =
            || if let Data::Plain(text) = &yaml.data { yaml_1_1_integer(text).map(|it| it as f64) } else { None };
        let Some(number) = yaml.scalar().and_then(|value| value.as_f64()).or_else(older) else {
            return self.wrong_type(yaml, "a number", "write it in digits, with no quotes or unit");
        };
        let hint = match (range.start(), range.end()) {
            _ if range.contains(&number) => return Some(number),
            (least, most) if *most > 1e15 => format!("it must be at least {least}"),
            (least, most) => format!("it must be from {least} to {most}"),
        };
        self.refuse(Code::BadValue, yaml.span, format!("{number} is out of range"), hint)
    }

    pub fn integer(&self, yaml: &Yaml, range: RangeInclusive<u64>) -> Option<u64> {
        match self.number(yaml, *range.start() as f64..=*range.end() as f64)? {
            number if number.fract() == 0.0 => Some(number as u64),
            number => self.refuse(Code::BadValue, yaml.span, format!("{number} is not a whole number"), "round it"),
        }
    }

    /// One of some words. `what` is their name in messages.
    pub fn choice<T: Clone>(&self, yaml: &Yaml, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let words = || choices.iter().map(|(word, _)| *word);
        let Some(word) = yaml.spelling() else {
            return self.wrong_type(yaml, "a word", format!("write {}", print::list(words(), "or")));
        };
        match choices.iter().find(|(choice, _)| *choice == &**word) {
            Some((_, meaning)) => Some(meaning.clone()),
            None => {
                let message =
                    if word.is_empty() { format!("the {what} is empty") } else { format!("unknown {what} `{word}`") };
                self.refuse(Code::BadValue, yaml.span, message, suggest(word, words(), "the choices"))
            }
        }
    }

    /// The items of a list that must have at least `least`.
    pub fn list<'y>(&self, yaml: &'y Yaml, least: usize) -> &'y [Yaml] {
        match &yaml.data {
            Data::List(items) if items.len() < least => {
                let message = format!("this list has {}", print::count(items.len(), "item"));
                self.report(
                    Diagnostic::error(Code::BadValue, yaml.span, message).hint(format!("it needs at least {least}")),
                );
            }
            Data::List(_) => {}
            _ => drop(self.wrong_type::<()>(yaml, "a list", "begin each item with `- `, or write `[a, b]`")),
        }
        yaml.items()
    }

    /// The entries of a map whose keys the author chooses.
    pub fn entries<'y>(&self, yaml: &'y Yaml) -> &'y [Entry] {
        self.expect_map(yaml);
        yaml.entries()
    }

    /// A map with fixed keys. `what` is its name in messages: "an `http` step".
    pub fn keys<'r, 'y>(&'r self, yaml: &'y Yaml, what: impl Into<String>) -> Option<Keys<'r, 'y>> {
        self.expect_map(yaml)?;
        Some(Keys {
            reader: self,
            yaml,
            what: what.into(),
            known: Vec::new(),
            missing: Vec::new(),
            open: false,
            guesses: &[],
        })
    }

    fn expect_map(&self, yaml: &Yaml) -> Option<()> {
        match yaml.data {
            Data::Map(_) => Some(()),
            _ => self.wrong_type(yaml, "a map", "write indented `key: value` lines, or `{}` for none"),
        }
    }

    /// Any JSON value.
    pub fn value(&self, yaml: &Yaml) -> Option<Value> {
        self.nested_value(yaml, 0)
    }

    fn nested_value(&self, yaml: &Yaml, depth: usize) -> Option<Value> {
        if depth > DEEPEST_VALUE {
            let message = format!("this value nests more than {DEEPEST_VALUE} levels deep");
            return self.refuse(Code::Limit, yaml.span, message, "flatten it");
        }
        let inner = |yaml| self.nested_value(yaml, depth + 1).unwrap_or_default();
        match &yaml.data {
            Data::List(items) => Some(items.iter().map(inner).collect()),
            Data::Map(entries) => {
                Some(entries.iter().map(|it| (it.key.clone(), inner(&it.value))).collect::<Map>().into())
            }
            _ => yaml
                .scalar()
                .or_else(|| self.wrong_type(yaml, "a JSON value", "use a finite number, or put it in quotes")),
        }
    }
}

/// YAML 1.1's other spellings, which count where only a number will do: `1_000`, `0x1f`, `010` and `1:30`.
fn yaml_1_1_integer(text: &str) -> Option<u64> {
    let text = text.replace('_', "");
    match text.as_bytes() {
        [b'0', b'x', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(&text, 8).ok(),
        _ => text.split(':').try_fold(0u64, |total, part| total.checked_mul(60)?.checked_add(part.parse().ok()?)),
    }
}

/// A map that is being read. When it is dropped, it reports the keys that were missing or that nobody asked for.
pub struct Keys<'r, 'y> {
    reader: &'r Reader<'r>,
    pub yaml: &'y Yaml,
    pub what: String,
    /// Hints for keys that other tools have.
    pub guesses: &'static [(&'static str, &'static str)],
    known: Vec<&'static str>,
    missing: Vec<&'static str>,
    open: bool,
}

impl<'y> Keys<'_, 'y> {
    pub fn entry(&mut self, key: &'static str) -> Option<&'y Entry> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.yaml.entry(key)
    }

    pub fn optional(&mut self, key: &'static str) -> Option<&'y Yaml> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn required(&mut self, key: &'static str) -> Option<&'y Yaml> {
        let value = self.optional(key);
        self.missing.extend(value.is_none().then_some(key));
        value
    }

    /// Refuses a key that is valid elsewhere, saying why it is not here.
    pub fn forbid(&mut self, key: &'static str, message: &str, hint: &str) {
        if let Some(entry) = self.yaml.entry(key) {
            self.known.push(key);
            self.reader.report(Diagnostic::error(Code::ConflictingKeys, entry.key_span, message).hint(hint));
        }
    }

    /// Stops unknown keys from being reported, for when it is not clear which would be right.
    pub fn allow_others(&mut self) {
        self.open = true;
    }
}

impl Drop for Keys<'_, '_> {
    fn drop(&mut self) {
        let unknown = self.yaml.entries().iter().filter(|entry| !self.open && !self.known.contains(&&*entry.key));
        let mut absent = None;
        for Entry { key, key_span, .. } in unknown {
            let is_absent = |known: &&str| self.yaml.get(known).is_none();
            let absent = absent.get_or_insert_with(|| Vec::from_iter(self.known.iter().copied().filter(is_absent)));
            let guessed = self.guesses.iter().find(|(guess, _)| *guess == &**key);
            let meant = all_nearest(key, absent.iter().copied());
            let hint = match did_you_mean(&meant) {
                _ if let Some((_, hint)) = guessed => (*hint).to_owned(),
                Some(hint) => {
                    // Do not also report the misspelt key as missing.
                    self.missing.retain(|missing| !meant.contains(missing));
                    hint
                }
                None => format!("its keys: {}", print::list(&self.known, "and")),
            };
            let error = Diagnostic::error(Code::UnknownKey, *key_span, format!("{} has no key `{key}`", self.what));
            self.reader.report(error.hint(hint));
        }
        if !self.missing.is_empty() {
            let message = format!("{} needs {}", self.what, print::list(&self.missing, "and"));
            let hint = format!("add `{}: …`; `leat schema` describes every key", self.missing[0]);
            self.reader.report(Diagnostic::error(Code::MissingKey, self.yaml.span, message).hint(hint));
        }
    }
}
