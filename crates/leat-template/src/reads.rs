//! What a reader of flows needs to know of some Jinja: where its tags end, which paths it reads, and its type.

use std::collections::HashMap;
use std::ops::Range;

use leat_core::Type;
use leat_core::expr::Key;
use leat_core::jinja::NameKind;

use crate::tokens::{self, Tag, unquoted};
use crate::unknown::names_in;

const KEYWORDS: [&str; 8] = ["if", "else", "and", "or", "not", "in", "is", "for"];

/// The attributes and methods of the `loop` variable.
pub const LOOP_ATTRIBUTES: [&str; 13] = [
    "index",
    "index0",
    "revindex",
    "revindex0",
    "first",
    "last",
    "length",
    "depth",
    "depth0",
    "previtem",
    "nextitem",
    "cycle",
    "changed",
];

/// A `{{ }}` or a `{% %}`.
pub struct TagShape<'a> {
    /// With both its delimiters.
    pub length: usize,
    /// The first word of a statement.
    pub statement: Option<&'a str>,
    /// Whether a tag that begins with `end` must follow it.
    pub opens_block: bool,
}

/// A name, and the keys that follow it: `order.items[0].sku`.
pub struct Path<'a> {
    pub name: &'a str,
    /// Each with where it ends.
    pub keys: Vec<(Key, usize)>,
    pub start: usize,
    /// The texts that it is compared with, by `==`, `!=` or `in`.
    pub compared_with: Vec<&'a str>,
    pub origin: Origin,
}

impl Path<'_> {
    /// Where its last key ends, or its name if it has no keys.
    pub fn end(&self) -> usize {
        self.keys.last().map_or(self.start + self.name.len(), |(_, end)| *end)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The Jinja has not set the name by then.
    Outside,
    /// The name is an item of the list that this earlier path reads.
    ItemOf(usize),
    /// The name is `loop`, in the body of a `for`.
    Loop,
    Local,
}

/// The tag that `text` begins with. `None` if it is never closed.
pub fn first_tag(text: &str) -> Option<TagShape<'_>> {
    let (tag, length) = tokens::first_tag(text)?;
    let statement = tag.is_statement.then(|| tag.text(0));

    let opens_block = match statement {
        Some("if" | "for" | "macro" | "call" | "filter" | "with" | "autoescape" | "block") => true,
        _ => tag.opens_set_block(),
    };
    Some(TagShape { length, statement, opens_block })
}

/// Where the `{% endraw %}` in this text begins, or its length if there is none.
pub fn end_of_raw(text: &str) -> usize {
    tokens::end_of_raw(text, 0)
}

/// What stands between the braces of each `{{ }}`.
pub fn printed(source: &str) -> Vec<Range<usize>> {
    let tags = tokens::tags(source).into_iter().filter(|tag| !tag.is_statement);
    tags.filter_map(|tag| Some(tag.tokens.first()?.start..tag.end())).collect()
}

/// Whether some of what it prints is kept as text, for it to use later.
pub fn captures(source: &str) -> bool {
    let captures = |tag: &Tag<'_>| tag.opens_set_block() || ["macro", "call", "filter"].iter().any(|it| tag.is(it));
    tokens::tags(source).iter().any(captures)
}

pub fn paths(source: &str) -> Vec<Path<'_>> {
    let mut paths = Vec::<Path<'_>>::new();
    let mut bound = HashMap::new();
    // For each loop that is open, the names as they were before it.
    let mut outer = Vec::new();
    // For each `for` and `if` that is open, whether it defines `loop` here.
    let mut defines_loop = Vec::new();
    for tag in tokens::tags(source) {
        let targets = targets(&tag);
        if tag.is("for") {
            outer.push(bound.clone());
        } else if tag.is("endfor") {
            bound = outer.pop().unwrap_or_default();
        }
        let mut index = usize::from(tag.is_statement);
        while index < tag.tokens.len() {
            if targets.contains(&index) || !begins_path(&tag, index) {
                index += 1;
                continue;
            }
            let (mut path, after) = path_at(&tag, index);
            path.origin = match path.name {
                "loop" if defines_loop.contains(&true) => Origin::Loop,
                name => bound.get(name).copied().unwrap_or(Origin::Outside),
            };
            paths.push(path);
            if tag.is("for") && targets == [1] && index == 3 && matches!(tag.text(after), "" | "if") {
                bound.insert(tag.text(1), Origin::ItemOf(paths.len() - 1));
            } else if tag.is("for") {
                for target in &targets {
                    bound.entry(tag.text(*target)).or_insert(Origin::Local);
                }
            }
            index = after;
        }
        let list_start = tag.tokens.get(3).map_or(0, |it| it.start);
        let is_plain_loop = tag.is("for")
            && matches!(bound.get(tag.text(1)), Some(Origin::ItemOf(list)) if paths[*list].start == list_start);
        if !is_plain_loop {
            bound.extend(targets.iter().map(|target| (tag.text(*target), Origin::Local)));
        }
        // A `for` does not define `loop` in its own tag, nor after its `else`.
        if tag.is("else") || tag.is("endif") || tag.is("endfor") {
            defines_loop.pop();
        }
        if tag.is("for") || tag.is("if") || tag.is("else") {
            defines_loop.push(tag.is("for"));
        }
    }
    paths
}

/// The tokens that name what a statement sets.
fn targets(tag: &Tag<'_>) -> Vec<usize> {
    let all = 1..tag.tokens.len();
    let until = |word| all.clone().take_while(|index| tag.text(*index) != word).collect::<Vec<_>>();
    let names = match tag.text(0) {
        _ if !tag.is_statement => Vec::new(),
        "for" => until("in"),
        "set" if tag.text(2) != "." => until("="),
        "macro" => all.collect(),
        "with" => all.filter(|index| tag.text(index + 1) == "=").collect(),
        _ => Vec::new(),
    };
    names.into_iter().filter(|index| is_name(tag.text(*index))).collect()
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && !KEYWORDS.contains(&token)
}

/// Whether the token is a variable, and not the name of a filter, a test, an attribute or a keyword argument.
fn begins_path(tag: &Tag<'_>, index: usize) -> bool {
    let before = |count| index.checked_sub(count).map_or("", |at| tag.text(at));
    let is_test = before(1) == "is" || (before(1) == "not" && before(2) == "is");
    let is_argument_name = tag.text(index + 1) == "=" && tag.text(index + 2) != "=";
    is_name(tag.text(index)) && !matches!(before(1), "." | "|") && !is_test && !is_argument_name
}

/// The path, and the token after it. A method is no part of it.
fn path_at<'a>(tag: &Tag<'a>, first: usize) -> (Path<'a>, usize) {
    let mut keys = Vec::new();
    let mut next = first + 1;
    loop {
        let inner = tag.text(next + 1);
        let (key, length) = match (tag.text(next), tag.text(next + 2)) {
            (".", after) if after != "(" && inner.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                (Key::Name(inner.into()), 2)
            }
            ("[", "]") if let Ok(index) = inner.parse() => (Key::Index(index), 3),
            ("[", "]") if let Some(name) = unquoted(inner) => (Key::Name(name.into()), 3),
            _ => break,
        };
        next += length;
        keys.push((key, tag.tokens[next - 1].end()));
    }
    let compared_with = compared_with(tag, first, next);
    (Path { name: tag.text(first), keys, start: tag.tokens[first].start, compared_with, origin: Origin::Outside }, next)
}

/// The strings that a path is compared with. Both must be whole operands, so `a.b ~ c == 'x'` gives none.
fn compared_with<'a>(tag: &Tag<'a>, first: usize, next: usize) -> Vec<&'a str> {
    let before = |count| first.checked_sub(count).map_or("", |at| tag.text(at));
    let parts =
        |token: &str| matches!(token, "" | "(" | ")" | "," | "elif") || (KEYWORDS.contains(&token) && token != "in");
    let after_not = next + usize::from(tag.text(next) == "not");
    if matches!([before(2), before(1)], ["=" | "!", "="]) && parts(before(4)) && parts(tag.text(next)) {
        return Vec::from_iter(unquoted(before(3)));
    }
    match [tag.text(after_not), tag.text(after_not + 1)] {
        _ if !parts(before(1)) => Vec::new(),
        ["=" | "!", "="] if parts(tag.text(next + 3)) => Vec::from_iter(unquoted(tag.text(next + 2))),
        ["in", "[" | "("] => {
            let items = (after_not + 2..tag.tokens.len()).map(|index| tag.text(index));
            let items = items.take_while(|token| !matches!(*token, "]" | ")")).filter(|token| *token != ",");
            items.map(unquoted).collect::<Option<_>>().unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// The type of a `{{ }}`, as far as its outermost operators tell. `first` is the type of the path that it begins with.
pub fn type_of(expression: &str, first: Type) -> Type {
    let Some((tag, _)) = tokens::first_tag(expression) else { return Type::Any };
    let mut depth = 0;
    let mut outermost = Vec::new();
    for token in &tag.tokens {
        depth -= i32::from(matches!(token.text, ")" | "]" | "}"));
        outermost.extend((depth == 0).then_some(token.text));
        depth += i32::from(matches!(token.text, "(" | "[" | "{"));
    }
    let has = |operators: &[&str]| outermost.iter().any(|token| operators.contains(token));
    match &outermost[..] {
        _ if has(&["if", "and", "or", ","]) => Type::Any,
        _ if has(&["not", "in", "is", "=", "<", ">"]) => Type::Boolean,
        _ if has(&["+", "*", "%"]) => Type::Any,
        _ if has(&["~"]) => Type::String,
        _ if has(&["-", "/"]) => Type::Number,
        ["[", "]"] => Type::array(Type::Any),
        ["{", "}"] => Type::object(),
        all => {
            let mut stages = all.split(|token| *token == "|");
            let operand = stages.next().unwrap_or_default();
            let is_path = operand.iter().all(|token| *token == "." || is_name(token));
            stages.fold(if is_path { first } else { Type::Any }, |given, stage| match stage {
                [filter] | [filter, "(", ")"] => after_filter(filter, given),
                _ => Type::Any,
            })
        }
    }
}

fn after_filter(filter: &str, given: Type) -> Type {
    let list = || if let Type::Array(_) = given { given.clone() } else { Type::array(Type::Any) };
    match filter {
        "length" | "count" | "int" | "float" | "round" | "abs" | "wordcount" => Type::Number,
        "upper" | "lower" | "title" | "capitalize" | "trim" | "join" | "string" | "tojson" | "replace" | "truncate"
        | "format" | "indent" | "center" | "striptags" | "urlencode" | "wordwrap" | "escape" | "e" => Type::String,
        "list" | "sort" | "unique" | "select" | "reject" | "selectattr" | "rejectattr" => list(),
        "map" | "batch" | "slice" | "dictsort" | "groupby" => Type::array(Type::Any),
        "first" | "last" | "min" | "max" => list().item(),
        _ => Type::Any,
    }
}

/// The filters that it uses, including one that a string names, as in `map('trim')`.
pub fn filters(source: &str) -> Vec<&str> {
    let tags = tokens::tags(source);
    let names = tags.iter().flat_map(names_in);
    names.filter(|(kind, _)| *kind == NameKind::Filter).map(|(_, name)| name.text).collect()
}
