//! Inputs, as flags give them.

use std::path::Path;
use std::sync::Arc;

use leat_core::input::Input;
use leat_core::{Limits, Map, Type, Value};
use leat_project::{Problem, files};

use crate::args::InputArgs;

impl InputArgs {
    /// A name that is `declared` as a list of files may be given several times.
    pub fn read(&self, limits: &Limits, declared: &[Input]) -> Result<Map, Problem> {
        let mut inputs =
            self.inputs.as_deref().map(|json| json_object("--inputs", json, limits)).transpose()?.unwrap_or_default();
        inputs.extend(self.input.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())));
        for input in declared.iter().filter(|input| input.ty.item() == Type::File) {
            let paths: Vec<Value> = self
                .input
                .iter()
                .filter(|(name, _)| *name == *input.name)
                .map(|(_, path)| path.as_str().into())
                .collect();
            inputs.extend((!paths.is_empty()).then(|| (input.name.clone(), paths.into())));
        }
        Ok(inputs)
    }
}

/// Reads a flag's value, which is a JSON object or `@FILE`.
pub fn json_object(flag: &str, text: &str, limits: &Limits) -> Result<Map, Problem> {
    let file = text.strip_prefix('@').map(|path| files::read(Path::new(path), limits.file_bytes)).transpose()?;
    let fault = match Value::from_json(file.as_ref().map_or(text, |file| &file.text)) {
        Ok(Value::Object(map)) => return Ok(Arc::unwrap_or_clone(map)),
        Ok(other) => format!("is {}, not an object", other.kind()),
        Err(error) => format!("is not JSON: {error}"),
    };
    let name = file.as_ref().map_or(flag, |file| &file.name);
    Err(Problem::invalid(format!("{name} {fault}"))
        .hint(format!("write {flag} '{{\"name\": \"value\"}}', or {flag} @FILE")))
}
