//! Python's methods that change a list or a dict in place.

use minijinja::{Error, State};

use crate::arguments::{self, bind};
use crate::editable::{Editable, Entries, Items, entries};
use crate::nesting::admit;
use crate::{JinjaValue, invalid, methods, pay_for_bytes, pay_for_items};

pub const METHODS: [&str; 10] =
    ["append", "clear", "extend", "insert", "pop", "remove", "reverse", "setdefault", "sort", "update"];

/// Gives nothing if the value is not editable or has no such method.
pub fn call(
    state: &mut State,
    this: &JinjaValue,
    method: &str,
    args: &[JinjaValue],
) -> Result<Option<JinjaValue>, Error> {
    match (this.downcast_object_ref(), this.downcast_object_ref()) {
        (Some(list), _) => list_method(state, this, list, method, args),
        (_, Some(dict)) => dict_method(state, dict, method, args),
        _ => Ok(None),
    }
}

// An argument can be the container itself, so every argument is read before the write lock is taken.
fn list_method(
    state: &mut State,
    this: &JinjaValue,
    list: &Editable<Items>,
    method: &str,
    args: &[JinjaValue],
) -> Result<Option<JinjaValue>, Error> {
    let length = list.read().len();
    match method {
        "append" => {
            let item = admit(state, &list.level, bind(args, ["object"])?[0].required()?.clone())?;
            list.write().push(item);
        }
        "extend" => {
            let items = bind(args, ["iterable"])?[0].required()?.try_iter()?;
            let items = items.map(|item| state.consume_fuel(1).and_then(|()| admit(state, &list.level, item)));
            let items = items.collect::<Result<Items, _>>()?;
            list.write().extend(items);
        }
        "insert" => {
            let [index, item] = bind(args, ["index", "object"])?;
            let index = index.bound_or(0, length)?;
            let item = admit(state, &list.level, item.required()?.clone())?;
            pay_for_bytes(state, length - index)?;
            list.write().insert(index, item);
        }
        "pop" => {
            let index = bind(args, ["index"])?[0].integer_or(-1)?;
            let index = usize::try_from(if index < 0 { index + length as i64 } else { index }).ok();
            let index =
                index.filter(|index| *index < length).ok_or_else(|| invalid("the list has no such item to pop"))?;
            pay_for_bytes(state, length - index)?;
            return Ok(Some(list.write().remove(index)));
        }
        "remove" => {
            let index = methods::index(state, this, args)?;
            list.write().remove(index);
        }
        "sort" => {
            let [reverse] = bind(args, ["reverse"])?;
            let sorted = state.apply_filter("sort", &[this.clone(), reverse.flag().into(), true.into()])?;
            let sorted = sorted.try_iter()?.collect();
            *list.write() = sorted;
        }
        "reverse" => {
            pay_for_items(state, length)?;
            list.write().reverse();
        }
        "clear" => list.write().clear(),
        _ => return Ok(None),
    }
    Ok(Some(().into()))
}

fn dict_method(
    state: &State,
    dict: &Editable<Entries>,
    method: &str,
    args: &[JinjaValue],
) -> Result<Option<JinjaValue>, Error> {
    let insert = |key: &JinjaValue, value: &JinjaValue| {
        state.consume_fuel(1)?;
        let key = admit(state, &dict.level, key.clone())?;
        let value = admit(state, &dict.level, value.clone())?;
        dict.write().insert(key, value.clone());
        Ok::<_, Error>(value)
    };
    match method {
        "update" => {
            let (positional, keywords) = arguments::split(args);
            for source in bind(positional, ["other"])?[0].given.iter().chain(keywords) {
                entries(state, source)?.iter().try_for_each(|(key, value)| insert(key, value).map(drop))?;
            }
        }
        "setdefault" => {
            let [key, default] = bind(args, ["key", "default"])?;
            let key = key.required()?;
            let default = default.given.unwrap_or(().into());
            let present = dict.read().get(key).cloned();
            return present.map_or_else(|| insert(key, &default), Ok).map(Some);
        }
        "pop" => {
            let [key, default] = bind(args, ["key", "default"])?;
            let index = dict.read().get_index_of(key.required()?);
            pay_for_items(state, index.map_or(0, |index| dict.read().len() - index))?;
            let removed = index.and_then(|index| dict.write().shift_remove_index(index)).map(|(_, value)| value);
            return removed.or(default.given).ok_or_else(|| invalid("the dict has no such key to pop")).map(Some);
        }
        "clear" => dict.write().clear(),
        _ => return Ok(None),
    }
    Ok(Some(().into()))
}
