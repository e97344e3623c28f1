//! For an eval's scores. A table's cells are all text, so a text is read as the kind of value that it is compared with.

use leat_core::Value;
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, State};

use crate::values::to_jinja;
use crate::{JinjaValue, filters, invalid, ordering};

pub fn add(env: &mut Environment<'static>) {
    ordering::add_chain(env, compare);
    for (name, filter) in
        [("int", JinjaValue::from_function(filters::int)), ("float", JinjaValue::from_function(filters::float))]
    {
        env.add_filter(name, move |state: &mut State, args: Rest<JinjaValue>| {
            let first = args.first().map(|value| read_as(value, ValueKind::Number)).transpose()?;
            filter.call(state, &first.into_iter().chain(args.iter().skip(1).cloned()).collect::<Vec<_>>())
        });
    }
}

fn compare(state: &State, left: &JinjaValue, operator: &str, right: &JinjaValue) -> Result<bool, Error> {
    if !matches!(operator, "in" | "notin") {
        return ordering::compare(state, &read_as(left, right.kind())?, operator, &read_as(right, left.kind())?);
    }
    let first_item = (right.kind() == ValueKind::Seq).then(|| right.get_item_by_index(0).ok()).flatten();
    ordering::compare(state, &read_as(left, first_item.map_or(ValueKind::String, |item| item.kind()))?, operator, right)
}

/// Anything but a text that spells such a value stays as it is.
fn read_as(value: &JinjaValue, kind: ValueKind) -> Result<JinjaValue, Error> {
    let read = match (value.as_str(), kind) {
        (Some(text), ValueKind::Number) => number_in(text).map_err(invalid)?,
        (Some(text), ValueKind::Bool) => leat_core::Type::Boolean.accept(&text.into()).ok(),
        (Some(text), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) => {
            Value::from_json(text).ok().filter(|json| matches!(json, Value::Array(_) | Value::Object(_)))
        }
        _ => None,
    };
    Ok(read.map_or_else(|| value.clone(), |read| to_jinja(&read)))
}

/// A comma may be decimal. A text that looks like a number, and could be read in two ways, is an error.
pub fn number_in(text: &str) -> Result<Option<Value>, String> {
    let text = text.trim();
    let digits = text.trim_start_matches('-');
    let is_mark = |c: char| ",.' \u{a0}\u{202f}".contains(c);
    let looks_like_one =
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.chars().all(|c| c.is_ascii_digit() || is_mark(c));
    let groups: Vec<_> = digits.split(is_mark).collect();
    match (Value::parse_exact_number(text), &groups[..]) {
        (Some(number), _) => Ok(Some(number)),
        (None, [whole, rest, ..]) if looks_like_one && rest.len() == 3 && *whole != "0" => Err(format!(
            "\"{text}\" may have a mark for thousands; write the number without one, and with a decimal point"
        )),
        (None, _) => Ok(Value::parse_exact_number(&text.replace(',', ".")).filter(|_| looks_like_one)),
    }
}
