//! Reads JSON without rounding its whole numbers.
//!
//! serde_json reads a whole number beyond 64 bits as a float. So such a number is first rewritten as a marked string,
//! which a [`crate::Value`] reads as a number again.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

/// Begins a string that stands for a whole number. Unicode keeps this code for a program's own use.
pub const MARK: char = '\u{fdd2}';

/// A whole number with fewer digits fits in 64 bits, and one with fewer than the second in JavaScript's numbers.
const LONG_DIGITS: usize = 19;
const JAVASCRIPT_DIGITS: usize = 16;

pub fn read<T: DeserializeOwned>(json: &[u8]) -> Result<T, serde_json::Error> {
    match mark(json) {
        Cow::Borrowed(json) => serde_json::from_slice(json),
        // The fault of the text as it was written has the right column.
        Cow::Owned(marked) => serde_json::from_slice(&marked).or_else(|_| serde_json::from_slice(json)),
    }
}

pub fn mark(json: &[u8]) -> Cow<'_, [u8]> {
    mark_where(json, LONG_DIGITS, |digits| digits.parse::<i64>().is_err() && digits.parse::<u64>().is_err())
}

/// Marks the whole numbers that JavaScript would round.
pub fn mark_for_javascript(json: &[u8]) -> Cow<'_, [u8]> {
    mark_where(json, JAVASCRIPT_DIGITS, |digits| digits.parse::<i64>().map_or(true, |it| it.unsigned_abs() >= 1 << 53))
}

/// Writes the marked strings of a JSON text as numbers again.
pub fn unmark(json: String) -> String {
    let opening = format!("\"{MARK}");
    let Some((first, rest)) = json.split_once(&opening) else { return json };
    rest.split(&opening).fold(first.to_owned(), |plain, piece| match piece.split_once('"') {
        Some((digits, after)) if is_whole(digits) && !plain.ends_with('\\') => plain + digits + after,
        _ => plain + &opening + piece,
    })
}

/// Whether it is a whole number as JSON writes one.
pub fn is_whole(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    matches!(digits.as_bytes(), [b'0'] | [b'1'..=b'9', ..]) && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn mark_where(json: &[u8], fewest_digits: usize, is_long: impl Fn(&str) -> bool) -> Cow<'_, [u8]> {
    let mut marked = Vec::new();
    let mut copied = 0;
    let mut at = 0;
    if !has_digits_in_a_row(json, fewest_digits) {
        return Cow::Borrowed(json);
    }
    while let Some(byte) = json.get(at) {
        let length = match byte {
            b'"' => string_length(&json[at..]),
            b'-' | b'0'..=b'9' => json[at..].iter().take_while(|it| b"0123456789+-.eE".contains(it)).count(),
            _ => 1,
        };
        let token = (*byte != b'"' && length >= fewest_digits).then(|| str::from_utf8(&json[at..at + length]).ok());
        if let Some(digits) = token.flatten().filter(|token| is_whole(token) && is_long(token)) {
            marked.extend(&json[copied..at]);
            marked.extend(format!("\"{MARK}{digits}\"").bytes());
            copied = at + length;
        }
        at += length;
    }
    if marked.is_empty() { Cow::Borrowed(json) } else { Cow::Owned([&marked, &json[copied..]].concat()) }
}

/// Such a run covers one of every `count` bytes, so only those need a look.
fn has_digits_in_a_row(text: &[u8], count: usize) -> bool {
    (0..text.len()).step_by(count).filter(|at| text[*at].is_ascii_digit()).any(|at| {
        let before = text[..at].iter().rev().take(count).take_while(|it| it.is_ascii_digit()).count();
        before + text[at..].iter().take(count).take_while(|it| it.is_ascii_digit()).count() >= count
    })
}

/// With both its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = json.get(at) {
        at += if *byte == b'\\' { 2 } else { 1 };
        if *byte == b'"' {
            break;
        }
    }
    at
}

#[cfg(test)]
mod tests {
    use crate::Value;

    #[test]
    fn whole_numbers_of_any_length_keep_their_digits() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in 1..80 {
            let digits: String =
                std::iter::once(rng.char('1'..='9')).chain((1..length).map(|_| rng.digit(10))).collect();
            let json = format!(r#"{{"a\\":[{digits},-{digits}],"\"{digits}":"{digits}","b":0.5}}"#);
            let value = Value::from_json(&json).unwrap();
            assert_eq!(value.to_string(), json);
            assert_eq!(value.to_record::<Value>().unwrap(), value);
            assert_eq!(Value::of(&value), value);
            assert_eq!(super::unmark(value.to_marked_json().to_string()), json);
        }
    }
}
