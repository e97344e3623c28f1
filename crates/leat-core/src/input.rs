//! Declared inputs, and the check of what a caller gave for them.

use crate::print;
use crate::source::Span;
use crate::types::Type;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, Default)]
pub struct Input {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    pub description: Option<Name>,
    pub required: bool,
    pub default: Value,
    /// The allowed values; none allows any.
    pub options: Vec<Name>,
    pub max_length: Option<usize>,
}

impl Input {
    /// Gives `value` as this input's type. Text is taken for any type that it spells, since forms and flags hold text.
    pub fn accept(&self, value: &Value) -> Result<Value, String> {
        let value = match (&self.ty, value) {
            (Type::String | Type::Any, _) => value.clone(),
            (_, Value::String(text)) if text.trim().is_empty() && !self.required => return Ok(self.default.clone()),
            (ty, Value::String(text)) => from_text(ty, text)
                .ok_or_else(|| format!("must be {}, but is \"{}\"", spelling(ty), print::excerpt(text, 40)))?,
            _ => value.clone(),
        };
        if let Some(mismatch) = self.ty.mismatch(&value) {
            return Err(mismatch);
        }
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

fn from_text(ty: &Type, text: &str) -> Option<Value> {
    match ty {
        Type::Number => Value::parse_number(text).map(Value::from),
        Type::Boolean => match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true.into()),
            "false" | "no" | "off" | "0" => Some(false.into()),
            _ => None,
        },
        _ => Value::from_json(text).ok().filter(|value| !value.is_null()),
    }
}

fn spelling(ty: &Type) -> String {
    match ty {
        Type::Number => "a number such as 1234.5".into(),
        Type::Boolean => "true or false".into(),
        other => format!("{} in JSON", other.described()),
    }
}

/// The value of each declared input, or every fault at once. `noun` is what the messages call one.
pub fn bind(declared: &[Input], given: &Map, noun: &str) -> Result<Map, String> {
    let mut bound = Map::with_capacity(declared.len());
    let mut faults = Vec::new();
    for input in declared {
        let value = match given.get(&input.name).filter(|value| !value.is_null()) {
            Some(value) => input.accept(value),
            None if input.required && input.default.is_null() => Err(format!("({}) is required", input.ty)),
            None => Ok(input.default.clone()),
        };
        match value {
            Ok(value) => drop(bound.insert(input.name.clone(), value)),
            Err(fault) => faults.push(format!("{noun} `{}` {fault}", input.name)),
        }
    }
    if faults.is_empty() { Ok(bound) } else { Err(faults.join("; ")) }
}
