//! JSON values that are cheap to clone, so that a large one is shared by every step that reads it.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use serde_json::Number;
use serde_json::value::RawValue;

use crate::json;

pub type Name = Arc<str>;
pub type Map = IndexMap<Name, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    /// The digits of a whole number beyond 64 bits, with its sign.
    LongInteger(Arc<str>),
    String(Arc<str>),
    Array(Arc<Vec<Value>>),
    Object(Arc<Map>),
}

/// Builds a [`Map`] from `name => value` pairs.
#[macro_export]
macro_rules! map {
    ($($name:expr => $value:expr),* $(,)?) => {
        <$crate::Map>::from_iter([$(($crate::Name::from($name), $crate::Value::from($value))),*])
    };
}

impl Value {
    pub fn from_json(text: &str) -> Result<Value, serde_json::Error> {
        crate::size::check_json(text).map_err(|fault| serde::de::Error::custom(format!("it {fault}")))?;
        json::read(text.as_bytes())
    }

    /// Reads JSON that leat wrote itself, however large or deep it is.
    pub fn from_own_json(json: &[u8]) -> Result<Value, serde_json::Error> {
        let marked = json::mark(json);
        let mut deserializer = serde_json::Deserializer::from_slice(&marked);
        deserializer.disable_recursion_limit();
        Value::deserialize(&mut deserializer)
    }

    pub fn of(record: &impl Serialize) -> Value {
        let json = serde_json::to_vec(record);
        json.and_then(|json| Value::from_own_json(&json)).expect("leat's records are JSON")
    }

    /// An object with these entries set. Its other values stay shared.
    pub fn with(self, entries: Map) -> Value {
        let mut map = if let Value::Object(map) = self { map } else { Arc::default() };
        Arc::make_mut(&mut map).extend(entries);
        Value::Object(map)
    }

    pub fn to_record<T: serde::de::DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_value(self.to_marked_json())
    }

    /// With each long whole number as a marked string, which [`json::unmark`] and a `Value` read as a number again.
    pub fn to_marked_json(&self) -> serde_json::Value {
        match self {
            Value::LongInteger(digits) => format!("{}{digits}", json::MARK).into(),
            Value::Array(items) => items.iter().map(Value::to_marked_json).collect(),
            Value::Object(map) => map.iter().map(|(key, value)| (key.to_string(), value.to_marked_json())).collect(),
            scalar => scalar.to_json(),
        }
    }

    /// Whole numbers beyond 64 bits are rounded.
    pub fn to_json(&self) -> serde_json::Value {
        // Only a number too long for a float has no such form.
        serde_json::to_value(self).unwrap_or_else(|_| self.to_marked_json())
    }

    /// Reads a number as people type it: `41`, ` -2.5 `, `+3`, `1e3`.
    pub fn parse_number(text: &str) -> Option<Number> {
        let text = text.trim();
        let whole = text.parse::<i64>().map(Number::from).or_else(|_| text.parse::<u64>().map(Number::from));
        whole.ok().or_else(|| text.parse().ok().and_then(Number::from_f64))
    }

    /// As [`Value::parse_number`], and a whole number keeps every digit.
    pub fn parse_exact_number(text: &str) -> Option<Value> {
        match Value::parse_number(text) {
            number if number.as_ref().is_none_or(Number::is_f64) && json::is_whole(text.trim()) => {
                Some(Value::LongInteger(text.trim().into()))
            }
            number => number.map(Value::Number),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// Null, `false`, `0`, `""`, `[]` and `{}` are empty.
    pub fn is_empty(&self) -> bool {
        match self {
            Value::Null => true,
            Value::Bool(flag) => !flag,
            Value::Number(number) => number.as_f64() == Some(0.0),
            Value::LongInteger(_) => false,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(map) => map.is_empty(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Number(number) => number.as_f64(),
            Value::LongInteger(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    pub fn as_u64(&self) -> Option<u64> {
        if let Value::Number(number) = self { number.as_u64() } else { None }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        if let Value::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Map> {
        if let Value::Object(map) = self { Some(map) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    /// The kind of value, for messages: "a number".
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) | Value::LongInteger(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "a list",
            Value::Object(_) => "an object",
        }
    }

    /// The value with each string, keys included, replaced where `rewrite` returns something.
    pub fn rewrite_strings(&self, rewrite: &impl Fn(&str) -> Option<String>) -> Value {
        if !self.any_string(&|text| rewrite(text).is_some()) {
            // An unchanged value keeps its pointer, which the store uses to recognise values that it has seen.
            return self.clone();
        }
        let text = |text: &Arc<str>| rewrite(text).map_or_else(|| text.clone(), Arc::from);
        match self {
            Value::String(string) => Value::String(text(string)),
            Value::Array(items) => items.iter().map(|item| item.rewrite_strings(rewrite)).collect(),
            Value::Object(map) => {
                map.iter().map(|(key, value)| (text(key), value.rewrite_strings(rewrite))).collect::<Map>().into()
            }
            other => other.clone(),
        }
    }

    fn any_string(&self, holds: &impl Fn(&str) -> bool) -> bool {
        match self {
            Value::String(text) => holds(text),
            Value::Array(items) => items.iter().any(|item| item.any_string(holds)),
            Value::Object(map) => map.iter().any(|(key, value)| holds(key) || value.any_string(holds)),
            _ => false,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => |$it:ident| $value:expr),* $(,)?) => {
        $(impl From<$source> for Value {
            fn from($it: $source) -> Value {
                $value
            }
        })*
    };
}

value_from! {
    bool => |flag| Value::Bool(flag),
    Number => |number| Value::Number(number),
    i64 => |number| Value::Number(number.into()),
    u64 => |number| Value::Number(number.into()),
    u32 => |number| Value::Number(number.into()),
    u16 => |number| Value::Number(number.into()),
    usize => |number| Value::Number(number.into()),
    f64 => |number| Number::from_f64(number).map_or(Value::Null, Value::Number),
    &str => |text| Value::String(text.into()),
    String => |text| Value::String(text.into()),
    Arc<str> => |text| Value::String(text),
    Vec<Value> => |items| Value::Array(Arc::new(items)),
    Map => |map| Value::Object(Arc::new(map)),
    serde_json::Value => |json| Value::deserialize(json).expect("every JSON value is a Value"),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        Vec::from_iter(items).into()
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Number(number) => number.serialize(serializer),
            Value::LongInteger(digits) => {
                RawValue::from_string(digits.to_string()).map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
            Value::String(text) => text.serialize(serializer),
            Value::Array(items) => items.serialize(serializer),
            Value::Object(map) => map.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        let digits = text.strip_prefix(json::MARK).filter(|digits| json::is_whole(digits));
        Ok(digits.and_then(Value::parse_exact_number).unwrap_or_else(|| text.into()))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_entry::<Name, Value>().transpose())
            .collect::<Result<Map, _>>()
            .map(Into::into)
    }
}
