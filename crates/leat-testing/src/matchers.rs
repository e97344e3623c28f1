//! Compares a value with a matcher, and says how they differ.

use leat_core::{Map, Value, print};
use leat_lang::tests_file::Matcher;

/// A message that says what was not met, and a hint.
pub type Unmet = (String, String);

pub fn compare(what: &str, matcher: &Matcher, actual: &Value) -> Result<(), Unmet> {
    let it_is = || format!("it is:\n{}", print::excerpt(&shown(actual), 2000));
    match matcher {
        Matcher::All(all) => all.iter().try_for_each(|matcher| compare(what, matcher, actual)),
        Matcher::Equals(expected) if equal(expected, actual) => Ok(()),
        Matcher::Equals(expected) => {
            Err((format!("{what} differs from what was expected"), difference(expected, actual)))
        }
        Matcher::Contains(part) if contains(actual, part) => Ok(()),
        Matcher::Contains(part) => Err((format!("{what} does not contain {part}"), it_is())),
        Matcher::Lacks(part) if contains(actual, part) => Err((format!("{what} contains {part}"), it_is())),
        Matcher::Lacks(_) => Ok(()),
        Matcher::Matches(pattern) if pattern.is_match(&print::text(actual)) => Ok(()),
        Matcher::Matches(pattern) => Err((format!("{what} does not match /{pattern}/"), it_is())),
    }
}

/// As JSON compares, except that 1 is 1.0.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => a.len() == b.len() && has_entries(b, a),
        _ => a == b,
    }
}

fn has_entries(map: &Map, wanted: &Map) -> bool {
    wanted.iter().all(|(key, value)| map.get(key).is_some_and(|it| equal(it, value)))
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Array(items), _) => items.iter().any(|item| equal(item, part)),
        (Value::Object(map), Value::Object(wanted)) => has_entries(map, wanted),
        _ => print::text(whole).contains(&*print::text(part)),
    }
}

fn shown(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| print::json(value, print::JsonStyle { indent: Some(2), ..Default::default() }), str::to_owned)
}

fn difference(expected: &Value, actual: &Value) -> String {
    let old = shown(expected);
    let new = shown(actual);
    // Quotes show what a line diff would hide: a type, or space at the ends.
    if old.split_whitespace().eq(new.split_whitespace()) || !(old.contains('\n') || new.contains('\n')) {
        return format!("expected {expected}\n     got {actual}");
    }
    let old = old + "\n";
    let new = new + "\n";
    format!("- expected, + got\n{}", similar::TextDiff::from_lines(&old, &new).unified_diff().to_string().trim_end())
}
