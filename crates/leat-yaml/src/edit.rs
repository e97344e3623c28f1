//! Changes values in a file's text, and leaves everything else as it was written.

use std::ops::Range;

use leat_core::Value;

use crate::tree::Entry;

/// A part of the text, and what takes its place.
pub type Change = (Range<usize>, String);

pub fn apply(text: &str, mut changes: Vec<Change>) -> String {
    changes.sort_by_key(|(range, _)| range.start);
    let mut edited = String::new();
    let mut done = 0;
    for (range, new) in changes {
        // Two keys may share a value through an anchor. The first change to it counts.
        if range.start >= done {
            edited.extend([&text[done..range.start], &new]);
            done = range.end;
        }
    }
    edited + &text[done..]
}

/// Gives an entry another value. An anchor on it stays.
pub fn set(text: &str, entry: &Entry, value: &Value) -> Change {
    let after_key = &text[entry.key_span.end..];
    let mut start = entry.key_span.end + after_key.find(':').map_or(0, |colon| colon + 1);
    let word_end = |from: usize| {
        let word = from + (text[from..].len() - text[from..].trim_start().len());
        text[word..].find(|c: char| c.is_whitespace() || ",]}".contains(c)).map_or(text.len(), |length| word + length)
    };
    let end = match text[start..].trim_start().chars().next() {
        Some('*') => word_end(start),
        first => {
            if first == Some('&') {
                start = word_end(start);
            }
            text[..entry.value.span.end].trim_end().len().max(start)
        }
    };
    (start..end, format!(" {}", written(text, entry, value, end)))
}

/// Adds a key before an entry of the same map.
pub fn insert_before(text: &str, entry: &Entry, key: &str, value: &Value) -> Change {
    let at = entry.key_span.start;
    let separator = indent_of(text, entry).map_or(", ".into(), |indent| format!("{}{indent}", line_break(text)));
    (at..at, format!("{key}: {}{separator}", inline(value)))
}

/// The spaces up to its key's column, unless it stands between braces.
fn indent_of(text: &str, entry: &Entry) -> Option<String> {
    let before = &text[..entry.key_span.start];
    let lead = before.rsplit('\n').next().unwrap_or_default();
    let follows_comma = before.trim_end().ends_with([',', '{']);
    (lead.chars().all(|c| " -".contains(c)) && !follows_comma).then(|| " ".repeat(lead.len()))
}

fn line_break(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A text of several lines is a block, where a block can hold it. `end` is where the old value ends.
fn written(text: &str, entry: &Entry, value: &Value, end: usize) -> String {
    let ends_line = text[end..].split_once('\n').is_some_and(|(rest, _)| rest.trim().is_empty());
    let fits_a_block = |new: &&str| {
        let body = new.strip_suffix('\n').unwrap_or(new);
        let is_plain = !body.contains(|c: char| c.is_control() && c != '\n');
        new.contains('\n') && is_plain && body.trim() == body && !body.is_empty()
    };
    let Some(new) = value.as_str().filter(fits_a_block) else { return inline(value) };
    let Some(indent) = indent_of(text, entry).filter(|_| ends_line) else { return inline(value) };
    let header = if new.ends_with('\n') { "|" } else { "|-" };
    let lines = new.lines().map(|line| if line.is_empty() { String::new() } else { format!("{indent}  {line}") });
    std::iter::once(header.to_owned()).chain(lines).collect::<Vec<_>>().join(line_break(text))
}

fn inline(value: &Value) -> String {
    let is_a_name =
        |text: &str| text.contains('/') && text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c));
    match value {
        Value::String(text) if is_a_name(text) => text.to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use leat_core::{Limits, Source};

    use super::*;
    use crate::{Reader, Yaml, parse};

    fn read(text: &str) -> (Yaml, Value) {
        let source = Source::new("", text);
        let yaml = parse(&source, &Limits::default(), &mut Vec::new()).unwrap_or_else(|| panic!("{text}"));
        let value = Reader::new(&source, Vec::new()).value(&yaml).unwrap_or_else(|| panic!("{text}"));
        (yaml, value)
    }

    #[test]
    fn only_the_value_changes_however_it_was_written() {
        let steps = [
            "- id: a\n  p: old # why\n  z: 1",
            "- p: |\n    old\n    text\n\n  z: 1",
            "- id: a\r\n  p: >-\r\n    old\r\n  z: 1\r\n",
            "- {id: a, p: 'old', z: 1}",
            "- {id: a,\n  p: \"old\", z: 1}",
            "- id: &x a\n  p: *x\n  z: 1",
            "- p: &x old\n  z: 1",
            "- z: 1\n  p:\n    - old\n    - older",
        ];
        for (text, new) in steps
            .iter()
            .flat_map(|text| ["{{ a }}: b", "one\n\n  two", "one\n", " é\n\n", "a/b"].map(|new| (text, new)))
        {
            let (yaml, before) = read(text);
            let entry = yaml.items()[0].entry("p").unwrap();
            let changes = vec![set(text, entry, &new.into()), insert_before(text, entry, "m", &"x/y".into())];
            let edited = apply(text, changes);
            let expected = before.as_array().unwrap()[0].clone().with(leat_core::map! { "p" => new, "m" => "x/y" });
            assert_eq!(read(&edited).1.as_array().unwrap()[0], expected, "{edited}");
        }
    }
}
