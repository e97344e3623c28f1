//! Changing some of an agent's settings, and none of the others.

use std::collections::HashSet;

use super::Settings;
use crate::diagnostic::suggest;
use crate::map;
use crate::schema::Schema;
use crate::value::{Map, Name, Value};

/// The lists that also have `_add` and `_remove`.
const EDITABLE: [&str; 4] = ["tools", "approve_tools", "skills", "knowledge_bases"];

/// Its keys and types have been checked.
#[derive(Clone, Debug, Default)]
pub struct Patch(Map);

#[derive(Clone, Debug)]
pub struct PatchFault {
    pub key: Name,
    pub message: String,
    pub hint: String,
}

impl Patch {
    pub fn new(mut changes: Map) -> Result<Patch, Vec<PatchFault>> {
        let schemas = Patch::schemas();
        let faults: Vec<_> = changes.iter().filter_map(|(key, value)| fault(&schemas, key, value)).collect();
        // JSON Schema takes 5.0 for an integer.
        for value in changes.values_mut() {
            *value = value.as_f64().map_or(value.clone(), |number| (number as u64).into());
        }
        if faults.is_empty() { Ok(Patch(changes)) } else { Err(faults) }
    }

    /// The patch that makes any settings into these.
    pub fn to(settings: &Settings) -> Patch {
        Patch(Value::of(settings).as_object().cloned().unwrap_or_default())
    }

    /// A hash of the patch. Two files that set the same settings to the same values have the same hash.
    pub fn hash(&self) -> String {
        crate::print::sha256(Value::from(self.0.clone()).to_string())
    }

    pub fn to_value(&self) -> Value {
        self.0.clone().into()
    }

    /// The part of it that says something else than `earlier` did.
    pub fn changed_since(&self, earlier: &Value) -> Patch {
        Patch(self.0.clone().into_iter().filter(|(key, value)| earlier.get(key) != Some(value)).collect())
    }

    /// The patch that resets what `earlier` named, and this does not.
    pub fn dropped_since(&self, earlier: &Value) -> Patch {
        let named = earlier.as_object().into_iter().flat_map(Map::keys);
        Patch(named.filter(|key| !self.0.contains_key(*key)).map(|key| (key.clone(), Value::Null)).collect())
    }

    /// The JSON Schema of each key's value, which may also be null.
    pub fn schemas() -> Map {
        let edits = EDITABLE.iter().flat_map(|list| {
            [("add", "Add these, and keep the others."), ("remove", "Remove these, and keep the others.")].map(
                |(edit, about)| {
                    let schema = Settings::schemas()[*list].clone().with(map! { "description" => about });
                    (format!("{list}_{edit}").into(), schema)
                },
            )
        });
        Settings::schemas().clone().into_iter().chain(edits).collect()
    }

    /// An absent key keeps its value, and null resets it. A list is replaced, then added to, then removed from.
    pub fn apply(&self, settings: &Settings) -> Settings {
        let mut fields = Patch::to(settings).0;
        for (key, value) in self.0.iter().filter(|(key, _)| Settings::schemas().contains_key(*key)) {
            fields.insert(key.clone(), value.clone());
        }
        for list in EDITABLE.into_iter().chain(["menu_items"]) {
            let names = |value: Option<&Value>| value.and_then(Value::as_array).unwrap_or_default().to_vec();
            let [added, removed] = ["add", "remove"].map(|edit| names(self.0.get(&*format!("{list}_{edit}"))));
            let name = |item: &Value| crate::print::text(item.get("name").unwrap_or(item));
            let mut kept = Map::new();
            for item in names(fields.get(list)).into_iter().chain(added) {
                // A base that is added by its name alone keeps the filter that it has.
                if item.as_object().is_some() || !kept.contains_key(&name(&item)) {
                    kept.insert(name(&item), item);
                }
            }
            let barred: HashSet<_> = removed.iter().map(name).collect();
            fields.insert(
                list.into(),
                kept.into_iter().filter(|(name, _)| !barred.contains(name)).map(|it| it.1).collect(),
            );
        }
        fields.retain(|_, value| !value.is_null());
        Value::from(fields).to_record().expect("a patch's types have been checked")
    }
}

fn fault(schemas: &Map, key: &Name, value: &Value) -> Option<PatchFault> {
    let (message, hint) = match (schemas.get(key), key.split_once('_')) {
        (Some(_), _) if value.is_null() => return None,
        (Some(schema), _) => {
            let fault = Schema::compile(schema.clone()).and_then(|schema| schema.validate(value)).err()?;
            let about = schema.get("description").map(crate::print::text).unwrap_or_default();
            (format!("`{key}` cannot take this: {fault}"), about.to_string())
        }
        (None, parts) => {
            let hint = match parts {
                Some((edit @ ("add" | "remove"), list)) if EDITABLE.contains(&list) => {
                    format!("did you mean `{list}_{edit}`?")
                }
                _ => suggest(key, schemas.keys().map(|key| &**key), "the settings"),
            };
            (format!("an agent has no setting `{key}`"), hint)
        }
    };
    Some(PatchFault { key: key.clone(), message, hint })
}

impl Settings {
    /// The settings that differ from `before`, with their values here.
    pub fn changes_from(&self, before: &Settings) -> Map {
        let before = Patch::to(before).0;
        Patch::to(self).0.into_iter().filter(|(key, value)| before.get(key) != Some(value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn random_patch(rng: &mut Rng) -> Map {
        let mut value = |schema: &Value| match schema.get("type").and_then(Value::as_str) {
            _ if rng.u8(..3) > 0 => None,
            _ if rng.u8(..4) == 0 => Some(Value::Null),
            Some("boolean") => Some(rng.bool().into()),
            Some("object") => Some(map! { "a" => rng.bool() }.into()),
            Some("integer") => Some(rng.u32(1..100).into()),
            Some("array") => Some((0..rng.u8(..5)).map(|_| rng.char('a'..='e').to_string().into()).collect()),
            _ => Some(rng.lowercase().to_string().into()),
        };
        Patch::schemas().iter().filter_map(|(key, schema)| Some((key.clone(), value(schema)?))).collect()
    }

    fn patched(settings: &Settings, changes: Map) -> Settings {
        Patch::new(changes).unwrap().apply(settings)
    }

    fn for_random_patches(check: impl Fn(&Settings, Map)) {
        let mut rng = Rng::with_seed(7);
        for _ in 0..150 {
            check(&patched(&Settings::default(), random_patch(&mut rng)), random_patch(&mut rng));
        }
    }

    #[test]
    fn absent_keeps_and_null_resets() {
        let defaults = Value::of(&Settings::default());
        for_random_patches(|before, changes| {
            let old = Value::of(before);
            let new = Value::of(&patched(before, changes.clone()));
            let edited = |key| {
                ["add", "remove"].iter().any(|it| changes.get(&*format!("{key}_{it}")).is_some_and(|it| !it.is_null()))
            };
            for key in Settings::schemas().keys().filter(|key| !edited(*key)) {
                match changes.get(key) {
                    None => assert_eq!(new.get(key), old.get(key), "{key}"),
                    Some(Value::Null) => assert_eq!(new.get(key), defaults.get(key), "{key}"),
                    Some(Value::Array(_)) => {}
                    given => assert_eq!(new.get(key), given, "{key}"),
                }
            }
        });
    }

    #[test]
    fn one_patch_is_a_replacement_then_an_addition_then_a_removal() {
        for_random_patches(|before, changes| {
            let stage = |key: &str| ["_add", "_remove"].iter().position(|edit| key.ends_with(edit));
            let stages =
                [None, Some(0), Some(1)].map(|it| changes.clone().into_iter().filter(move |(key, _)| stage(key) == it));
            let one_by_one =
                stages.into_iter().fold(before.clone(), |settings, part| patched(&settings, part.collect()));
            assert_eq!(patched(before, changes), one_by_one);
        });
    }

    #[test]
    fn twice_equals_once() {
        for_random_patches(|before, changes| {
            let once = patched(before, changes.clone());
            assert_eq!(patched(&once, changes), once);
            assert_eq!(patched(&once, Map::new()), once);
        });
    }

    #[test]
    fn lists_keep_their_order_and_drop_repeats() {
        let before = Settings { tools: vec!["a".into(), "b".into()], ..Settings::default() };
        for (changes, after) in [
            (r#"{"tools_add": ["c", "b", "c"]}"#, "a b c"),
            (r#"{"tools_remove": ["z", "a"]}"#, "b"),
            (r#"{"tools": ["x"], "tools_add": ["y"], "tools_remove": ["x"]}"#, "y"),
            (r#"{"tools": null, "tools_add": ["c"]}"#, "c"),
            (r#"{"tools_add": null}"#, "a b"),
        ] {
            assert_eq!(patched(&before, serde_json::from_str(changes).unwrap()).tools.join(" "), after);
        }
    }
}
