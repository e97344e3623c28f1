//! What is known about a value before the run.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::file::File;
use crate::value::{Map, Name, Value};

pub type Fields = IndexMap<Name, Type>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    #[default]
    Any,
    String,
    Number,
    Boolean,
    /// With the keys that a schema declares; none means any key.
    Object(Arc<Fields>),
    Array(Arc<Type>),
    File,
}

impl Type {
    pub fn object() -> Type {
        Type::Object(Arc::default())
    }

    pub fn record(fields: impl IntoIterator<Item = (&'static str, Type)>) -> Type {
        Type::Object(Arc::new(self::fields(fields)))
    }

    pub fn array(item: Type) -> Type {
        Type::Array(Arc::new(item))
    }

    /// Reads `string`, `array[object]` and the like.
    pub fn named(name: &str) -> Option<Type> {
        Some(match name {
            "string" => Type::String,
            "number" => Type::Number,
            "boolean" => Type::Boolean,
            "object" => Type::object(),
            "file" => Type::File,
            "any" => Type::Any,
            _ => Type::array(Type::named(name.strip_prefix("array[")?.strip_suffix(']')?)?),
        })
    }

    pub fn of(value: &Value) -> Type {
        match value {
            Value::Null => Type::Any,
            Value::Bool(_) => Type::Boolean,
            Value::Number(_) | Value::LongInteger(_) => Type::Number,
            Value::String(_) => Type::String,
            Value::Array(_) => Type::array(Type::Any),
            Value::Object(_) => Type::object(),
        }
    }

    /// The type of the values that a JSON Schema accepts, as far as a `Type` can say.
    pub fn of_schema(schema: &Value) -> Type {
        match schema.get("type").and_then(Value::as_str) {
            Some("string") => Type::String,
            Some("number" | "integer") => Type::Number,
            Some("boolean") => Type::Boolean,
            Some("array") => Type::array(schema.get("items").map(Type::of_schema).unwrap_or_default()),
            Some("object") => {
                let more_keys = ["patternProperties", "allOf", "anyOf", "oneOf", "$ref", "additionalProperties"];
                let open = more_keys.iter().any(|key| schema.get(key).is_some_and(|it| *it != Value::Bool(false)));
                let properties = schema.get("properties").and_then(Value::as_object).filter(|_| !open);
                let fields = properties.into_iter().flatten().map(|(key, it)| (key.clone(), Type::of_schema(it)));
                Type::Object(Arc::new(fields.collect()))
            }
            _ => Type::Any,
        }
    }

    /// A file is an object too.
    pub fn opened(self) -> Type {
        if self == Type::File { File::record() } else { self }
    }

    pub fn holds_files(&self) -> bool {
        *self == Type::File || self.item() == Type::File
    }

    pub fn json_schema(&self) -> Map {
        match self {
            Type::Any => Map::new(),
            Type::Array(item) => crate::map! { "type" => "array", "items" => item.json_schema() },
            Type::File => Type::object().json_schema(),
            other => crate::map! { "type" => other.to_string() },
        }
    }

    pub fn item(&self) -> Type {
        if let Type::Array(item) = self { (**item).clone() } else { Type::Any }
    }

    /// Says how `value` fails to be of this type. Null is of every type.
    pub fn mismatch(&self, value: &Value) -> Option<String> {
        match (self, value) {
            (Type::Any, _)
            | (_, Value::Null)
            | (Type::String, Value::String(_))
            | (Type::Number, Value::Number(_) | Value::LongInteger(_))
            | (Type::Boolean, Value::Bool(_))
            | (Type::Object(_), Value::Object(_)) => None,
            (Type::File, _) if File::of(value).is_some() => None,
            (Type::Array(item), Value::Array(items)) => {
                let index = items.iter().position(|it| item.mismatch(it).is_some())?;
                Some(format!("must be {}, but item {index} is {}", self.described(), items[index].kind()))
            }
            _ => Some(format!("must be {}, but is {}", self.described(), value.kind())),
        }
    }

    /// Converts `value` to this type. Text is parsed, since forms and flags can only give text.
    pub fn accept(&self, value: &Value) -> Result<Value, String> {
        let value = match (self, value) {
            (Type::String | Type::Any, _) => value.clone(),
            (_, Value::String(text)) => {
                crate::size::check_json(text)?;
                let refusal = || format!("must be {}, but is \"{}\"", self.spelling(), crate::print::excerpt(text, 40));
                self.parse(text).ok_or_else(refusal)?
            }
            _ => value.clone(),
        };
        self.mismatch(&value).map_or(Ok(value), Err)
    }

    fn parse(&self, text: &str) -> Option<Value> {
        match self {
            Type::Number => Value::parse_exact_number(text),
            Type::Boolean => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(true.into()),
                "false" | "no" | "off" | "0" => Some(false.into()),
                _ => None,
            },
            _ => Value::from_json(text).ok().filter(|value| !value.is_null()),
        }
    }

    fn spelling(&self) -> String {
        match self {
            Type::Number => "a number such as 1234.5".into(),
            Type::Boolean => "true or false".into(),
            Type::File => "a file, given as `@path`".into(),
            other => format!("{} in JSON", other.described()),
        }
    }

    /// Whether no value but null is of both types.
    pub fn is_unlike(&self, other: &Type) -> bool {
        *self != Type::Any && *other != Type::Any && std::mem::discriminant(self) != std::mem::discriminant(other)
    }

    /// With its article, for messages: "an array[string]".
    pub fn described(&self) -> String {
        let name = self.to_string();
        format!("{} {name}", if name.starts_with(['a', 'o']) { "an" } else { "a" })
    }

    /// `""`, `0`, `false`, `{}` or `[]`.
    pub fn blank(&self) -> Value {
        match self {
            Type::Any | Type::File => Value::Null,
            Type::String => "".into(),
            Type::Number => 0u64.into(),
            Type::Boolean => false.into(),
            Type::Object(_) => Map::new().into(),
            Type::Array(_) => Vec::new().into(),
        }
    }

    /// A stand-in of this type for a dry run. Text shows where it came from: `<fetch.body>`.
    pub fn placeholder(&self, name: &str) -> Value {
        match self {
            Type::Any | Type::String => format!("<{name}>").into(),
            Type::Number => 1u64.into(),
            Type::Boolean => true.into(),
            Type::File => {
                File { name: format!("<{name}>").into(), hash: "0".repeat(64).into(), ..File::default() }.into()
            }
            Type::Object(fields) => placeholders(fields, name).into(),
            Type::Array(item) => vec![item.placeholder(&format!("{name}[0]"))].into(),
        }
    }
}

pub fn fields(fields: impl IntoIterator<Item = (&'static str, Type)>) -> Fields {
    fields.into_iter().map(|(name, ty)| (name.into(), ty)).collect()
}

pub fn placeholders(fields: &Fields, owner: &str) -> Map {
    fields.iter().map(|(key, ty)| (key.clone(), ty.placeholder(&format!("{owner}.{key}")))).collect()
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Any => f.write_str("any"),
            Type::String => f.write_str("string"),
            Type::Number => f.write_str("number"),
            Type::Boolean => f.write_str("boolean"),
            Type::File => f.write_str("file"),
            Type::Object(_) => f.write_str("object"),
            Type::Array(item) if **item == Type::Any => f.write_str("array"),
            Type::Array(item) => write!(f, "array[{item}]"),
        }
    }
}

/// Stored by name, which leaves out an object's keys.
impl serde::Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Type {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
        Ok(Type::named(&String::deserialize(deserializer)?).unwrap_or_default())
    }
}
