//! The tree, and what its scalars mean.

use std::rc::Rc;

use leat_core::{Name, Span, Value};

/// Cheap to clone, so an alias shares its anchor's contents.
#[derive(Clone, Debug)]
pub struct Yaml {
    pub data: Data,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// Unquoted, so its type depends on how it is spelled.
    Plain(Name),
    Quoted(Name),
    List(Rc<[Yaml]>),
    Map(Rc<[Entry]>),
    /// Something whose fault has been reported.
    Broken,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Name,
    pub key_span: Span,
    pub value: Yaml,
}

impl Yaml {
    /// A scalar's value by YAML 1.2's rules, except that digits stay text where a number would lose some: `007`.
    /// `None` for a container, and for a number that JSON cannot hold.
    pub fn scalar(&self) -> Option<Value> {
        let text = match &self.data {
            Data::Quoted(text) => return Some(text.clone().into()),
            Data::Plain(text) => text,
            _ => return None,
        };
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        Some(match &**text {
            "" | "~" | "null" | "Null" | "NULL" => Value::Null,
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            _ if matches!(digits, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN") => return None,
            _ if matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) => text.clone().into(),
            _ if digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
                let whole = digits.bytes().all(|byte| byte.is_ascii_digit());
                let exact = Value::parse_number(text).filter(|number| !(whole && number.is_f64()));
                exact.map_or_else(|| text.clone().into(), Value::from)
            }
            _ => text.clone().into(),
        })
    }

    /// A scalar as it is written, whatever its type.
    pub fn spelling(&self) -> Option<&Name> {
        if let Data::Plain(text) | Data::Quoted(text) = &self.data { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        self.scalar() == Some(Value::Null)
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> &[Yaml] {
        if let Data::List(items) = &self.data { items } else { &[] }
    }

    /// The entries of a map; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        if let Data::Map(entries) = &self.data { entries } else { &[] }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| &*entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Yaml> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The kind of thing it is, for messages.
    pub fn kind(&self) -> &'static str {
        match (&self.data, self.scalar()) {
            (Data::List(_), _) => "a list",
            (Data::Map(_), _) => "a map",
            (_, Some(Value::Null)) => "nothing",
            (_, Some(Value::String(_))) => "text",
            (_, Some(value)) => value.kind(),
            (_, None) => "a number that is not finite",
        }
    }
}
