//! YAML as a person would write it: short maps and lists on one line, long texts as blocks, and comments.

use leat_core::{Map, Value};

use crate::write::{needs_escape, one_line};

/// A map's entry with this key is written as a comment above the map. The key is a Unicode noncharacter, so it clashes
/// with no real key.
pub const COMMENT: &str = "\u{FDD2}";

const WIDTH: usize = 100;

/// A blank line sets apart each key, and each item of a list under it, that takes several lines.
pub fn write(file: &Map) -> String {
    let entries = file.iter().filter(|(key, _)| &***key != COMMENT).map(|(key, value)| match value {
        Value::Array(items) if items.iter().any(|item| item.as_object().is_some()) => {
            format!("{}:\n{}", scalar(key, false), spaced(items.iter().map(|it| item(it, 2))))
        }
        _ => entry(key, value, 0),
    });
    comment(file, 0) + &spaced(entries)
}

fn spaced(pieces: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    let mut was_long = false;
    for piece in pieces {
        let is_long = piece.lines().count() > 1;
        // A block that keeps its last line breaks would keep this one too.
        if !text.is_empty() && (is_long || was_long) && !text.ends_with("\n\n") {
            text.push('\n');
        }
        text.push_str(&piece);
        was_long = is_long;
    }
    text
}

fn comment(map: &Map, indent: usize) -> String {
    let text = map.get(COMMENT).and_then(Value::as_str).unwrap_or_default();
    let line = |line: &str| format!("{:indent$}# {}", "", line.replace(needs_escape, " ")).trim_end().to_owned() + "\n";
    text.lines().map(line).collect()
}

fn entry(key: &str, value: &Value, indent: usize) -> String {
    let head = format!("{:indent$}{}:", "", scalar(key, false));
    match value {
        Value::String(text) => format!("{head} {}", text_at(text, indent + 2)),
        _ if let Some(line) = inline(value, 0).filter(|line| fits(&head, line, value)) => format!("{head} {line}\n"),
        _ => format!("{head}\n{}", block(value, indent + 2)),
    }
}

fn item(value: &Value, indent: usize) -> String {
    let head = format!("{:indent$}-", "");
    let above = value.as_object().map(|map| comment(map, indent)).unwrap_or_default();
    above
        + &match value {
            Value::String(text) => format!("{head} {}", text_at(text, indent + 2)),
            _ if let Some(line) = inline(value, 0).filter(|line| fits(&head, line, value)) => {
                format!("{head} {line}\n")
            }
            Value::Object(_) => format!("{head} {}", &block(value, indent + 2)[indent + 2..]),
            _ => format!("{head}\n{}", block(value, indent + 2)),
        }
}

fn fits(head: &str, line: &str, value: &Value) -> bool {
    let has_parts = matches!(value, Value::Array(_) | Value::Object(_)) && !value.is_empty();
    !has_parts || head.len() + line.chars().count() < WIDTH
}

fn block(value: &Value, indent: usize) -> String {
    match value {
        Value::Object(map) => entries(map).map(|(key, value)| entry(key, value, indent)).collect(),
        other => other.as_array().unwrap_or_default().iter().map(|value| item(value, indent)).collect(),
    }
}

fn entries(map: &Map) -> impl Iterator<Item = (&str, &Value)> {
    map.iter().map(|(key, value)| (&**key, value)).filter(|(key, _)| *key != COMMENT)
}

/// `None` for a value that reads better on lines of its own.
fn inline(value: &Value, depth: usize) -> Option<String> {
    let inner = |value| inline(value, depth + 1);
    Some(match value {
        Value::Array(_) | Value::Object(_) if value.is_empty() => value.to_string(),
        Value::Array(_) | Value::Object(_) if depth > 1 => return None,
        Value::Array(items) if items.iter().any(|item| item.as_object().is_some()) => return None,
        Value::Array(items) => format!("[{}]", items.iter().map(inner).collect::<Option<Vec<_>>>()?.join(", ")),
        Value::Object(map) => {
            let entries = entries(map).map(|(key, value)| Some(format!("{}: {}", scalar(key, true), inner(value)?)));
            format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(", "))
        }
        Value::String(text) if suits_a_block(text) => return None,
        Value::String(text) => scalar(text, true),
        other => crate::write(other).trim_end().to_owned(),
    })
}

fn suits_a_block(text: &str) -> bool {
    let has_lines = text.trim().contains('\n') || (text.contains('\n') && text.chars().count() > WIDTH / 2);
    has_lines && !text.trim().is_empty() && !text.contains(|c| c != '\n' && c != '\t' && needs_escape(c))
}

/// From where the line now stands.
fn text_at(text: &str, indent: usize) -> String {
    if !suits_a_block(text) {
        return scalar(text, false) + "\n";
    }
    let margin = if text.starts_with(char::is_whitespace) { "2" } else { "" };
    let ending = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    let line = |line: &str| if line.is_empty() { "\n".into() } else { format!("{:indent$}{line}\n", "") };
    format!("|{margin}{ending}\n{}", text.split_terminator('\n').map(line).collect::<String>())
}

fn scalar(text: &str, is_in_brackets: bool) -> String {
    let has_marks = text.contains(": ") || text.contains(" #") || text.ends_with([':', ' ']);
    let is_keyword = text.chars().all(char::is_alphabetic) && one_line(text) != text;
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !has_marks
        && !text.contains(|c| needs_escape(c) || (is_in_brackets && ",[]{}?".contains(c)))
        && !is_keyword;
    match text {
        _ if is_plain => text.to_owned(),
        _ if text.contains(['"', '\\']) && !text.contains(|c| c == '\'' || needs_escape(c)) => format!("'{text}'"),
        _ => Some(one_line(text)).filter(|it| it.starts_with('"')).unwrap_or_else(|| format!("\"{text}\"")),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use leat_core::{Limits, Source};

    use super::*;
    use crate::{Reader, parse};

    fn text(rng: &mut Rng) -> String {
        let pieces = [
            "a", "no", "é", " ", "\n", "\n", "\t", "\r", ":", "#", "-", "'", "\"", "\\", "{{", ",", "]", "1", "?", "<<",
        ];
        (0..rng.usize(..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
    }

    fn value(rng: &mut Rng, depth: usize) -> Value {
        match rng.u8(..if depth < 4 { 6 } else { 4 }) {
            0 => rng.u64(..9).into(),
            1..4 => text(rng).into(),
            4 => (0..rng.u8(..4)).map(|_| value(rng, depth + 1)).collect(),
            _ => map(rng, depth + 1).into(),
        }
    }

    fn map(rng: &mut Rng, depth: usize) -> Map {
        (0..rng.u8(1..4)).map(|_| (text(rng).into(), value(rng, depth))).collect()
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let mut rng = Rng::with_seed(3);
        for _ in 0..5000 {
            let file = map(&mut rng, 0);
            let source = Source::new("", write(&file));
            let read = parse(&source, &Limits::default(), &mut Vec::new());
            let read = read.and_then(|yaml| Reader::new(&source, Vec::new()).value(&yaml));
            assert_eq!(read, Some(file.into()), "{}", source.text);
        }
    }
}
