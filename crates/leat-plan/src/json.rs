//! Finding and changing one value in a JSON text, with every other byte left as it is.

use std::collections::HashMap;

use leat_core::{Span, Value};
use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The keys and values of an object, repeated ones too, or the positions and items of a list.
fn members(text: &str) -> Vec<(String, &str)> {
    struct Members;
    impl<'t> Visitor<'t> for Members {
        type Value = Vec<(String, &'t RawValue)>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object or a list")
        }

        fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }

        fn visit_seq<A: SeqAccess<'t>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let items = std::iter::from_fn(|| list.next_element::<&'t RawValue>().transpose());
            items.enumerate().map(|(index, item)| Ok((index.to_string(), item?))).collect()
        }
    }
    let all = serde_json::Deserializer::from_str(text).deserialize_any(Members).unwrap_or_default();
    all.into_iter().map(|(key, value)| (key, value.get())).collect()
}

fn child<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    members(text).into_iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
}

fn span_in(text: &str, part: &str) -> Span {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    Span { start, end: start + part.len() }
}

/// Finds many values in one text, and parses no part of it twice.
#[derive(Default)]
pub struct Index(HashMap<Span, HashMap<String, Span>>);

impl Index {
    /// Where the value at a JSON Pointer is, or else the nearest value around it.
    pub fn locate(&mut self, text: &str, pointer: &str) -> Span {
        let mut span = span_in(text, text.trim());
        for key in pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")) {
            let parse = || members(&text[span.range()]).into_iter().map(|(key, it)| (key, span_in(text, it))).collect();
            let Some(inner) = self.0.entry(span).or_insert_with(parse).get(&key) else { break };
            span = *inner;
        }
        span
    }
}

pub fn locate(text: &str, pointer: &str) -> Span {
    Index::default().locate(text, pointer)
}

/// The JSON Pointer of each key that an object has again with another value. A parser would keep only the last.
pub fn repeated_keys(text: &str) -> Vec<String> {
    let mut seen = HashMap::new();
    let mut found = Vec::new();
    for (key, value) in members(text) {
        let pointer = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        if value.starts_with(['{', '[']) {
            found.extend(repeated_keys(value).iter().map(|inner| format!("{pointer}{inner}")));
        }
        found.extend(seen.insert(key, value).is_some_and(|earlier| earlier != value).then_some(pointer));
    }
    found
}

/// Takes a key out of the object at a JSON Pointer.
pub fn remove(text: &str, pointer: &str, key: &str) -> String {
    let object = locate(text, pointer);
    let all = members(&text[object.range()]);
    let Some(index) = all.iter().position(|(name, _)| name == key) else { return text.into() };
    let end = span_in(text, all[index].1).end;
    let (before, after) = match index.checked_sub(1) {
        Some(previous) => (&text[..span_in(text, all[previous].1).end], &text[end..]),
        None => (&text[..=object.start], text[end..].trim_start().strip_prefix(',').unwrap_or(&text[end..])),
    };
    [before, after].concat()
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
            let end = span_in(text, inside.trim_end()).end;
            let comma = if inside.trim().is_empty() { "" } else { "," };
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

    #[test]
    fn a_key_is_removed_with_its_comma() {
        let text = r#"{"a": 1, "b": {"c": 2}, "d": 3}"#;
        assert_eq!(remove(text, "", "a"), r#"{ "b": {"c": 2}, "d": 3}"#);
        assert_eq!(remove(text, "", "d"), r#"{"a": 1, "b": {"c": 2}}"#);
        assert_eq!(remove(text, "/b", "c"), r#"{"a": 1, "b": {}, "d": 3}"#);
    }

    #[test]
    fn an_index_parses_each_container_once() {
        let text = r#"{"t": [{"a": 1}, {"a": 2}]}"#;
        let mut index = Index::default();
        assert_eq!(&text[index.locate(text, "/t/1/a").range()], "2");
        // Nothing could be found in this text, were it parsed.
        assert_eq!(&text[index.locate(&"x".repeat(text.len()), "/t/0").range()], r#"{"a": 1}"#);
    }
}
