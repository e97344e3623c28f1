//! Puts filters into a template's text where MiniJinja has no hook. No line is added or removed.

use std::ops::Range;

use minijinja::{Environment, State};

use crate::tokens::{Tag, Token};
use crate::{JinjaValue, editable, edits, format};

pub type Change = (Range<usize>, String);

pub fn add_filters(env: &mut Environment<'static>) {
    env.add_filter("_editable", |state: &State, value: JinjaValue| editable::convert(state, value, 0));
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
    // For each `set` block that is open: what is to follow its `endset`.
    let mut open_blocks = Vec::new();
    for tag in tags {
        percent_formats(tag, &mut changes);
        let follow_up = if tag.is("set") {
            let targets = targets(tag);
            let follow_up = assignment(tag, &targets, edits, &mut changes);
            if tag.text(targets.last().map_or(0, |target| target.end)) != "=" {
                open_blocks.push(follow_up);
                continue;
            }
            follow_up
        } else if tag.is("endset") {
            open_blocks.pop().unwrap_or_default()
        } else {
            continue;
        };
        if !follow_up.is_empty() {
            changes.push((tag.end()..tag.end(), follow_up));
        }
    }
    apply(source, changes)
}

/// Gives nothing if there are no changes, or if they overlap, as they do only in a template that is broken anyway.
pub fn apply(source: &str, mut changes: Vec<Change>) -> Option<String> {
    if changes.is_empty() {
        return None;
    }
    changes.sort_by_key(|(range, _)| (range.start, range.end));
    let mut out = String::new();
    let mut copied = 0;
    for (range, text) in changes {
        out.extend([source.get(copied..range.start)?, &text]);
        copied = range.end;
    }
    Some(out + &source[copied..])
}

/// The tokens of each name or attribute that a `set` assigns to.
fn targets(tag: &Tag) -> Vec<Range<usize>> {
    let end = (1..tag.tokens.len()).find(|&index| matches!(tag.text(index), "=" | "|")).unwrap_or(tag.tokens.len());
    let separators = (1..end).filter(|&index| tag.text(index) == ",").chain([end]);
    let mut start = 1;
    separators.map(|separator| std::mem::replace(&mut start, separator + 1)..separator).collect()
}

/// `set ns.a = x` becomes `set _kept0 = x`, and this gives the tag that then puts `_kept0` into the namespace. In a
/// template that edits, `set a = x` becomes `set a = (x)|_editable`.
fn assignment(tag: &Tag, targets: &[Range<usize>], edits: bool, changes: &mut Vec<Change>) -> String {
    if edits && tag.text(2) == "=" && tag.tokens.len() > 3 {
        let start = tag.tokens[2].end();
        changes.extend([(start..start, "(".to_owned()), (tag.end()..tag.end(), ")|_editable".to_owned())]);
    }
    let mut follow_up = String::new();
    for (number, target) in targets.iter().enumerate() {
        let tokens = tag.tokens.get(target.clone()).unwrap_or_default();
        let tokens: Vec<_> = tokens.iter().filter(|token| !matches!(token.text, "(" | ")")).collect();
        let [owner @ .., dot, name] = &tokens[..] else { continue };
        if dot.text != "." || owner.is_empty() {
            continue;
        }
        let owner: String = owner.iter().map(|token| token.text).collect();
        let name = name.text;
        let kept = format!("_kept{number}");
        let filter = match growing_operator(tag) {
            Some(operator) => {
                replace(&tag.tokens[5..8], format!("{owner}|_seed('{name}', '{operator}')"), changes);
                format!("_extend('{name}', '{operator}', {kept})")
            }
            None => format!("_assign('{name}', {kept})"),
        };
        follow_up += &format!(" %}}{{% set {kept} = {owner}|{filter}");
        replace(tokens, kept, changes);
    }
    follow_up
}

/// The space between the tokens stays, since it may hold line breaks.
fn replace<'a>(tokens: impl IntoIterator<Item = &'a Token<'a>>, mut text: String, changes: &mut Vec<Change>) {
    changes.extend(tokens.into_iter().map(|token| (token.start..token.end(), std::mem::take(&mut text))));
}

/// The `+` or `~` of `set ns.a = ns.a + x`, if nothing in `x` binds less tightly than it.
fn growing_operator<'a>(tag: &Tag<'a>) -> Option<&'a str> {
    let repeats_target = tag.text(4) == "=" && (1..4).all(|index| tag.text(index) == tag.text(index + 4));
    let operator = Some(tag.text(8)).filter(|it| repeats_target && matches!(*it, "+" | "~"))?;
    let mut index = 9;
    while index < tag.tokens.len() {
        if matches!(tag.text(index), "if" | "and" | "or" | "not" | "in" | "is" | "," | "<" | ">" | "=" | "!") {
            return None;
        }
        index = last_of_group(tag, index)? + 1;
    }
    Some(operator)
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
