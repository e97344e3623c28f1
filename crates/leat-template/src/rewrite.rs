//! Puts filters into a template's text where MiniJinja has no hook. No line is added or removed.

use std::ops::Range;

use minijinja::{Environment, State};

use crate::tokens::Tag;
use crate::{JinjaValue, editable, edits, format, nesting};

type Change = (Range<usize>, String);

pub fn add_filters(env: &mut Environment<'static>) {
    env.add_filter("_editable", |state: &State, value: JinjaValue| editable::convert(state, value, 0));
    env.add_filter("_shallow", nesting::guard);
    env.add_filter("_percent", |state: &State, template: &str, right: JinjaValue| {
        let args = if right.is_tuple() { right.try_iter()?.collect() } else { vec![right] };
        format::percent(state, template, &args)
    });
}

pub fn calls_an_editing_method(tags: &[Tag]) -> bool {
    let mut triples = tags.iter().flat_map(|tag| tag.tokens.windows(3));
    triples.any(|it| it[0].text == "." && edits::METHODS.contains(&it[1].text) && it[2].text == "(")
}

/// Gives nothing if the template needs no change.
pub fn rewrite(source: &str, tags: &[Tag], edits: bool) -> Option<String> {
    let mut changes = Vec::new();
    for tag in tags {
        percent_formats(tag, &mut changes);
        assignment(tag, edits, &mut changes);
    }
    if changes.is_empty() {
        return None;
    }
    changes.sort_by_key(|(range, _)| (range.start, range.end));
    let mut out = String::new();
    let mut copied = 0;
    for (range, text) in changes {
        out.extend([&source[copied..range.start], &text]);
        copied = range.end;
    }
    Some(out + &source[copied..])
}

/// `set ns.a = x` becomes `set ns.a = (x)|_editable|_shallow(place)`, with only the filters that it needs.
fn assignment(tag: &Tag, edits: bool, changes: &mut Vec<Change>) {
    let to_namespace = tag.text(2) == ".";
    let equals = if to_namespace { 4 } else { 2 };
    if !tag.is("set") || tag.text(equals) != "=" || !(edits || to_namespace) {
        return;
    }
    let start = tag.tokens[equals].end();
    let end = tag.tokens[tag.tokens.len() - 1].end();
    if start < end {
        let editable = if edits { "|_editable" } else { "" };
        let shallow = if to_namespace { format!("|_shallow({start})") } else { String::new() };
        changes.extend([(start..start, "(".to_owned()), (end..end, format!("){editable}{shallow}"))]);
    }
}

/// `'%s' % x` becomes `'%s'|_percent(x)`.
fn percent_formats(tag: &Tag, changes: &mut Vec<Change>) {
    for (index, pair) in tag.tokens.windows(2).enumerate() {
        if pair[0].is_string()
            && pair[1].text == "%"
            && let Some(last) = last_of_operand(tag, index + 2).and_then(|last| tag.tokens.get(last))
        {
            changes.push((pair[1].start..pair[1].end(), "|_percent(".to_owned()));
            changes.push((last.end()..last.end(), ")".to_owned()));
        }
    }
}

/// An operand takes in its attributes, subscripts, calls and filters, which all bind tighter than `%`.
fn last_of_operand(tag: &Tag, first: usize) -> Option<usize> {
    let mut last = last_of_group(tag, first + usize::from(tag.text(first) == "-"))?;
    loop {
        last = match tag.text(last + 1) {
            "." | "|" => last + 2,
            "(" | "[" => last_of_group(tag, last + 1)?,
            _ => return Some(last),
        };
    }
}

/// The bracket that closes the one at `first`, or `first` itself if it is no bracket.
fn last_of_group(tag: &Tag, first: usize) -> Option<usize> {
    let mut open = 0;
    (first..tag.tokens.len()).find(|&index| {
        let text = tag.text(index);
        open += i32::from(matches!(text, "(" | "[" | "{")) - i32::from(matches!(text, ")" | "]" | "}"));
        open == 0
    })
}
