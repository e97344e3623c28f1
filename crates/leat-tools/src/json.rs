//! `json`: reads or changes JSON by a JSONPath.

use leat_core::effect::Failure;
use leat_core::json;
use leat_core::types::{Fields, fields};
use leat_core::{Map, Type, map, print};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::{Context, Tool};

pub struct Json;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// JSON text.
    content: String,
    /// A JSONPath, such as `items[0].name` or `$..price`. By default, the whole.
    #[serde(default)]
    path: String,
    #[serde(default)]
    operation: Operation,
    /// What to insert or to replace with: JSON, or else plain text.
    value: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    #[default]
    Get,
    Replace,
    Insert,
    Delete,
}

impl Tool for Json {
    const NAME: &str = "json";
    const DESCRIPTION: &str =
        "Gets, replaces, inserts into or deletes the parts of a JSON text that a JSONPath selects.";
    type Input = Input;

    fn fields() -> Fields {
        fields([("result", Type::Any), ("text", Type::String)])
    }

    async fn call(input: Input, _: &Context<'_>) -> Result<Map, Failure> {
        let result = leat_core::Value::from(apply(input)?);
        let text = if result.is_empty() && result.as_str().is_none() {
            result.to_string().into()
        } else {
            print::text(&result)
        };
        Ok(map! { "result" => result, "text" => text })
    }
}

/// `get` gives one match as itself, several as a list, and none as empty text. The others give the whole document.
fn apply(Input { content, path, operation, value }: Input) -> Result<Value, Failure> {
    leat_core::size::check_json(&content).map_err(|fault| Failure::fatal(format!("`content` {fault}")))?;
    let mut json: Value =
        json::read(content.as_bytes()).map_err(|error| Failure::fatal(format!("`content` is not JSON: {error}")))?;
    let rooted = match path.trim() {
        path if path.starts_with('$') => path.to_owned(),
        path if path.is_empty() || path.starts_with(['[', '.']) => format!("${path}"),
        path => format!("$.{path}"),
    };
    let path =
        JsonPath::parse(&rooted).map_err(|error| Failure::fatal(format!("`{rooted}` is not a JSONPath: {error}")))?;
    let mut pointers: Vec<_> =
        path.query_located(&json).locations().map(|location| location.to_json_pointer()).collect();
    if operation == Operation::Get {
        let mut found: Vec<_> = pointers.iter().filter_map(|pointer| json.pointer(pointer).cloned()).collect();
        return Ok(if found.len() > 1 { found.into() } else { found.pop().unwrap_or_else(|| "".into()) });
    }
    let value = value.map(|text| json::read(text.as_bytes()).unwrap_or(Value::String(text)));
    let value = value
        .or((operation == Operation::Delete).then_some(Value::Null))
        .ok_or_else(|| Failure::fatal("`value` is required"))?;
    if operation == Operation::Delete {
        // A path may name items twice or out of order. By length first, so that `/9` comes before `/10`.
        pointers.sort_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        pointers.dedup();
    }
    // From the last, so that the indexes of the others still hold.
    for pointer in pointers.iter().rev() {
        let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
        let target = json.pointer_mut(if operation == Operation::Delete { parent } else { pointer });
        match (operation, target, value.clone()) {
            (_, None, _) => {}
            (Operation::Delete, Some(Value::Array(items)), _) => {
                if let Some(at) = key.parse().ok().filter(|at| *at < items.len()) {
                    items.remove(at);
                }
            }
            (Operation::Delete, Some(Value::Object(entries)), _) => {
                drop(entries.shift_remove(&key.replace("~1", "/").replace("~0", "~")))
            }
            (Operation::Insert, Some(Value::Array(items)), value) => items.push(value),
            (Operation::Insert, Some(Value::Object(entries)), Value::Object(more)) => entries.extend(more),
            (Operation::Insert, Some(other), value) => *other = vec![other.take(), value].into(),
            (_, Some(target), value) => *target = value,
        }
    }
    Ok(json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_acts_on_every_match() {
        let content = r#"{"a":[{"n":1},{"n":2}],"b":"x"}"#;
        for (operation, path, value, expected) in [
            (Operation::Get, "a[*].n", None, "[1,2]"),
            (Operation::Get, "$.b", None, r#""x""#),
            (Operation::Get, "c", None, r#""""#),
            (Operation::Delete, "a[*]", None, r#"{"a":[],"b":"x"}"#),
            (Operation::Delete, "a[1,0]", None, r#"{"a":[],"b":"x"}"#),
            (Operation::Delete, "a[0,0]", None, r#"{"a":[{"n":2}],"b":"x"}"#),
            (Operation::Replace, "..n", Some("no"), r#"{"a":[{"n":"no"},{"n":"no"}],"b":"x"}"#),
            (Operation::Insert, "a[0]", Some(r#"{"m":3}"#), r#"{"a":[{"n":1,"m":3},{"n":2}],"b":"x"}"#),
        ] {
            let input = Input { content: content.into(), path: path.into(), operation, value: value.map(Into::into) };
            assert_eq!(apply(input).unwrap().to_string(), expected, "{path}");
        }
    }
}
