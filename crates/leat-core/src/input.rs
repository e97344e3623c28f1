//! Declared inputs, and the check of what a caller gave for them.

use serde::{Deserialize, Serialize};

use crate::print;
use crate::source::Span;
use crate::types::Type;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    pub name: Name,
    #[serde(skip)]
    pub span: Span,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Name>,
    pub required: bool,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub default: Value,
    /// The allowed values; none allows any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_length: Option<usize>,
    /// What a form calls it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Name>,
    /// A form gives it several lines.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub multiline: bool,
    /// The chat page does not ask for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
}

impl Input {
    /// A run cannot start without it.
    pub fn must_be_given(&self) -> bool {
        self.required && self.default.is_null()
    }

    /// Converts `value` to this input's type. An empty string counts as no value, unless the type is text.
    pub fn accept(&self, value: &Value) -> Result<Value, String> {
        let blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        if blank && !self.required && !matches!(self.ty, Type::String | Type::Any) {
            return Ok(self.default.clone());
        }
        let value = self.ty.accept(value)?;
        if let Value::String(text) = &value {
            if !self.options.is_empty() && !self.options.contains(text) && (self.required || !text.is_empty()) {
                let options = print::list(&self.options, "or");
                return Err(format!("must be {options}, but is \"{}\"", print::excerpt(text, 40)));
            }
            if let Some(max) = self.max_length.filter(|max| text.chars().nth(*max).is_some()) {
                return Err(format!("has {} characters, but its `max_length` is {max}", text.chars().count()));
            }
        }
        Ok(value)
    }

    pub fn json_schema(&self) -> Value {
        let options =
            (!self.options.is_empty()).then(|| self.options.iter().cloned().map(Value::from).collect::<Value>());
        let more = crate::map! {
            "description" => self.description.clone(),
            "enum" => options,
            "maxLength" => self.max_length,
            "default" => self.default.clone(),
        };
        self.ty.json_schema().into_iter().chain(more).filter(|(_, value)| !value.is_null()).collect::<Map>().into()
    }

    pub fn placeholder(&self) -> Value {
        match self.options.first() {
            Some(option) => option.clone().into(),
            None => {
                let name = format!("inputs.{}", self.name);
                let fits = |value: &Value| self.accept(value).is_ok();
                Some(self.ty.placeholder(&name)).filter(fits).unwrap_or_else(|| "…".into())
            }
        }
    }
}

/// The value of each declared input, or every fault at once. `noun` is what the messages call one.
pub fn bind(declared: &[Input], given: &Map, noun: &str) -> Result<Map, String> {
    let mut bound = Map::with_capacity(declared.len());
    let mut faults = Vec::new();
    for input in declared {
        let value = match given.get(&input.name).filter(|value| !value.is_null()) {
            Some(value) => input.accept(value),
            None if input.must_be_given() => Err(format!("({}) is required", input.ty)),
            None => Ok(input.default.clone()),
        };
        match value {
            Ok(value) => drop(bound.insert(input.name.clone(), value)),
            Err(fault) => faults.push(format!("{noun} `{}` {fault}", input.name)),
        }
    }
    if faults.is_empty() { Ok(bound) } else { Err(faults.join("; ")) }
}
