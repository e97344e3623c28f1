//! Lists and dicts that a template can change in place. MiniJinja's own cannot be changed.

use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use indexmap::IndexMap;
use leat_core::value::{Map, Value};
use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State};

use crate::values::to_jinja;
use crate::{JinjaValue, MAX_DEPTH, invalid, pay_for_bytes};

pub type Items = Vec<JinjaValue>;
pub type Entries = IndexMap<JinjaValue, JinjaValue>;

#[derive(Debug)]
pub struct Editable<T>(RwLock<T>);

pub fn list(items: Items) -> JinjaValue {
    JinjaValue::from_object(Editable(RwLock::new(items)))
}

pub fn dict(entries: Entries) -> JinjaValue {
    JinjaValue::from_object(Editable(RwLock::new(entries)))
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
        // The pairs from `groupby` have names, which a list would lose.
        && value.get_attr("grouper")?.is_undefined();
    if depth > MAX_DEPTH || !(is_list || value.downcast_object_ref::<Entries>().is_some()) {
        return Ok(value);
    }
    pay_for_bytes(state, value.len().unwrap_or_default().saturating_add(64))?;
    let inner = |item| convert(state, item, depth + 1);
    if is_list {
        return Ok(list(value.try_iter()?.map(inner).collect::<Result<_, _>>()?));
    }
    Ok(dict(entries(&value)?.into_iter().map(|(key, item)| Ok((key, inner(item)?))).collect::<Result<_, Error>>()?))
}

/// Replaces `namespace()` with one whose first values are editable.
pub fn add_namespace(mut env: Environment<'static>) -> Environment<'static> {
    let namespace = JinjaValue::from_function(minijinja::functions::namespace);
    env.add_function("namespace", move |state: &mut State, args: Rest<ValueOrKwargs>| {
        let mut attributes = Vec::new();
        for source in args.into_values() {
            for (name, value) in entries(&source)? {
                attributes.push((name.to_string(), convert(state, value, 0)?));
            }
        }
        namespace.call(state, &[Kwargs::from_iter(attributes).into()])
    });
    env
}

/// The entries of a dict, or of a list of pairs.
pub fn entries(source: &JinjaValue) -> Result<Entries, Error> {
    let entry = |item: JinjaValue| match source.kind() {
        ValueKind::Map => source.get_item(&item).map(|value| (item, value)),
        _ if item.len() == Some(2) => Ok((item.get_item_by_index(0)?, item.get_item_by_index(1)?)),
        _ => Err(invalid("expected a dict or a list of pairs")),
    };
    source.try_iter()?.map(entry).collect()
}

impl<T> Editable<T> {
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().expect("a panic ends the one render that holds this")
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().expect("a panic ends the one render that holds this")
    }
}

impl Object for Editable<Items> {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.read().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.read().len())
    }
}

impl Object for Editable<Entries> {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.read().get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.read().keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.read().len())
    }
}
