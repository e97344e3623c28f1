//! Makes YAML of a file that is half typed.

use leat_core::{Limits, Source, Span};
use leat_yaml::Yaml;

use crate::document::line_at;
use crate::place::Place;

/// It stands for what is being typed.
pub const MARK: &str = "leat_cursor_mark";

const MOST_BLANKED_LINES: usize = 5;

/// A text that parses, with [`MARK`] at the cursor.
pub struct Draft {
    pub text: String,
    pub place: Place,
}

/// Blanks the lines that do not parse. Every other keeps its offsets.
pub fn parse_leniently(text: &str) -> Option<(String, Yaml)> {
    let mut text = text.to_owned();
    for _ in 0..=MOST_BLANKED_LINES {
        let mut faults = Vec::new();
        if let Some(yaml) = leat_yaml::parse(&Source::new("", &*text), &Limits::default(), &mut faults) {
            return Some((text, yaml));
        }
        let at = text.floor_char_boundary(faults.last()?.span.start);
        let line = line_at(&text, at).range();
        text.replace_range(line.clone(), &" ".repeat(line.len()));
    }
    None
}

/// `typed` is on one line, and gives way to the mark.
pub fn draft_at(text: &str, typed: Span) -> Option<Draft> {
    let line = line_at(text, typed.start);
    let before = &text[..typed.start];
    let rest_of_line = &text[typed.end..line.end];
    let closers = closers(&before[line.start..]);
    let endings = [rest_of_line.to_owned(), format!(": x{rest_of_line}"), closers.clone(), format!(": x{closers}")];
    // If that does not parse, drop the text below the cursor, which no reference here can read.
    let tries = [&text[line.end..], ""].into_iter().flat_map(|below| endings.iter().map(move |ending| (ending, below)));
    let draft = |above: &str, (ending, below)| {
        let (text, yaml) = parse_leniently(&format!("{above}{}{MARK}{ending}{below}", &before[line.start..]))?;
        let place = Place::at(&yaml, typed.start).filter(|_| text[typed.start..].starts_with(MARK))?;
        Some(Draft { text, place })
    };
    let above = &before[..line.start];
    let closed = || above.split_inclusive('\n').map(without_what_is_left_open).collect::<String>();
    tries.clone().find_map(|it| draft(above, it)).or_else(|| tries.clone().find_map(|it| draft(&closed(), it)))
}

/// Blanks a line that leaves a bracket or a quote open, since the parser would blame a later line.
fn without_what_is_left_open(line: &str) -> String {
    if closers(line).is_empty() { line.into() } else { format!("{:>1$}", '\n', line.len()) }
}

/// The quote and the brackets that the beginning of a line leaves open.
fn closers(line: &str) -> String {
    let mut open = Vec::new();
    let mut begins_value = true;
    for c in line.chars() {
        match (open.last().copied(), c) {
            (Some(closer), _) if c == closer => drop(open.pop()),
            (Some('"' | '\''), _) => {}
            (_, '"' | '\'') if begins_value => open.push(c),
            (_, '[') if begins_value => open.push(']'),
            (_, '{') if begins_value => open.push('}'),
            _ => {}
        }
        begins_value = ":-[{,".contains(c) || (begins_value && c == ' ');
    }
    open.into_iter().rev().collect()
}
