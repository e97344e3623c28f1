//! Python's `%` and `str.format`. The fields are found here, and MiniJinja lays out each one.

use minijinja::formatting::{FormatStyle, format};
use minijinja::value::ValueKind;
use minijinja::{Error, State};

use crate::repr::{python_repr, python_str};
use crate::{JinjaValue, arguments, invalid, methods, pay_for_bytes};

pub fn percent(state: &State, template: &str, args: &[JinjaValue]) -> Result<String, Error> {
    let mapping = args.first().filter(|first| args.len() == 1 && first.kind() == ValueKind::Map);
    let mut out = String::new();
    let mut rest = template;
    let mut unused = args.iter();
    while let Some((before, field)) = rest.split_once('%') {
        out.push_str(before);
        let keyed = field.strip_prefix('(').and_then(|field| field.split_once(')'));
        let field = keyed.map_or(field, |(_, field)| field);
        let mut tail = field.trim_start_matches(|c: char| c.is_ascii_digit() || "#-+ .".contains(c)).chars();
        let spec = &field[..field.len() - tail.as_str().len()];
        let conversion = tail.next().ok_or_else(|| invalid("the format ends inside a field"))?;
        rest = tail.as_str();
        if conversion == '%' {
            out.push('%');
            continue;
        }
        let value = match keyed {
            Some((key, _)) => item(mapping, key)?,
            None => unused.next().ok_or_else(|| invalid("the format has more fields than values"))?.clone(),
        };
        let (conversion, value) = match conversion {
            's' => ('s', python_str(state, &value)?.into()),
            'r' => ('s', python_repr(state, &value)?.into()),
            'd' | 'i' if is_float(&value) => ('d', (f64::try_from(value)? as i128).into()),
            _ => (conversion, value),
        };
        out.push_str(&lay_out(state, FormatStyle::Printf, &format!("%{spec}{conversion}"), value)?);
    }
    if unused.next().is_some() && mapping.is_none() {
        return Err(invalid("the format has fewer fields than values"));
    }
    Ok(out + rest)
}

pub fn braces(state: &State, template: &str, args: &[JinjaValue]) -> Result<String, Error> {
    let (positional, keywords) = arguments::split(args);
    let mut out = String::new();
    let mut rest = template;
    let mut automatic = 0..;
    while let Some(at) = rest.find(['{', '}']) {
        out.push_str(&rest[..at]);
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            out.push_str(brace);
            rest = after;
            continue;
        }
        let field = after.split_once('}').filter(|(field, _)| brace == "{" && !field.contains('{'));
        let (field, after) = field.ok_or_else(|| invalid("the format has a lone or nested brace"))?;
        rest = after;
        let (field, spec) = field.split_once(':').unwrap_or((field, ""));
        let (path, conversion) = field.split_once('!').unwrap_or((field, ""));
        let mut path = path.split(['.', '[']).map(|part| part.trim_end_matches(']'));
        let name = path.next().unwrap_or_default();
        let value = match if name.is_empty() { automatic.next() } else { name.parse::<usize>().ok() } {
            Some(index) => positional.get(index).ok_or_else(|| invalid("the format has more fields than values"))?,
            None => &item(keywords, name)?,
        };
        let value = path.try_fold(value.clone(), |value, key| match key.parse() {
            Ok(index) => value.get_item_by_index(index),
            Err(_) => item(Some(&value), key),
        })?;
        let value = match conversion {
            "r" => python_repr(state, &value)?.into(),
            _ if conversion == "s" || spec.is_empty() => python_str(state, &value)?.into(),
            _ => value,
        };
        out.push_str(&match spec.strip_suffix('%') {
            Some(spec) => percentage(state, spec, value)?,
            None => lay_out(state, FormatStyle::StrFormat, &format!("{{:{spec}}}"), value)?,
        });
    }
    Ok(out + rest)
}

/// The `%` type, which MiniJinja lacks: a hundred times the value as `f`, then `%`, then the padding.
fn percentage(state: &State, spec: &str, value: JinjaValue) -> Result<String, Error> {
    let (layout, precision) = spec.split_at(spec.rfind('.').unwrap_or(spec.len()));
    let (layout, grouping) = layout.split_at(layout.trim_end_matches([',', '_']).len());
    let (flags, width) = layout.split_at(layout.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (align, sign) = flags.split_at(flags.rfind(['<', '>', '^']).map_or(0, |at| at + 1));
    let hundredfold = (f64::try_from(value)? * 100.0).into();
    let number =
        lay_out(state, FormatStyle::StrFormat, &format!("{{:{sign}{grouping}{precision}f}}"), hundredfold)? + "%";
    if align.is_empty() && width.starts_with('0') {
        let width = width.parse().unwrap_or(i64::MAX);
        return Ok(methods::pad(state, &number, "zfill", width, "0")?.to_string());
    }
    let align = if align.is_empty() { ">" } else { align };
    lay_out(state, FormatStyle::StrFormat, &format!("{{:{align}{width}}}"), number.into())
}

fn lay_out(state: &State, style: FormatStyle, field: &str, value: JinjaValue) -> Result<String, Error> {
    let sizes = field.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    pay_for_bytes(state, sizes.fold(value.as_str().map_or(0, str::len), usize::saturating_add))?;
    let Some(text) = value.as_str().filter(|text| !text.is_ascii()) else { return format(style, field, &[value]) };
    // MiniJinja measures a width in bytes, so it is given one byte for each character.
    let laid_out = format(style, field, &["\0".repeat(text.chars().count()).into()])?;
    let mut chars = text.chars();
    Ok(laid_out.chars().map(|c| if c == '\0' { chars.next().unwrap_or(c) } else { c }).collect())
}

fn item(mapping: Option<&JinjaValue>, key: &str) -> Result<JinjaValue, Error> {
    let value = mapping.and_then(|mapping| mapping.get_attr(key).ok()).filter(|value| !value.is_undefined());
    value.ok_or_else(|| invalid(format!("the format has no value for `{key}`")))
}

fn is_float(value: &JinjaValue) -> bool {
    value.is_number() && !value.is_integer()
}
