//! The part of JSON Schema that Anthropic's structured output takes. The reply is still checked against the whole.

use crate::{Json, JsonMap};

const KEPT: &[&str] = &["type", "enum", "const", "required", "description", "title", "default", "$ref"];
const FORMATS: &[&str] = &["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// `None` if the schema allows keys that it does not name, or a value of any type, which that part cannot say.
pub fn of(schema: Json) -> Option<Json> {
    let Json::Object(schema) = schema else { return None };
    let is_object = schema
        .get("type")
        .is_some_and(|ty| ty == "object" || ty.as_array().is_some_and(|all| all.contains(&"object".into())));
    let has_shape =
        ["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"].iter().any(|key| schema.contains_key(*key));
    let names_keys =
        schema.get("properties").and_then(Json::as_object).is_some_and(|properties| !properties.is_empty());
    let takes_others = schema.get("additionalProperties").is_some_and(|others| others != false);
    if !has_shape || takes_others || schema.contains_key("patternProperties") || (is_object && !names_keys) {
        return None;
    }
    let mut closed = JsonMap::new();
    let mut left_out = JsonMap::new();
    for (key, value) in schema {
        let (key, value) = match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Json::Object(schemas)) => {
                let schemas = schemas.into_iter().map(|(name, schema)| Some((name, of(schema)?)));
                (key, schemas.collect::<Option<Json>>()?)
            }
            ("anyOf" | "oneOf" | "allOf", Json::Array(schemas)) => {
                (key.replace("oneOf", "anyOf"), schemas.into_iter().map(of).collect::<Option<Json>>()?)
            }
            ("items", items) => (key, of(items)?),
            ("additionalProperties" | "$schema" | "$id", _) => continue,
            (name, value) if is_taken(name, &value) => (key, value),
            (_, value) => {
                left_out.insert(key, value);
                continue;
            }
        };
        closed.insert(key, value);
    }
    if is_object {
        closed.insert("additionalProperties".into(), false.into());
    }
    // The model is still told of the bounds, in words.
    if !left_out.is_empty() {
        let bounds: Vec<_> = left_out.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let described = closed.get("description").and_then(Json::as_str).unwrap_or_default();
        closed.insert("description".into(), format!("{described} ({})", bounds.join(", ")).trim_start().into());
    }
    Some(closed.into())
}

fn is_taken(keyword: &str, value: &Json) -> bool {
    match keyword {
        "format" => value.as_str().is_some_and(|format| FORMATS.contains(&format)),
        "minItems" => value == 0 || value == 1,
        _ => KEPT.contains(&keyword),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bounds_become_words_at_any_depth_and_a_property_may_have_a_keywords_name() {
        let item = json!({ "type": "integer", "description": "Stars", "minimum": 1 });
        let schema = json!({ "type": "object", "properties": { "minimum": { "type": "array", "items": item } } });
        let item = json!({ "type": "integer", "description": "Stars (minimum: 1)" });
        let properties = json!({ "minimum": { "type": "array", "items": item } });
        assert_eq!(
            of(schema),
            Some(json!({ "type": "object", "properties": properties, "additionalProperties": false }))
        );
    }

    #[test]
    fn an_open_map_has_no_closed_form() {
        assert_eq!(of(json!({ "type": "object" })), None);
        assert_eq!(of(json!({ "type": "object", "properties": { "any": {} } })), None);
        assert_eq!(of(json!({ "type": "object", "additionalProperties": { "type": "string" } })), None);
    }
}
