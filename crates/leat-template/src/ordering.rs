//! `<`, `>`, `in` and sorting as in Python, where values of different kinds have no order. MiniJinja would order them by kind.

use std::cmp::Ordering;
use std::ops::Range;

use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, State};

use crate::rewrite::{Change, apply};
use crate::tokens::Tag;
use crate::{JinjaValue, MAX_DEPTH, invalid, pay_for_items};

/// They bind less tightly than a comparison, so an operand ends at one.
const LOOSER: [&str; 10] = [",", ":", "=", "and", "or", "not", "if", "else", "recursive", "as"];

pub fn add(env: &mut Environment<'static>) {
    add_chain(env, compare);
    for names in [&["<", "lt", "lessthan"][..], &["<=", "le"], &[">", "gt", "greaterthan"], &[">=", "ge"]] {
        for name in names {
            env.add_test(*name, move |state: &State, left: JinjaValue, right: JinjaValue| {
                compare(state, &left, names[0], &right)
            });
        }
    }
}

/// Adds `_compare(a, '<', b, '<=', c)`, which holds if `compare` does for each pair of neighbours.
pub fn add_chain(
    env: &mut Environment<'static>,
    compare: fn(&State, &JinjaValue, &str, &JinjaValue) -> Result<bool, Error>,
) {
    env.add_function("_compare", move |state: &State, chain: Rest<JinjaValue>| {
        for link in chain.windows(3).step_by(2) {
            if !compare(state, &link[0], link[1].as_str().unwrap_or_default(), &link[2])? {
                return Ok(false);
            }
        }
        Ok::<_, Error>(true)
    });
}

pub fn compare(state: &State, left: &JinjaValue, operator: &str, right: &JinjaValue) -> Result<bool, Error> {
    let holds = match operator {
        "==" => return Ok(left == right),
        "!=" => return Ok(left != right),
        // MiniJinja would look for the word "None".
        "in" | "notin" if (left.is_none() || left.is_undefined()) && right.kind() == ValueKind::String => {
            return Ok(operator == "notin");
        }
        "in" => return minijinja::tests::is_in(state, left, right),
        "notin" => return minijinja::tests::is_in(state, left, right).map(|is_in| !is_in),
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        _ => Ordering::is_ge,
    };
    Ok(order(state, left, right, 0)?.is_some_and(holds))
}

/// `None` if either is NaN.
fn order(state: &State, left: &JinjaValue, right: &JinjaValue, depth: usize) -> Result<Option<Ordering>, Error> {
    use ValueKind::{Bool, Iterable, Number, Seq, String};
    let number =
        |value: &JinjaValue| if value.kind() == Bool { i64::from(value.is_true()).into() } else { value.clone() };
    let is_nan = |value: &JinjaValue| !value.is_integer() && f64::try_from(value.clone()).is_ok_and(f64::is_nan);
    match (left.kind(), right.kind()) {
        (Number | Bool, Number | Bool) if is_nan(left) || is_nan(right) => Ok(None),
        (Number | Bool, Number | Bool) => Ok(Some(number(left).cmp(&number(right)))),
        (String, String) => {
            let [left, right] = [left, right].map(|text| text.as_str().unwrap_or_default());
            crate::pay_for_bytes(state, left.len().min(right.len())).map(|()| Some(left.cmp(right)))
        }
        (Seq | Iterable, Seq | Iterable) if depth < MAX_DEPTH => {
            let mut lefts = left.try_iter()?;
            let mut rights = right.try_iter()?;
            loop {
                pay_for_items(state, 1)?;
                match (lefts.next(), rights.next()) {
                    (Some(left), Some(right)) if left == right => {}
                    (Some(left), Some(right)) => return order(state, &left, &right, depth + 1),
                    (left, right) => return Ok(Some(left.is_some().cmp(&right.is_some()))),
                }
            }
        }
        (left, right) => Err(invalid(format!(
            "{} and {} cannot be put in order; convert one with `int`, `float` or `string`",
            kind_name(left),
            kind_name(right)
        ))),
    }
}

fn kind_name(kind: ValueKind) -> &'static str {
    match kind {
        ValueKind::Undefined => "an undefined value",
        ValueKind::None => "none",
        ValueKind::Bool | ValueKind::Number => "a number",
        ValueKind::String => "a text",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        _ => "a dict",
    }
}

/// Refuses items that `sort`, `min` or `max` cannot put in order, by themselves or by their `attribute`.
pub fn require_order(state: &State, items: &JinjaValue, attribute: Option<&JinjaValue>) -> Result<(), Error> {
    pay_for_items(state, items.len().unwrap_or(0))?;
    let paths = attribute.map(JinjaValue::to_string);
    let step = |value: JinjaValue, part: &str| {
        value.get_item(&part.parse::<usize>().map_or_else(|_| part.into(), JinjaValue::from)).unwrap_or_default()
    };
    let key = |item: JinjaValue| match &paths {
        // `sort` compares lists of attributes, so two that are equal need have no order.
        Some(paths) => paths.split(',').map(|path| path.trim().split('.').fold(item.clone(), step)).collect(),
        None => JinjaValue::from(vec![item]),
    };
    let mut keys: Vec<JinjaValue> = items.try_iter()?.map(key).collect();
    // After sorting, if any two keys cannot be compared, then neither can some two neighbours.
    keys.sort();
    keys.windows(2).try_for_each(|pair| order(state, &pair[0], &pair[1], 0).map(drop))
}

/// `a < b` becomes `_compare(a, '<', b)`. Gives nothing if the template has no such comparison.
pub fn rewrite(source: &str, tags: &[Tag], with_equality: bool) -> Option<String> {
    let mut changes = Vec::new();
    for tag in tags {
        // For each bracket that is open, and for the tag itself.
        let mut chains = vec![Chain::at(usize::from(tag.is_statement))];
        // The first `in` of a `for` parts its names from its list.
        let mut in_names = tag.is("for");
        let mut index = chains[0].first;
        while index < tag.tokens.len() {
            let length = operator_length(tag, index);
            let is_name = index > 0 && matches!(tag.text(index - 1), "." | "is");
            let chain = chains.last_mut()?;
            match tag.text(index) {
                "in" if std::mem::take(&mut in_names) => *chain = Chain::at(index + 1),
                _ if length > 0 && !is_name => chain.operators.push(index..index + length),
                "(" | "[" | "{" => chains.push(Chain::at(index + 1)),
                ")" | "]" | "}" => chains.pop()?.end(tag, index, with_equality, &mut changes),
                word if LOOSER.contains(&word) && !is_name => {
                    std::mem::replace(chain, Chain::at(index + 1)).end(tag, index, with_equality, &mut changes);
                }
                _ => {}
            }
            index += length.max(1);
        }
        chains.pop()?.end(tag, index, with_equality, &mut changes);
    }
    apply(source, changes)
}

/// How many tokens the comparison operator at `index` has, or 0 if there is none.
fn operator_length(tag: &Tag, index: usize) -> usize {
    let token = &tag.tokens[index];
    let has_equals = tag.tokens.get(index + 1).is_some_and(|next| next.text == "=" && next.start == token.end());
    match token.text {
        "<" | ">" | "=" | "!" if has_equals => 2,
        "not" if tag.text(index + 1) == "in" => 2,
        "<" | ">" | "in" => 1,
        _ => 0,
    }
}

/// Operands with comparisons between them, by their tokens.
struct Chain {
    first: usize,
    operators: Vec<Range<usize>>,
}

impl Chain {
    fn at(first: usize) -> Chain {
        Chain { first, operators: Vec::new() }
    }

    fn end(self, tag: &Tag, end: usize, with_equality: bool, changes: &mut Vec<Change>) {
        let needs_rewrite = |it: &Range<usize>| with_equality || matches!(tag.text(it.start), "<" | ">" | "in" | "not");
        // Without its last operand it would become a call that parses.
        let is_whole = self.operators.last().is_some_and(|last| last.end < end);
        if !(is_whole && self.operators.iter().any(needs_rewrite)) {
            return;
        }
        let start = tag.tokens[self.first].start;
        changes.push((start..start, " _compare(".into()));
        for operator in self.operators {
            let tokens = &tag.tokens[operator];
            let text: String = tokens.iter().map(|token| token.text).collect();
            changes.push((tokens[0].start..tokens[0].end(), format!(", '{text}',")));
            changes.extend(tokens[1..].iter().map(|token| (token.start..token.end(), String::new())));
        }
        let end = tag.tokens[end - 1].end();
        changes.push((end..end, ")".into()));
    }
}
