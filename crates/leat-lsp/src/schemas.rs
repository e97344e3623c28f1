//! Follows a JSON Schema down a file, to say which keys and values may stand at a place.

use leat_core::{Map, Name, Value, map, print};
use leat_yaml::Yaml;

use crate::place::{ITEM, text_at};

/// The schemas that hold at one place, as alternatives or together.
pub struct Schemas {
    /// What a `$ref` is looked up in.
    root: Value,
    here: Vec<Value>,
}

pub struct Word {
    pub text: Name,
    pub meaning: Option<String>,
}

impl Schemas {
    pub fn of(root: Value) -> Schemas {
        Schemas { here: vec![root.clone()], root }
    }

    /// `holder` is the map or list that stands here.
    pub fn enter(&self, holder: &Yaml, key: &str) -> Schemas {
        let inner = |schema: Value| match key {
            ITEM => schema.get("items").cloned(),
            _ => schema.get("properties").and_then(|all| all.get(key)).or(schema.get("additionalProperties")).cloned(),
        };
        Schemas { root: self.root.clone(), here: self.expanded(Some(holder)).into_iter().filter_map(inner).collect() }
    }

    pub fn keys(&self, holder: Option<&Yaml>) -> Vec<Word> {
        let mut words = Vec::<Word>::new();
        for schema in self.expanded(holder) {
            for (key, inner) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
                if !words.iter().any(|word| word.text == *key) {
                    let inner = Schemas { root: self.root.clone(), here: vec![inner.clone()] };
                    words.push(Word { text: key.clone(), meaning: inner.meaning() });
                }
            }
        }
        words
    }

    pub fn values(&self) -> Vec<Word> {
        let of_schema = |schema: Value| {
            let is_boolean = schema.get("type").and_then(Value::as_str) == Some("boolean");
            let listed = schema
                .get("enum")
                .and_then(Value::as_array)
                .unwrap_or_default()
                .iter()
                .map(|it| (print::text(it), None));
            let booleans = ["true", "false"].into_iter().filter(|_| is_boolean).map(|it| (it.into(), None));
            let only = schema.get("const").map(|it| (print::text(it), description(&schema)));
            let all = listed.chain(booleans).chain(only).filter(|(text, _)| !text.is_empty());
            all.map(|(text, meaning)| Word { text, meaning }).collect::<Vec<_>>()
        };
        self.expanded(None).into_iter().flat_map(of_schema).collect()
    }

    pub fn meaning(&self) -> Option<String> {
        self.expanded(None).iter().find_map(description)
    }

    /// With each `$ref` followed, and the alternatives that can hold for the map.
    fn expanded(&self, holder: Option<&Yaml>) -> Vec<Value> {
        let mut all = self.here.clone();
        let mut done = 0;
        // A schema may refer to itself.
        let mut followed = Vec::new();
        while let Some(schema) = all.get(done).cloned() {
            if let Some(target) = schema.get("$ref").and_then(Value::as_str).map(String::from)
                && !followed.contains(&target)
            {
                all.extend(self.resolve(&target).cloned());
                followed.push(target);
            }
            let alternatives = ["oneOf", "anyOf"].iter().filter_map(|key| schema.get(key)?.as_array()).flatten();
            let alternatives: Vec<_> = alternatives.cloned().collect();
            all.extend(if schema.get("title").is_some_and(|it| *it == "step".into()) {
                self.kinds_of_step(&alternatives, holder)
            } else {
                alternatives
            });
            done += 1;
        }
        all
    }

    /// The schema that a `$ref` points to.
    fn resolve(&self, pointer: &str) -> Option<&Value> {
        pointer.split('/').skip(1).try_fold(&self.root, Value::get)
    }

    /// The kind that the step has. Until it has one, only the keys that choose among them.
    fn kinds_of_step(&self, references: &[Value], step: Option<&Yaml>) -> Vec<Value> {
        let target = |it: &Value| self.resolve(it.get("$ref")?.as_str()?);
        let kinds = references.iter().filter_map(target).filter_map(|kind| {
            let key = kind.get("required")?.as_array()?.first()?.as_str()?;
            let chooser = kind.get("properties")?.get(key)?;
            let is_chosen = step.is_some_and(|step| match chooser.get("const") {
                Some(name) => text_at(step, key) == name.as_str(),
                None => step.get(key).is_some(),
            });
            let described = chooser.clone().with(map! { "description" => description(kind) });
            Some((is_chosen, Value::from(map! { "properties" => map! { key => described } }), kind))
        });
        let kinds: Vec<_> = kinds.collect();
        match kinds.iter().find(|(is_chosen, ..)| *is_chosen) {
            Some((_, chooser, kind)) => vec![chooser.clone(), Value::clone(kind)],
            None => kinds.into_iter().map(|(_, chooser, _)| chooser).collect(),
        }
    }
}

fn description(schema: &Value) -> Option<String> {
    schema.get("description")?.as_str().map(String::from)
}

/// A schema of a text that is one of these, or of a list of such texts.
pub fn one_of(words: impl IntoIterator<Item = (Name, Option<Name>)>) -> Value {
    let each = words.into_iter().map(|(text, meaning)| Value::from(map! { "const" => text, "description" => meaning }));
    let one = map! { "anyOf" => each.collect::<Value>() };
    Value::from(one.clone()).with(map! { "items" => one })
}

pub fn object_of(properties: impl IntoIterator<Item = (Name, Value)>) -> Value {
    map! { "properties" => properties.into_iter().collect::<Map>() }.into()
}
