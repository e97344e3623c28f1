//! Keeps a template from building a value so deep that dropping or comparing it overflows the stack.

use std::collections::BTreeMap;

use minijinja::value::ValueKind;
use minijinja::{Error, State};

use crate::values::{Dict, List};
use crate::{JinjaValue, MAX_DEPTH, invalid};

/// Looking at every assignment would make collecting into a list quadratic.
const ASSIGNMENTS_PER_CHECK: usize = 64;

/// How often each `set` has run, by its place in the template.
#[derive(Default)]
struct Assignments(BTreeMap<usize, usize>);

/// Stands before each assignment to a namespace, which is how a value outlives a turn of a loop.
pub fn guard(state: &mut State, value: JinjaValue, place: usize) -> Result<JinjaValue, Error> {
    if value.as_object().is_some() {
        let count = state.get_or_insert_extension_with(Assignments::default).0.entry(place).or_default();
        *count += 1;
        if count.is_multiple_of(ASSIGNMENTS_PER_CHECK) {
            check(state, &value, None, 0)?;
        }
    }
    Ok(value)
}

/// Fails if the value is too deep, or holds the container that it is about to go into.
pub fn check(state: &State, value: &JinjaValue, container: Option<&JinjaValue>, depth: usize) -> Result<(), Error> {
    let is_variable = value.downcast_object_ref::<List>().is_some() || value.downcast_object_ref::<Dict>().is_some();
    if is_variable || !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) {
        return Ok(());
    }
    if depth > MAX_DEPTH {
        return Err(invalid(format!("the value nests more than {MAX_DEPTH} levels deep")));
    }
    if container.is_some_and(|container| minijinja::tests::is_sameas(container, value)) {
        return Err(invalid("a list or a dict cannot hold itself"));
    }
    state.consume_fuel(1 + value.len().unwrap_or_default() as u64 / 64)?;
    for item in value.try_iter().into_iter().flatten() {
        check(state, &item, container, depth + 1)?;
        if value.kind() == ValueKind::Map {
            check(state, &value.get_item(&item)?, container, depth + 1)?;
        }
    }
    Ok(())
}
