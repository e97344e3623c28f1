//! The format tokens of Day.js, in English.

use jiff::ZonedDateTime;

/// Each with its `strftime` form, and before any token that it begins with.
const TOKENS: &[(&str, &str)] = &[
    ("YYYY", "%Y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("DD", "%d"),
    ("D", "%-d"),
    ("dddd", "%A"),
    ("ddd", "%a"),
    ("HH", "%H"),
    ("H", "%-H"),
    ("hh", "%I"),
    ("h", "%-I"),
    ("mm", "%M"),
    ("m", "%-M"),
    ("ss", "%S"),
    ("s", "%-S"),
    ("SSS", "%3f"),
    ("A", "%p"),
    ("a", "%P"),
];

pub fn date(date: &ZonedDateTime, pattern: &str) -> String {
    let mut text = String::new();
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let (length, piece) =
            bracketed(rest).or_else(|| token(date, rest)).unwrap_or_else(|| (first.len_utf8(), first.to_string()));
        text.push_str(&piece);
        rest = &rest[length..];
    }
    text
}

fn bracketed(pattern: &str) -> Option<(usize, String)> {
    let (inside, _) = pattern.strip_prefix('[')?.split_once(']')?;
    (!inside.is_empty()).then(|| (inside.len() + 2, inside.to_owned()))
}

/// The length of the token that `pattern` begins with, and its text.
fn token(date: &ZonedDateTime, pattern: &str) -> Option<(usize, String)> {
    if let Some((token, form)) = TOKENS.iter().find(|(token, _)| pattern.starts_with(token)) {
        return Some((token.len(), date.strftime(form).to_string()));
    }
    Some(match pattern.as_bytes() {
        [b'Y', b'Y', ..] => (2, format!("{:02}", date.year() % 100)),
        [b'd', b'd', ..] => (2, date.strftime("%a").to_string().chars().take(2).collect()),
        [b'd', ..] => (1, date.weekday().to_sunday_zero_offset().to_string()),
        [b'Z', b'Z', ..] => (2, offset(date, "")),
        [b'Z', ..] => (1, offset(date, ":")),
        _ => return None,
    })
}

fn offset(date: &ZonedDateTime, separator: &str) -> String {
    let sign = if date.offset().is_negative() { '-' } else { '+' };
    let minutes = date.offset().seconds().abs() / 60;
    format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
}
