//! A JSON Schema, compiled once.

use std::sync::Arc;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;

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

    /// The value without the nulls that are not allowed in its objects, at any depth.
    pub fn without_forbidden_nulls(&self, value: &Value) -> Value {
        let mut json = value.to_json();
        let pointers: Vec<_> =
            self.validator.iter_errors(&json).filter_map(|error| nulls_to_blame(&error)).flatten().collect();
        for (parent, key) in pointers.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
            if let Some(object) = json.pointer_mut(parent).and_then(serde_json::Value::as_object_mut) {
                object.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
            }
        }
        json.into()
    }

    /// The first few ways in which `value` does not fit.
    /// The JSON in a model's reply, if it fits.
    pub fn read_reply(&self, text: &str) -> Result<Value, String> {
        let wants = self.json.get("type").and_then(Value::as_str);
        let data =
            crate::reply::find_json(text, if wants == Some("array") { '[' } else { '{' }).ok_or("it holds no JSON")?;
        self.validate(&data).map(|()| data)
    }

    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let json = value.to_json();
        let faults: Vec<_> = self.validator.iter_errors(&json).take(5).map(|error| describe(&error)).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

/// The JSON Pointers of the nulls that cause an error. `None` if it has some other cause.
fn nulls_to_blame(error: &ValidationError<'_>) -> Option<Vec<String>> {
    let pointer = error.instance_path().as_str();
    match error.kind() {
        _ if error.instance().is_null() => Some(vec![pointer.to_owned()]),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let of_choice =
                |errors: &Vec<ValidationError<'_>>| errors.iter().map(nulls_to_blame).collect::<Option<Vec<_>>>();
            context.iter().filter_map(of_choice).map(|nulls| nulls.concat()).min_by_key(Vec::len)
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            let if_null = |key: &String| {
                error.instance()[key]
                    .is_null()
                    .then(|| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")))
            };
            unexpected.iter().map(if_null).collect()
        }
        _ => None,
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
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().to_value().into()
}

fn describe(error: &ValidationError<'_>) -> String {
    // A long value would crowd out what is wrong with it.
    let message =
        print::excerpt(&error.masked_with(print::excerpt(&error.instance().to_string(), 80)).to_string(), 300);
    match error.instance_path().as_str().trim_start_matches('/') {
        "" => message,
        path => format!("`{}`: {message}", path.replace('/', ".")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_nulls_that_a_schema_forbids_are_left_out() {
        let person = json!({
            "type": "object",
            "properties": {"a/b": {"type": "string"}, "boss": {"type": ["string", "null"]}},
            "additionalProperties": false,
        });
        let schema = json!({
            "$defs": {"person": person},
            "properties": {
                "note": {"type": "string"},
                "anything": {},
                "owner": {"anyOf": [{"$ref": "#/$defs/person"}, {"type": "null"}]},
                "team": {"type": "array", "items": {"$ref": "#/$defs/person"}},
                "tags": {"type": "array", "items": {"type": "string"}},
            },
        });
        let schema = Schema::compile(schema.into()).unwrap();
        let person = json!({"a/b": null, "boss": null, "unknown": null});
        for (given, sent) in [
            (json!({"note": null, "anything": null, "owner": null}), json!({"anything": null, "owner": null})),
            (json!({"owner": person, "team": [person]}), json!({"owner": {"boss": null}, "team": [{"boss": null}]})),
            (json!({"tags": ["a", null], "note": 1}), json!({"tags": ["a", null], "note": 1})),
        ] {
            assert_eq!(schema.without_forbidden_nulls(&given.into()).to_json(), sent);
        }
    }
}
