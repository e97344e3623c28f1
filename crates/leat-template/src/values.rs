//! Values on their way into a template and out of it.

use std::sync::Arc;

use leat_core::value::{Map, Value};
use minijinja::value::{Enumerator, Object, ObjectExt, ObjectRepr, ValueKind};
use minijinja::{Error, State};

use crate::{JinjaValue, MAX_DEPTH, invalid, meter, pay_for_bytes};

pub fn to_jinja(value: &Value) -> JinjaValue {
    match value {
        Value::Null => JinjaValue::from(()),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(whole)) => whole.into(),
            _ => number.as_f64().into(),
        },
        // Past 128 bits it can only be printed.
        Value::LongInteger(digits) => digits.parse::<i128>().map_or_else(|_| digits.clone().into(), Into::into),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => JinjaValue::from_object(List(items.clone())),
        Value::Object(map) => JinjaValue::from_object(Dict(map.clone())),
    }
}

pub fn from_jinja(state: &State, value: &JinjaValue, depth: usize) -> Result<Value, Error> {
    pay_for_bytes(state, 64 + value.as_str().map_or(0, str::len))?;
    if depth > MAX_DEPTH {
        return Err(invalid("the value nests too deeply for JSON"));
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => Value::parse_exact_number(&value.to_string()).into(),
        ValueKind::Number => match f64::try_from(value.clone())? {
            number if number.is_finite() => number.into(),
            _ => return Err(invalid("the number is infinite or NaN, which JSON cannot hold")),
        },
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| from_jinja(state, &item, depth + 1)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let entry =
                |key: JinjaValue| Ok((key.to_string().into(), from_jinja(state, &value.get_item(&key)?, depth + 1)?));
            value.try_iter()?.map(entry).collect::<Result<Map, Error>>()?.into()
        }
        _ => value.to_string().into(),
    })
}

/// One of the step's own lists or dicts, without a copy.
pub fn shared(value: &JinjaValue) -> Option<Value> {
    let list = value.downcast_object_ref::<List>().map(|list| Value::Array(list.0.clone()));
    list.or_else(|| value.downcast_object_ref::<Dict>().map(|dict| Value::Object(dict.0.clone())))
}

/// Whether it is one of the step's own lists or dicts, which cannot change and are not deep.
pub fn is_variable(value: &JinjaValue) -> bool {
    value.downcast_object_ref::<List>().is_some() || value.downcast_object_ref::<Dict>().is_some()
}

/// Containers are wrapped, not copied, so a template pays only for what it reads.
#[derive(Debug)]
pub struct List(Arc<Vec<Value>>);

#[derive(Debug)]
pub struct Dict(pub Arc<Map>);

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        meter::read(to_jinja(self.0.get(key.as_usize()?)?))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(meter::length(self.0.len()))
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<JinjaValue> {
        meter::read(to_jinja(self.0.get(key)?))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_rev_enumerator(|dict| Box::new(dict.0.keys().map(|key| key.clone().into())))
    }
}
