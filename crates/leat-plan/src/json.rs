//! Finding and changing one value in a JSON text, with every other byte left as it is.

use indexmap::IndexMap;
use leat_core::{Span, Value};
use serde_json::value::RawValue;

fn child<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let in_object = || Some(serde_json::from_str::<IndexMap<String, &RawValue>>(text).ok()?.get(key)?.get());
    in_object()
        .or_else(|| Some(serde_json::from_str::<Vec<&RawValue>>(text).ok()?.get(key.parse::<usize>().ok()?)?.get()))
}

fn span_in(text: &str, part: &str) -> Span {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    Span { start, end: start + part.len() }
}

/// Where the value at a JSON Pointer is, or else the nearest value around it.
pub fn locate(text: &str, pointer: &str) -> Span {
    let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
    let mut part = text.trim();
    for key in keys {
        let Some(inner) = child(part, &key) else { break };
        part = inner;
    }
    span_in(text, part)
}

/// Sets a key of the object at a JSON Pointer. A new key goes last, and is laid out like the first.
pub fn set(text: &str, pointer: &str, key: &str, value: &Value) -> String {
    let object = &text[locate(text, pointer).range()];
    let inside = object.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(&object[..0]);
    let lead = &inside[..inside.len() - inside.trim_start().len()];
    let written = if lead.contains('\n') {
        serde_json::to_string_pretty(value).unwrap_or_default().replace('\n', lead)
    } else {
        value.to_string()
    };
    let (span, new) = match child(object, key) {
        Some(old) => (span_in(text, old), written),
        None => {
            let (end, comma) = (span_in(text, inside.trim_end()).end, if inside.trim().is_empty() { "" } else { "," });
            (Span { start: end, end }, format!("{comma}{lead}{}: {written}", Value::from(key)))
        }
    };
    [&text[..span.start], &new, &text[span.end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_key_changes() {
        let text = "{\r\n\t\"n\": 1.0e3,\r\n\t\"status\": \"x\" ,\r\n\t\"t\": [{}]\r\n}\r\n";
        assert_eq!(set(text, "", "status", &"y".into()), text.replace("\"x\"", "\"y\""));
        assert_eq!(
            set(text, "", "new", &vec![true.into()].into()),
            text.replace("}]", "}],\r\n\t\"new\": [\r\n\t  true\r\n\t]")
        );
        assert_eq!(set(text, "/t/0", "a", &1u64.into()), text.replace("{}", "{\"a\": 1}"));
    }
}
