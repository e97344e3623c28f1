//! The `.env` file.
//!
//! The libraries for it each change some value without a word: they cut it at a `#` or a space, drop its quotes or a
//! backslash, or take `pa$word` for `pa`. Here a value is what was typed, or the line is refused.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub type Variables = BTreeMap<String, String>;

/// A blank line, a comment, or a name with its value, which is in quotes or is one word.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"(?:'(?<single>[^']*)'|"(?<double>(?s:[^"\\]|\\.)*)"|(?<bare>[^\s'\#"]\S*))"#;
    let entry = format!(r"(?:export[ \t]+)?(?<name>[A-Za-z_][A-Za-z0-9_.]*)[ \t]*=(?:[ \t]+#.*|[ \t]*{value}?)");
    Regex::new(&format!(r"\A[ \t]*(?:#.*|{entry}(?:[ \t]+#.*)?)?[ \t]*(?:\n|\z)")).expect("the pattern is valid")
});

/// The file's variables, or the number of the line that cannot be read. `${NAME}` is looked for in the `environment`,
/// and then in the lines before.
pub fn parse(text: &str, environment: &Variables) -> Result<Variables, usize> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Variables::new();
    let mut at = 0;
    while at < text.len() {
        let number = || text[..at].matches('\n').count() + 1;
        let line = LINE.captures(&text[at..]).ok_or_else(number)?;
        if let Some(name) = line.name("name") {
            let value =
                value(&line, |name| environment.get(name).or(variables.get(name)).cloned()).ok_or_else(number)?;
            variables.insert(name.as_str().to_owned(), value);
        }
        at += line[0].len();
    }
    Ok(variables)
}

/// `None` if it has a `$` that may be part of the value or may begin a variable, or a variable that is not set.
fn value(line: &Captures<'_>, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    if let Some(literal) = line.name("single") {
        return Some(literal.as_str().to_owned());
    }
    let has_escapes = line.name("double").is_some();
    let mut rest = line.name("double").or(line.name("bare")).map_or("", |found| found.as_str());
    let mut value = String::new();
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match (next, rest.chars().next()) {
            ('$', _) => {
                let (name, after) = rest.strip_prefix('{')?.split_once('}')?;
                if !name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it)) {
                    return None;
                }
                value.push_str(&variable(name)?);
                rest = after;
            }
            ('\\', Some(escaped)) if escaped == '$' || (has_escapes && "\\\"'n".contains(escaped)) => {
                value.push(if escaped == 'n' { '\n' } else { escaped });
                rest = &rest[1..];
            }
            _ => value.push(next),
        }
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, usize> {
        parse(text, &Variables::from([("HOST".into(), "h".into())])).map(|mut all| all.remove("A").unwrap())
    }

    #[test]
    fn a_value_is_what_was_typed() {
        for (text, value) in [
            ("A=ab#cd", "ab#cd"),
            ("A='#fff'", "#fff"),
            ("A= # none", ""),
            ("export A = 1 # one\r\n", "1"),
            (r#"A={"a":1}"#, r#"{"a":1}"#),
            (r"A=C:\new", r"C:\new"),
            ("A=o'ne\nB=tw'o", "o'ne"),
            (r"A='a\\b $c ${HOST}' # it's all text", r"a\\b $c ${HOST}"),
            ("A='two\nlines é'", "two\nlines é"),
            (r#"A="say \"é\"\n\$5 at ${HOST}""#, "say \"é\"\n$5 at h"),
            ("# first\n\nB=x\nHOST=unused\nA=${B}/${HOST}", "x/h"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(value), "{text}");
        }
    }

    #[test]
    fn a_line_that_could_mean_two_things_is_refused() {
        for line in [
            "A=two words",
            "A=#unset",
            "A=pa$word",
            "A=\"pa$word\"",
            "A='open",
            "A='a'b",
            "A=${B:-c}",
            "A=${UNSET}",
            "A",
            "1A=b",
        ] {
            assert_eq!(read(&format!("B=1\n{line}\n")), Err(2), "{line}");
        }
    }
}
