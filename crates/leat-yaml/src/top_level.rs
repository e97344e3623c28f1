//! A quick look at a file's top-level keys, to tell what kind of file it is.

use std::collections::HashSet;

use granit_parser::{Event, Parser, ScanError};
use leat_core::Source;

/// A key, and its value if that is a scalar.
type Pair = (String, Option<String>);

/// The keys of the first document's top-level map, each with its value if that is a scalar other than `~` or
/// nothing. Aliases are not followed, and no tree is built.
///
/// If the document does not parse, this gives the keys before the error, then those of each top-level line that can be
/// read alone. So a flow with a syntax error is still known by its `kind`.
pub fn top_level(source: &Source) -> Vec<(String, Option<String>)> {
    let text = source.text.trim_start_matches('\u{feff}');
    let mut pairs = Vec::new();
    match read_pairs(text, &mut pairs) {
        Ok(()) => pairs,
        Err(_) => recover(text, pairs),
    }
}

/// Adds the top-level pairs to `pairs`, until the first document ends or has an error.
fn read_pairs(text: &str, pairs: &mut Vec<Pair>) -> Result<(), ScanError> {
    /// What the next node of the top-level map is.
    enum Next {
        Key,
        Value,
        /// The value of a key that is not a scalar.
        IgnoredValue,
    }

    let mut next = Next::Key;
    let mut depth = 0;
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_str_with_options(text, options) {
        let node_depth = depth;
        let scalar = match event?.0 {
            Event::DocumentEnd { .. } => break,
            Event::SequenceStart { .. } if depth == 0 => break,
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                depth += 1;
                None
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                depth -= 1;
                continue;
            }
            Event::Scalar { value, .. } => Some(value),
            Event::Alias { .. } => None,
            _ => continue,
        };
        if node_depth != 1 {
            continue;
        }
        next = match (next, scalar) {
            (Next::Key, Some(key)) => {
                pairs.push((key.to_string(), None));
                Next::Value
            }
            (Next::Key, None) => Next::IgnoredValue,
            // The parser gives `~` for a value that is left out.
            (Next::Value, Some(value)) if !matches!(&*value, "" | "~") => {
                pairs.last_mut().expect("a value follows its key").1 = Some(value.to_string());
                Next::Key
            }
            (Next::Value | Next::IgnoredValue, _) => Next::Key,
        };
    }
    Ok(())
}

fn pairs_before_error(text: &str) -> Vec<Pair> {
    let mut pairs = Vec::new();
    read_pairs(text, &mut pairs).ok();
    pairs
}

/// Adds what can be read line by line to the `pairs` that came before a syntax error.
fn recover(text: &str, mut pairs: Vec<Pair>) -> Vec<Pair> {
    let lines = first_document(text);
    let in_braces = lines.first().is_some_and(|line| line.trim_start().starts_with('{'));
    if in_braces {
        // The parser holds back a `{` that might begin a key until it closes. After `---`, it cannot begin one.
        pairs = pairs_before_error(&format!("--- {}", lines.join("\n")));
    }
    let indent_of = |line: &str| line.len() - line.trim_start().len();
    let top_indent = lines.iter().find(|line| line.trim() != "{").map_or(0, |line| indent_of(line));
    let top_lines = lines.iter().filter(|line| [0, top_indent].contains(&indent_of(line)));
    let by_line: Vec<Pair> = top_lines
        .flat_map(
            |line| if in_braces { pairs_before_error(&format!("--- {{{line}}}")) } else { pairs_before_error(line) },
        )
        .collect();

    // The last value before the error may have run on into the faulty line, so its own line is more reliable.
    if let Some(last) = pairs.last_mut()
        && let Some((_, Some(value))) = by_line.iter().find(|(key, _)| *key == last.0)
    {
        last.1 = Some(value.clone());
    }
    let mut seen: HashSet<String> = pairs.iter().map(|(key, _)| key.clone()).collect();
    pairs.extend(by_line.into_iter().filter(|(key, _)| seen.insert(key.clone())));
    pairs
}

/// The lines of the first document, without blank lines, comments and directives.
fn first_document(text: &str) -> Vec<&str> {
    let is_marker = |line: &&str| matches!(line.split([' ', '\t']).next(), Some("---" | "..."));
    let has_content = |line: &&str| !(line.trim().is_empty() || line.trim_start().starts_with(['#', '%']));
    text.lines().filter(has_content).skip_while(is_marker).take_while(|line| !is_marker(line)).collect()
}
