//! A JSON Schema, compiled once.

use std::sync::Arc;

use crate::print;
use crate::value::Value;

#[derive(Clone, Debug)]
pub struct Schema {
    pub json: Value,
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    pub fn compile(json: Value) -> Result<Schema, String> {
        let validator = jsonschema::validator_for(&json.to_json()).map_err(|error| describe(&error))?;
        Ok(Schema { json, validator: Arc::new(validator) })
    }

    /// Every way in which `value` does not fit, each after its JSON Pointer.
    pub fn faults(&self, value: &Value) -> Vec<(String, String)> {
        let json = value.to_json();
        self.validator.iter_errors(&json).map(|error| (error.instance_path().to_string(), describe(&error))).collect()
    }

    /// The first few ways in which `value` does not fit.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let json = value.to_json();
        let faults: Vec<_> = self.validator.iter_errors(&json).take(5).map(|error| describe(&error)).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

/// The schema of an input type, in the plain form that models take: no references, and no nulls for what is optional.
pub fn of_type<T: schemars::JsonSchema>() -> Value {
    let without_null = |schema: &mut schemars::Schema| {
        if let Some(serde_json::Value::Array(types)) = schema.get("type").cloned() {
            let mut types: Vec<_> = types.into_iter().filter(|ty| ty != "null").collect();
            schema.insert("type".into(), if types.len() == 1 { types.remove(0) } else { types.into() });
        }
        if let Some(serde_json::Value::Array(choices)) = schema.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if schema.get("default").is_some_and(serde_json::Value::is_null) {
            schema.remove("default");
        }
        ["format", "title"].into_iter().for_each(|key| drop(schema.remove(key)));
    };
    let mut settings = schemars::generate::SchemaSettings::default()
        .with_transform(schemars::transform::RecursiveTransform(without_null));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    settings.into_generator().into_root_schema_for::<T>().to_value().into()
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    // A long value would crowd out what is wrong with it.
    let message =
        print::excerpt(&error.masked_with(print::excerpt(&error.instance().to_string(), 80)).to_string(), 300);
    match error.instance_path().as_str().trim_start_matches('/') {
        "" => message,
        path => format!("`{}`: {message}", path.replace('/', ".")),
    }
}
