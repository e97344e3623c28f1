//! How large a value or a JSON text is, found with little work.

use std::collections::HashSet;
use std::sync::Arc;

use crate::value::{Map, Value};

/// The most values in one JSON text that a run parses, and the most items in a list that it gathers.
pub const MAX_VALUES: usize = 4_000_000;

/// The most levels of a value that a run builds up round by round.
pub const MAX_DEPTH: usize = 256;

/// Work on more bytes than this takes long enough to hold up other requests.
pub const BULKY_BYTES: usize = 256 << 10;

/// Counts the values of a JSON text as it arrives, without parsing it. It also counts the fields of a form.
#[derive(Default)]
pub struct ValueCounter {
    pub count: usize,
    in_string: bool,
    escaped: bool,
}

impl ValueCounter {
    pub fn add(&mut self, bytes: &[u8]) {
        for byte in bytes {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b',' | b'[' | b'{' | b'&' if !self.in_string => self.count += 1,
                _ => {}
            }
        }
    }
}

/// Refuses a JSON text that would take far more memory than its length suggests. The error continues a sentence.
pub fn check_json(text: &str) -> Result<(), String> {
    let mut counter = ValueCounter::default();
    if text.len() > MAX_VALUES && text.trim_start().starts_with(['[', '{']) {
        counter.add(text.as_bytes());
    }
    if counter.count > MAX_VALUES { Err(format!("holds more than {MAX_VALUES} JSON values")) } else { Ok(()) }
}

/// About how many bytes a value has as JSON. `None` if that is over `most`, which also bounds the work.
pub fn bytes_within(value: &Value, most: usize) -> Option<usize> {
    room_after(value, most).map(|room| most - room)
}

pub fn is_bulky(value: &Value) -> bool {
    room_after(value, BULKY_BYTES).is_none()
}

pub fn is_bulky_map(map: &Map) -> bool {
    room_after_map(map, BULKY_BYTES).is_none()
}

fn room_after(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(4)?;
    match value {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, |room, item| room_after(item, room)),
        Value::Object(map) => room_after_map(map, room),
        _ => Some(room),
    }
}

fn room_after_map(map: &Map, room: usize) -> Option<usize> {
    map.iter().try_fold(room, |room, (key, item)| room_after(item, room.checked_sub(key.len())?))
}

/// Whether it nests more than [`MAX_DEPTH`] levels deep. A part that it holds many times is looked at once a level.
pub fn is_too_deep(value: &Value) -> bool {
    let mut level = vec![value];
    for _ in 0..=MAX_DEPTH {
        let mut seen = HashSet::<*const ()>::new();
        let mut next = Vec::new();
        let is_container = |item: &&Value| matches!(item, Value::Array(_) | Value::Object(_));
        for value in level {
            match value {
                Value::Array(items) if Arc::strong_count(items) == 1 || seen.insert(Arc::as_ptr(items).cast()) => {
                    next.extend(items.iter().filter(is_container));
                }
                Value::Object(map) if Arc::strong_count(map) == 1 || seen.insert(Arc::as_ptr(map).cast()) => {
                    next.extend(map.values().filter(is_container));
                }
                _ => {}
            }
        }
        if next.is_empty() {
            return false;
        }
        level = next;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_outside_strings_wherever_the_text_is_cut() {
        let text = br#"{"a,[": [1, "\",{\\", {"b": null}]}"#;
        for cut in 0..text.len() {
            let mut counter = ValueCounter::default();
            counter.add(&text[..cut]);
            counter.add(&text[cut..]);
            assert_eq!(counter.count, 5, "{cut}");
        }
    }

    #[test]
    fn a_value_that_doubles_at_each_level_is_measured_at_once() {
        let doubled = |levels| (0..levels).fold(Value::Null, |inner, _| vec![inner.clone(), inner].into());
        assert!(!is_too_deep(&doubled(MAX_DEPTH)));
        assert!(is_too_deep(&doubled(MAX_DEPTH + 2)));
        assert!(is_bulky(&doubled(MAX_DEPTH)));
    }
}
