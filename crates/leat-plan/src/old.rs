//! The old format, in which `plan.json` holds its tasks.

use leat_core::{Map, Name, Value, map};

use crate::items;

const FIX_CONTEXT: [&str; 4] = ["root_cause", "strategy", "severity", "risk_level"];

/// The overview and the tasks in the new format. A key that has no new place stays where it is.
pub fn split(old: &Value) -> (Value, Vec<Value>) {
    let tasks: Vec<_> = items(old.get("tasks")).iter().map(task).collect();
    let is_fix = old.get("root_cause").is_some();
    let mut new = Map::new();
    for (key, value) in old.as_object().into_iter().flatten() {
        match &**key {
            "tasks" => {
                let ids: Value = tasks.iter().map(|task| task.get("id").cloned().unwrap_or_default()).collect();
                new.extend(map! { "task_ids" => ids, "task_count" => tasks.len() });
            }
            "task_count" => {}
            key if is_fix && FIX_CONTEXT.contains(&key) && put(&mut new, "fix_context", key, value) => {}
            _ => drop(new.entry(key.clone()).or_insert_with(|| value.clone())),
        }
    }
    put(&mut new, "_metadata", "plan_type", &if is_fix { "fix" } else { "feature" }.into());
    put(&mut new, "_metadata", "schema_version", &"2.0".into());
    (new.into(), tasks)
}

fn task(old: &Value) -> Value {
    let Some(old) = old.as_object() else { return old.clone() };
    let moves = |key: &str| matches!(key, "acceptance" | "modification_points" | "verification" | "cli_execution_id");
    let mut new: Map = old.clone().into_iter().filter(|(key, _)| !moves(key)).collect();
    new.entry("depends_on".into()).or_insert_with(|| Vec::new().into());
    for (key, value) in old.iter().filter(|(key, _)| moves(key)) {
        let moved = match (&**key, value) {
            ("acceptance", _) => put(&mut new, "convergence", "criteria", &items(Some(value)).to_vec().into()),
            ("cli_execution_id", _) => put(&mut new, "cli_execution", "id", value),
            ("verification", Value::String(_)) => put(&mut new, "convergence", "verification", value),
            ("verification", _) => {
                !new.contains_key("test")
                    && new
                        .insert(
                            "test".into(),
                            renamed(value, &[("unit_tests", "unit"), ("integration_tests", "integration")]),
                        )
                        .is_none()
            }
            _ => {
                let points = items(Some(value)).iter().map(|point| renamed(point, &[("file", "path")]));
                let files = items(new.get("files")).iter().cloned().chain(points).collect();
                new.insert("files".into(), files);
                true
            }
        };
        new.extend((!moved).then(|| (key.clone(), value.clone())));
    }
    new.into()
}

/// Adds a key to an inner object, which is made if need be. Says whether there was room for it.
fn put(outer: &mut Map, inner: &str, key: &str, value: &Value) -> bool {
    let Value::Object(object) = outer.entry(inner.into()).or_insert_with(|| Map::new().into()) else { return false };
    !object.contains_key(key) && std::sync::Arc::make_mut(object).insert(key.into(), value.clone()).is_none()
}

fn renamed(value: &Value, names: &[(&str, &str)]) -> Value {
    let Some(object) = value.as_object() else { return value.clone() };
    let new_name = |key: &Name| {
        names
            .iter()
            .find(|(old, new)| **old == **key && !object.contains_key(*new))
            .map_or(key.clone(), |(_, new)| (*new).into())
    };
    object.iter().map(|(key, value)| (new_name(key), value.clone())).collect::<Map>().into()
}
