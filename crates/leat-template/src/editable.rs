//! Lists and dicts that a template can change in place. MiniJinja's own cannot be changed.

use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use indexmap::IndexMap;
use leat_core::value::{Map, Value};
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Error, State};

use crate::nesting::Level;
use crate::values::{is_variable, to_jinja};
use crate::{JinjaValue, MAX_DEPTH, invalid, meter, pay_for_items};

pub type Items = Vec<JinjaValue>;
pub type Entries = IndexMap<JinjaValue, JinjaValue>;

#[derive(Debug)]
pub struct Editable<T> {
    content: RwLock<T>,
    pub level: Level,
}

pub fn list(items: Items) -> JinjaValue {
    Editable::at(Level::default(), items)
}

pub fn dict(entries: Entries) -> JinjaValue {
    Editable::at(Level::default(), entries)
}

pub fn copy_of_map(map: &Map) -> JinjaValue {
    dict(map.iter().map(|(key, value)| (key.clone().into(), copy_of(value))).collect())
}

fn copy_of(value: &Value) -> JinjaValue {
    match value {
        Value::Array(items) => list(items.iter().map(copy_of).collect()),
        Value::Object(map) => copy_of_map(map),
        _ => to_jinja(value),
    }
}

/// Makes the lists and dicts in a value editable. Those that already are stay shared, as they do in Python.
pub fn convert(state: &State, value: JinjaValue, depth: usize) -> Result<JinjaValue, Error> {
    let is_list = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
        && value.downcast_object_ref::<Editable<Items>>().is_none()
        && !value.is_tuple()
        && !is_variable(&value)
        && !is_group(&value);
    if depth > MAX_DEPTH || !(is_list || value.downcast_object_ref::<Entries>().is_some()) {
        return Ok(value);
    }
    pay_for_items(state, value.len().unwrap_or_default())?;
    let inner = |item| convert(state, item, depth + 1);
    if is_list {
        return Ok(list(value.try_iter()?.map(inner).collect::<Result<_, _>>()?));
    }
    Ok(dict(
        entries(state, &value)?.into_iter().map(|(key, item)| Ok((key, inner(item)?))).collect::<Result<_, Error>>()?,
    ))
}

/// The pairs from `groupby` have names, which a list would lose.
pub fn is_group(value: &JinjaValue) -> bool {
    value.get_attr("grouper").is_ok_and(|grouper| !grouper.is_undefined())
}

/// The entries of a dict, or of a list of pairs.
pub fn entries(state: &State, source: &JinjaValue) -> Result<Entries, Error> {
    state.consume_fuel(source.len().unwrap_or_default() as u64)?;
    let entry = |item: JinjaValue| match source.kind() {
        ValueKind::Map => source.get_item(&item).map(|value| (item, value)),
        _ if item.len() == Some(2) => Ok((item.get_item_by_index(0)?, item.get_item_by_index(1)?)),
        _ => Err(invalid("expected a dict or a list of pairs")),
    };
    source.try_iter()?.map(entry).collect()
}

impl<T> Editable<T> {
    pub fn at(level: Level, content: T) -> JinjaValue
    where
        Self: Object + 'static,
    {
        JinjaValue::from_object(Editable { content: RwLock::new(content), level })
    }

    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.content.read().expect("a panic ends the one render that holds this")
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.content.write().expect("a panic ends the one render that holds this")
    }
}

impl Object for Editable<Items> {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        meter::read(self.read().get(key.as_usize()?)?.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(meter::length(self.read().len()))
    }
}

impl Object for Editable<Entries> {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        meter::read(self.read().get(key)?.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        if !meter::spend(self.read().len()) {
            return Enumerator::Empty;
        }
        Enumerator::Values(self.read().keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.read().len())
    }
}
