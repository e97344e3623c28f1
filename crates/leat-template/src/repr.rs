//! Values printed as Python prints them.

use std::fmt::Write as _;

use leat_core::print;
use minijinja::value::ValueKind;

use crate::{JinjaValue, MAX_DEPTH};

/// Python's `str`.
pub fn python_str(value: &JinjaValue) -> String {
    let mut out = String::new();
    match value.as_str() {
        Some(text) => out.push_str(text),
        None => write_repr(&mut out, value, 0),
    }
    out
}

/// Python's `repr`.
pub fn python_repr(value: &JinjaValue) -> String {
    let mut out = String::new();
    write_repr(&mut out, value, 0);
    out
}

fn write_repr(out: &mut String, value: &JinjaValue, depth: usize) {
    let (open, close) = match value.kind() {
        ValueKind::String => return write_quoted(out, value.as_str().unwrap_or_default()),
        ValueKind::Number if !value.is_integer() => {
            return out.push_str(&print::float(f64::try_from(value.clone()).unwrap_or(f64::NAN)));
        }
        _ if depth > MAX_DEPTH => return out.push_str("..."),
        ValueKind::Seq if value.is_tuple() => ("(", if value.len() == Some(1) { ",)" } else { ")" }),
        ValueKind::Seq | ValueKind::Iterable => ("[", "]"),
        ValueKind::Map => ("{", "}"),
        _ => return out.push_str(&value.to_string()),
    };
    out.push_str(open);
    for (index, item) in value.try_iter().into_iter().flatten().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        write_repr(out, &item, depth + 1);
        if value.kind() == ValueKind::Map {
            out.push_str(": ");
            write_repr(out, &value.get_item(&item).unwrap_or_default(), depth + 1);
        }
    }
    out.push_str(close);
}

fn write_quoted(out: &mut String, text: &str) {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            _ if c.is_control() || c == '\u{a0}' => drop(write!(out, "\\x{:02x}", c as u32)),
            _ => out.push(c),
        }
    }
    out.push(quote);
}
