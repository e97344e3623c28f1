//! Environment variables, and the `.env` file.

use std::collections::BTreeMap;
use std::path::Path;

use leat_core::Limits;
use leat_net::{CERTIFICATE_VARIABLES, PROXY_VARIABLES};

use crate::{Problem, files};

/// The environment, over the `.env` file if there is one.
pub fn read(path: &Path) -> Result<BTreeMap<String, String>, Problem> {
    let mut variables = BTreeMap::new();
    if path.is_file() {
        let source = files::read(path, Limits::default().file_bytes)?;
        let text = source.text.replace("\r\n", "\n").replace('\r', "\n");
        // The line may hold a secret, so it is numbered but not shown.
        let refuse = |piece: &str, fault: &str| {
            let line = text.split(piece).next().unwrap_or_default().matches('\n').count() + 1;
            Problem::invalid(format!("line {line} of {} {fault}", source.name))
                .hint("write NAME=value, with the value in single quotes if it has spaces, quotes, `$` or `\\`")
        };
        if let Some(line) = text.lines().find(|line| has_bare_dollar(line)) {
            return Err(refuse(line, "has a `$` that may be part of the value, or a variable to be written `${NAME}`"));
        }
        for entry in dotenvy::from_read_iter(text.as_bytes()) {
            let (name, value) = entry.map_err(|error| match error {
                dotenvy::Error::LineParse(piece, _) => refuse(piece.trim(), "cannot be read"),
                other => Problem::invalid(format!("cannot read {}: {other}", source.name)),
            })?;
            if let Some(line) = text.lines().find(|line| loses_characters(line, &name)) {
                return Err(refuse(line, "has a quote or a Windows path in a value that is not in quotes"));
            }
            variables.insert(name, value);
        }
    }
    // A relative path in the file is from the file's folder, wherever leat is run.
    for name in CERTIFICATE_VARIABLES {
        if let Some(value) = variables.get_mut(name).filter(|value| !value.is_empty()) {
            *value = path.with_file_name("").join(&*value).display().to_string();
        }
    }
    let environment: BTreeMap<_, _> = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    // The environment wins, whichever case each side writes a proxy's variable in.
    for name in PROXY_VARIABLES {
        if environment.contains_key(name) || environment.contains_key(&name.to_lowercase()) {
            variables.retain(|written, _| !written.eq_ignore_ascii_case(name));
        }
    }
    variables.extend(environment);
    Ok(variables)
}

/// The library would take `{"a":1}` for `{a:1}`, and find a line break in `C:\new`. A value with a variable in it is
/// written for a shell, and other programs' values are their own affair.
fn loses_characters(line: &str, name: &str) -> bool {
    let Some((its_name, value)) = line.split_once('=') else { return false };
    let value = value.split_whitespace().next().unwrap_or_default();
    let unescaped = ["\\\\", "\\\"", "\\'"].iter().fold(value.to_owned(), |value, escape| value.replace(escape, ""));
    name.starts_with("LEAT_")
        && its_name.trim().trim_start_matches("export ") == name
        && !value.starts_with(['"', '\'', '#'])
        && !value.contains("${")
        && (unescaped.contains(['"', '\'']) || unescaped.get(1..3) == Some(":\\"))
}

/// The library would take `pa$word` for `pa` and an empty variable.
fn has_bare_dollar(line: &str) -> bool {
    let value =
        line.split_once('=').filter(|(name, _)| !name.contains('#')).map_or("", |(_, value)| value.trim_start());
    let value = value.split(" #").next().unwrap_or(value);
    !value.starts_with('\'') && value.replace("\\$", "").replace("${", "").contains('$')
}
