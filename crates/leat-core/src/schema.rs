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

    /// The first few ways in which `value` does not fit.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let json = value.to_json();
        let faults: Vec<_> = self.validator.iter_errors(&json).take(5).map(|error| describe(&error)).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let message = print::excerpt(&error.to_string(), 300);
    match error.instance_path().as_str().trim_start_matches('/') {
        "" => message,
        path => format!("`{}`: {message}", path.replace('/', ".")),
    }
}
