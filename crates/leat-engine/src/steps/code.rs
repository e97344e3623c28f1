//! The `code` step.

use leat_core::effect::{CodeRequest, Failure, FailureKind};
use leat_core::step::{Code, CodeForm};
use leat_core::{Map, Type, Value, map, print};

use crate::scope::Scope;

pub fn request(code: &Code, scope: &Scope<'_>) -> Result<CodeRequest, Failure> {
    let (has_main, input) = match &code.form {
        CodeForm::Main { variables, .. } => (true, scope.bindings(variables)?.into()),
        CodeForm::Body { input } => (false, scope.eval(input)?),
    };
    Ok(CodeRequest { language: code.language, code: code.text.clone(), has_main, input, limits: code.limits })
}

pub fn fields(code: &Code, result: Value) -> Result<Map, Failure> {
    let CodeForm::Main { outputs, .. } = &code.form else { return Ok(map! { "data" => result }) };
    let fault = |message: String| {
        let hint = format!("`main` must return exactly its `outputs`: {}", print::list(outputs.keys(), "and"));
        Failure::new(FailureKind::Fault, message).hint(hint)
    };
    let mut returned =
        result.as_object().ok_or_else(|| fault(format!("`main` returned {}, not an object", result.kind())))?.clone();
    for (name, ty) in outputs.iter().filter(|_| code.booleans_are_numbers) {
        returned.entry(name.clone()).and_modify(|value| *value = with_booleans_as_numbers(ty, value));
    }
    let declared = outputs.iter().filter_map(|(name, ty)| match returned.get(name) {
        Some(value) => ty.mismatch(value).map(|mismatch| format!("output `{name}` {mismatch}")),
        None => Some(format!("output `{name}` is missing")),
    });
    let extra = returned.keys().filter(|name| !outputs.contains_key(*name));
    let faults: Vec<_> =
        declared.chain(extra.map(|name| format!("`{name}` is not a declared output"))).take(10).collect();
    if faults.is_empty() { Ok(returned) } else { Err(fault(faults.join("; "))) }
}

fn with_booleans_as_numbers(ty: &Type, value: &Value) -> Value {
    match (ty, value) {
        (Type::Number, Value::Bool(flag)) => u64::from(*flag).into(),
        (Type::Array(item), Value::Array(items)) if **item == Type::Number => {
            items.iter().map(|it| with_booleans_as_numbers(item, it)).collect()
        }
        _ => value.clone(),
    }
}
