//! The JSON Schemas of leat's files, for editors.

use leat_core::agent::Settings;
use leat_core::{Limits, Map, Name, Source, Value, map};
use leat_yaml::Reader;

use crate::agent::PROMPTS;

pub fn flow_schema() -> Value {
    built_in(include_str!("flow.schema.yaml"))
}

pub fn test_schema() -> Value {
    built_in(include_str!("test.schema.yaml"))
}

pub fn eval_schema() -> Value {
    built_in(include_str!("eval.schema.yaml"))
}

pub fn agent_schema() -> Value {
    let first = map! {
        "kind" => map! { "const" => "agent" },
        "name" => map! { "type" => "string" },
        "revision" => map! { "type" => "integer" },
    };
    let mut schemas = Settings::schemas().clone();
    for key in PROMPTS {
        let in_file =
            map! { "properties" => map! { "file" => map! { "type" => "string" } }, "required" => vec!["file".into()] };
        let schema = &mut schemas[key];
        *schema = schema.clone().with(in_file).with(map! { "type" => vec!["string".into(), "object".into()] });
    }
    let heading = map! { "$schema" => "https://json-schema.org/draft/2020-12/schema", "title" => "A leat agent" };
    heading.into_iter().chain(settings_schema(first, schemas)).collect::<Map>().into()
}

/// The schema of an object with these settings, any of which may be null, and a `name`.
pub fn settings_schema(first: Map, settings: Map) -> Map {
    let or_null = |(key, schema): (Name, Value)| {
        let mut schema = schema.as_object().cloned().unwrap_or_default();
        schema.entry("type".into()).and_modify(|ty| {
            let types = ty.as_array().unwrap_or(std::slice::from_ref(ty));
            *ty = types.iter().cloned().chain(["null".into()]).collect()
        });
        // A client that fills in defaults would reset what it meant to leave alone.
        schema.shift_remove("default");
        (key, schema.into())
    };
    let required: Value =
        first.keys().filter(|key| matches!(&***key, "kind" | "name")).cloned().map(Value::from).collect();
    let properties: Map = first.into_iter().chain(settings.into_iter().map(or_null)).collect();
    map! { "type" => "object", "properties" => properties, "required" => required, "additionalProperties" => false }
}

fn built_in(yaml: &str) -> Value {
    let source = Source::new("", yaml);
    let yaml = leat_yaml::parse(&source, &Limits::default(), &mut Vec::new());
    yaml.and_then(|yaml| Reader::new(&source, Vec::new()).value(&yaml)).expect("the built-in schemas are YAML")
}
