//! How values read as text. Flows come from Python engines, so numbers and JSON print as they do there.

use std::fmt::Write;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use sha2::{Digest, Sha256};

use crate::value::{Number, Value};

/// A value inside a prompt, a query or a body.
pub fn text(value: &Value) -> Arc<str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "".into(),
        other => json(other, JsonStyle::default()).into(),
    }
}

/// A value inside an answer, which people read: lists become bullets and objects are indented.
pub fn answer(value: &Value) -> Arc<str> {
    if let Some(files) = crate::file::File::all_in(value).filter(|files| !files.is_empty()) {
        let links = files
            .iter()
            .map(|file| format!("{}[{}](<{}>)", if file.is_image() { "!" } else { "" }, file.name, file.url));
        return links.collect::<Vec<_>>().join("\n").into();
    }
    match value {
        Value::Array(items) => {
            let bullet = |item: &Value| match item {
                Value::String(text) => format!("- {text}"),
                other => format!("- {}", json(other, JsonStyle::default())),
            };
            items.iter().map(bullet).collect::<Vec<_>>().join("\n").into()
        }
        Value::Object(_) => json(value, JsonStyle { indent: Some(2), ..JsonStyle::default() }).into(),
        other => text(other),
    }
}

pub fn number(number: &Number) -> String {
    match number.as_f64() {
        Some(real) if number.is_f64() => float(real),
        _ => number.to_string(),
    }
}

/// Python's `repr` of a float: `3.0`, `1e-05`, `1e+16`.
pub fn float(real: f64) -> String {
    // Rust's `{:?}` switches to exponents at the same sizes, but writes them bare.
    let shortest = format!("{real:?}");
    match shortest.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => shortest.to_lowercase(),
    }
}

/// In cents, or with two digits that count where cents would hide the amount.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 9.0) } else { 2.0 };
    format!("${amount:.*}", decimals as usize)
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// The digest, in lower-case hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// Text as one component of a URL.
pub fn url_encoded(text: &str) -> impl Iterator<Item = &str> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED)
}

/// The start of a text, for messages. A `…` marks the cut, where masking looks for the start of a secret.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let text = text.trim();
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `a`, `b` or `c`, for messages. A long list is cut short.
pub fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    const SHOWN: usize = 24;
    let mut names = names.into_iter();
    let mut quoted: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    quoted.extend(names.next().map(|_| "others".to_owned()));
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[derive(Clone, Copy, Default)]
pub struct JsonStyle {
    pub indent: Option<usize>,
    /// Jinja's `tojson`: keys are sorted, and `<>&'` are escaped.
    pub jinja: bool,
    pub ascii: bool,
}

/// Python's `json.dumps`.
pub fn json(value: &Value, style: JsonStyle) -> String {
    let mut out = String::new();
    write_json(&mut out, value, style, 0);
    out
}

fn write_json(out: &mut String, value: &Value, style: JsonStyle, depth: usize) {
    let (brackets, mut entries): (_, Vec<(Option<&str>, &Value)>) = match value {
        Value::Null => return out.push_str("null"),
        Value::Bool(flag) => return out.push_str(if *flag { "true" } else { "false" }),
        Value::Number(it) => return out.push_str(&number(it)),
        Value::LongInteger(digits) => return out.push_str(digits),
        Value::String(text) => return write_string(out, text, style),
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(map) => (['{', '}'], map.iter().map(|(key, item)| (Some(&**key), item)).collect()),
    };
    if style.jinja {
        entries.sort_by_key(|(key, _)| *key);
    }
    let new_line = |out: &mut String, depth: usize| {
        if let Some(indent) = style.indent {
            out.push('\n');
            out.extend(std::iter::repeat_n(' ', indent * depth));
        }
    };
    out.push(brackets[0]);
    for (index, (key, item)) in entries.iter().enumerate() {
        if index > 0 {
            out.push_str(if style.indent.is_some() { "," } else { ", " });
        }
        new_line(out, depth + 1);
        if let Some(key) = key {
            write_string(out, key, style);
            out.push_str(": ");
        }
        write_json(out, item, style, depth + 1);
    }
    if !entries.is_empty() {
        new_line(out, depth);
    }
    out.push(brackets[1]);
}

fn write_string(out: &mut String, text: &str, style: JsonStyle) {
    let quoted = serde_json::to_string(text).expect("a string is JSON");
    if !style.jinja && !style.ascii {
        return out.push_str(&quoted);
    }
    for c in quoted.chars() {
        if (style.ascii && !c.is_ascii()) || (style.jinja && "<>&'".contains(c)) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        } else {
            out.push(c);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_python() {
        let cases = [(3.0, "3.0"), (1e-5, "1e-05"), (0.0001, "0.0001"), (1e16, "1e+16"), (-1.5e300, "-1.5e+300")];
        for (real, expected) in cases {
            assert_eq!(float(real), expected);
        }
    }

    #[test]
    fn answers_and_prompts_lay_out_containers_differently() {
        let rows = Value::from_json(r#"["a", {"é": [1, null]}]"#).unwrap();
        assert_eq!(&*text(&rows), r#"["a", {"é": [1, null]}]"#);
        assert_eq!(&*answer(&rows), "- a\n- {\"é\": [1, null]}");
        assert_eq!(&*answer(&Value::from_json(r#"{"a": {}}"#).unwrap()), "{\n  \"a\": {}\n}");
    }
}
