//! Values printed as Python prints them.

use std::fmt::Write as _;

use leat_core::print;
use minijinja::value::ValueKind;
use minijinja::{Error, State};

use crate::{JinjaValue, MAX_DEPTH, pay_for_bytes};

/// Python's `str`.
pub fn python_str(state: &State, value: &JinjaValue) -> Result<String, Error> {
    value.as_str().map_or_else(|| python_repr(state, value), |text| Ok(text.to_owned()))
}

/// Python's `repr`.
pub fn python_repr(state: &State, value: &JinjaValue) -> Result<String, Error> {
    let mut out = String::new();
    write_repr(state, &mut out, value, 0).map(|()| out)
}

fn write_repr(state: &State, out: &mut String, value: &JinjaValue, depth: usize) -> Result<(), Error> {
    pay_for_bytes(state, 64 + value.as_str().map_or(0, str::len))?;
    let (open, close) = match value.kind() {
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map if depth > MAX_DEPTH => {
            out.push_str("...");
            return Ok(());
        }
        ValueKind::Seq if value.is_tuple() => ("(", if value.len() == Some(1) { ",)" } else { ")" }),
        ValueKind::Seq | ValueKind::Iterable => ("[", "]"),
        ValueKind::Map => ("{", "}"),
        _ => {
            write_scalar(out, value);
            return Ok(());
        }
    };
    out.push_str(open);
    for (index, item) in value.try_iter().into_iter().flatten().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        write_repr(state, out, &item, depth + 1)?;
        if value.kind() == ValueKind::Map {
            out.push_str(": ");
            write_repr(state, out, &value.get_item(&item).unwrap_or_default(), depth + 1)?;
        }
    }
    out.push_str(close);
    Ok(())
}

fn write_scalar(out: &mut String, value: &JinjaValue) {
    match value.kind() {
        ValueKind::String => write_quoted(out, value.as_str().unwrap_or_default()),
        ValueKind::Number if !value.is_integer() => {
            out.push_str(&print::float(f64::try_from(value.clone()).unwrap_or(f64::NAN)));
        }
        _ => out.push_str(&value.to_string()),
    }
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
