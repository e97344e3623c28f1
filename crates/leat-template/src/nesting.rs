//! Keeps a template from building a value that holds itself, or is so deep that comparing it overflows the stack.
//!
//! Only a namespace, a list or a dict that is changed in place can carry a value from one turn of a loop to the next.
//! Each has a level, which is at least one more than that of anything that holds it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Enumerator, Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{Error, State};

use crate::editable::{self, Editable, Entries, Items};
use crate::namespace::Namespace;
use crate::{JinjaValue, MAX_DEPTH, invalid, pay_for_items, values};

#[derive(Debug, Default)]
pub struct Level(AtomicUsize);

/// Gives the value as it is to be kept in the container that has this level.
pub fn admit(state: &State, holder: &Level, value: JinjaValue) -> Result<JinjaValue, Error> {
    Admission { state, holder }.value(value, holder.0.load(Ordering::Relaxed) + 1)
}

struct Admission<'a, 'template, 'env> {
    state: &'a State<'template, 'env>,
    holder: &'a Level,
}

impl Admission<'_, '_, '_> {
    /// Slices and sums are lazy and hide what they were made from, so they become lists.
    fn value(&self, value: JinjaValue, level: usize) -> Result<JinjaValue, Error> {
        if value.as_object().is_none() || values::is_variable(&value) {
            return Ok(value);
        }
        if level > MAX_DEPTH {
            return Err(invalid(format!("the value nests more than {MAX_DEPTH} levels deep")));
        }
        self.state.consume_fuel(1)?;
        if let Some(list) = value.downcast_object_ref::<Editable<Items>>() {
            if self.raise(&list.level, level)? {
                let items = self.items(&value, level)?;
                *list.write() = items;
            }
        } else if let Some(dict) = value.downcast_object_ref::<Editable<Entries>>() {
            if self.raise(&dict.level, level)? {
                let entries = self.entries(&value, level)?;
                *dict.write() = entries;
            }
        } else if let Some(namespace) = value.downcast_object_ref::<Namespace>() {
            if self.raise(&namespace.level, level)? {
                self.entries(&value, level)?.into_iter().for_each(|(name, it)| namespace.set(&name.to_string(), it));
            }
        } else {
            return self.rebuilt(&value, level);
        }
        Ok(value)
    }

    fn rebuilt(&self, value: &JinjaValue, level: usize) -> Result<JinjaValue, Error> {
        let own_level = Level(level.into());
        Ok(match value.kind() {
            ValueKind::Seq if value.is_tuple() => Tuple::from(self.items(value, level)?).into(),
            ValueKind::Seq if editable::is_group(value) => JinjaValue::from_object(Group(self.items(value, level)?)),
            ValueKind::Seq | ValueKind::Iterable => Editable::at(own_level, self.items(value, level)?),
            _ if value.downcast_object_ref::<Entries>().is_some() || value.is_kwargs() => {
                Editable::at(own_level, self.entries(value, level)?)
            }
            _ => return Err(invalid("a loop, a macro or a cycler cannot be put into a namespace, a list or a dict")),
        })
    }

    /// Says whether the level rose, and so what the container holds has to rise too.
    fn raise(&self, own: &Level, level: usize) -> Result<bool, Error> {
        if std::ptr::eq(own, self.holder) {
            return Err(invalid("a namespace, a list or a dict cannot hold itself"));
        }
        Ok(own.0.fetch_max(level, Ordering::Relaxed) < level)
    }

    fn items(&self, list: &JinjaValue, level: usize) -> Result<Items, Error> {
        pay_for_items(self.state, list.len().unwrap_or_default())?;
        list.try_iter()?.map(|item| self.value(item, level + 1)).collect()
    }

    fn entries(&self, dict: &JinjaValue, level: usize) -> Result<Entries, Error> {
        let entry = |(key, item)| Ok((self.value(key, level + 1)?, self.value(item, level + 1)?));
        editable::entries(self.state, dict)?.into_iter().map(entry).collect()
    }
}

/// A pair from `groupby`.
#[derive(Debug)]
struct Group(Items);

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        let by_name = || ["grouper", "list"].iter().position(|name| key.as_str() == Some(name));
        self.0.get(key.as_usize().or_else(by_name)?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}
