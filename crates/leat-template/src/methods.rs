//! The Python methods that `minijinja_contrib` lacks, or has with fewer arguments.

use minijinja::value::{Tuple, ValueKind};
use minijinja::{Error, State};
use minijinja_contrib::pycompat;

use crate::arguments::{Argument, bind};
use crate::{JinjaValue, editable, edits, format, invalid, pay_for_bytes, pay_for_items};

pub fn call(state: &mut State, value: &JinjaValue, method: &str, args: &[JinjaValue]) -> Result<JinjaValue, Error> {
    pay_for_bytes(state, value.as_str().map_or(0, str::len))?;
    let own = match (value.as_str(), value.kind(), method) {
        (Some(text), ..) => string_method(state, text, method, args)?,
        (_, ValueKind::Map, "copy") => Some(editable::dict(editable::entries(state, value)?)),
        (_, ValueKind::Seq | ValueKind::Iterable, "copy") => {
            pay_for_items(state, value.len().unwrap_or_default())?;
            Some(editable::list(value.try_iter()?.collect()))
        }
        (_, ValueKind::Seq | ValueKind::Iterable, "index") => Some(index(state, value, args)?.into()),
        _ => edits::call(state, value, method, args)?,
    };
    own.map_or_else(|| pycompat::unknown_method_callback(state, value, method, args), Ok)
}

pub fn index(state: &State, list: &JinjaValue, args: &[JinjaValue]) -> Result<usize, Error> {
    let [wanted, start, stop] = bind(args, ["value", "start", "stop"])?;
    let wanted = wanted.required()?;
    let length = list.len().unwrap_or_default();
    let start = start.bound_or(0, length)?;
    let stop = stop.bound_or(length, length)?;
    pay_for_items(state, length)?;
    let found = list.try_iter()?.take(stop).skip(start).position(|item| item == *wanted);
    found.map(|at| start + at).ok_or_else(|| invalid("the value is not in the list"))
}

fn string_method(state: &State, text: &str, method: &str, args: &[JinjaValue]) -> Result<Option<JinjaValue>, Error> {
    Ok(Some(match method {
        "format" => format::braces(state, text, args)?.into(),
        "split" | "rsplit" => {
            let [separator, limit] = bind(args, ["sep", "maxsplit"])?;
            let separator = separator.value().map(|_| not_empty(&separator)).transpose()?;
            let parts = split(text, separator, limit.limit()?, method == "rsplit");
            pay_for_bytes(state, parts.len() * size_of::<JinjaValue>())?;
            editable::list(parts.into_iter().map(JinjaValue::from).collect())
        }
        "partition" | "rpartition" => {
            let [separator] = bind(args, ["sep"])?;
            let separator = not_empty(&separator)?;
            let (halves, otherwise) = match method {
                "partition" => (text.split_once(separator), [text, "", ""]),
                _ => (text.rsplit_once(separator), ["", "", text]),
            };
            let parts = halves.map_or(otherwise, |(before, after)| [before, separator, after]);
            Tuple::from(parts.map(JinjaValue::from).to_vec()).into()
        }
        "zfill" => pad(state, text, method, bind(args, ["width"])?[0].integer()?, "0")?,
        "ljust" | "rjust" | "center" => {
            let [width, fill] = bind(args, ["width", "fillchar"])?;
            pad(state, text, method, width.integer()?, fill.value().map_or(Ok(" "), |_| fill.text())?)?
        }
        "removeprefix" => text.strip_prefix(bind(args, ["prefix"])?[0].text()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(bind(args, ["suffix"])?[0].text()?).unwrap_or(text).into(),
        "index" | "rindex" => {
            let [wanted, start, end] = bind(args, ["sub", "start", "end"])?;
            let length = text.chars().count();
            let start = start.bound_or(0, length)?;
            let part: String = text.chars().take(end.bound_or(length, length)?).skip(start).collect();
            let found = if method == "index" { part.find(wanted.text()?) } else { part.rfind(wanted.text()?) };
            (start + part[..found.ok_or_else(|| invalid("the substring is not found"))?].chars().count()).into()
        }
        // Going through upper case folds `ß` to `ss` and `ς` to `σ`.
        "casefold" => text.to_uppercase().chars().flat_map(char::to_lowercase).collect::<String>().into(),
        "swapcase" => {
            let swap =
                |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
            text.chars().map(swap).collect::<String>().into()
        }
        _ => return Ok(None),
    }))
}

fn not_empty(separator: &Argument) -> Result<&str, Error> {
    Some(separator.text()?).filter(|text| !text.is_empty()).ok_or_else(|| invalid("the separator is empty"))
}

fn split<'a>(text: &'a str, separator: Option<&str>, limit: usize, from_right: bool) -> Vec<&'a str> {
    let mut parts: Vec<_> = match separator {
        Some(separator) if from_right => text.rsplitn(limit.saturating_add(1), separator).collect(),
        Some(separator) => text.splitn(limit.saturating_add(1), separator).collect(),
        None => words(text, limit, from_right),
    };
    if from_right {
        parts.reverse();
    }
    parts
}

/// Up to `limit` words from one end, and then the rest.
fn words(mut rest: &str, limit: usize, from_right: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if from_right { rest.trim_end() } else { rest.trim_start() };
        let cut = match from_right {
            true => rest.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest)),
            false => rest.split_once(char::is_whitespace),
        };
        let Some((word, after)) = cut.filter(|_| words.len() < limit) else { break };
        words.push(word);
        rest = after;
    }
    words.extend(Some(rest).filter(|rest| !rest.is_empty()));
    words
}

pub fn pad(state: &State, text: &str, method: &str, width: i64, fill: &str) -> Result<JinjaValue, Error> {
    if fill.chars().count() != 1 {
        return Err(invalid("the fill must be one character"));
    }
    let width = width.max(0) as usize;
    let missing = width.saturating_sub(text.chars().count());
    pay_for_bytes(state, missing.saturating_mul(fill.len()))?;
    let left = match method {
        "ljust" => 0,
        // Python puts an odd fill on the left only when the width is odd.
        "center" => missing / 2 + (missing & width & 1),
        _ => missing,
    };
    let (sign, text) = text.split_at(usize::from(method == "zfill" && text.starts_with(['+', '-'])));
    Ok([sign, &fill.repeat(left), text, &fill.repeat(missing - left)].concat().into())
}
