//! Finds filters and tests that do not exist. MiniJinja notices one only when a render reaches it.

use leat_core::diagnostic::nearest;
use leat_core::jinja::{NameKind, UnknownName};
use minijinja::Environment;

use crate::tokens::{self, Tag, Token, unquoted};

// MiniJinja can say whether a name exists, but cannot list the names, so suggestions come from these.
pub const FILTERS: &str = "abs attr batch capitalize center count default dictsort escape filesizeformat first \
    float forceescape format groupby indent int items join last length list lower map max min pprint reject rejectattr \
    replace reverse round safe select selectattr slice sort string striptags sum title tojson trim truncate unique \
    upper urlencode wordcount wordwrap";
pub const TESTS: &str = "boolean defined divisibleby eq equalto escaped even false float ge greaterthan gt integer \
    iterable le lessthan lower lt mapping ne none number odd sameas sequence string true undefined upper";

pub fn find<'a>(env: &Environment, source: &'a str) -> Vec<UnknownName<'a>> {
    let mut state = env.empty_state();
    let mut found = Vec::new();
    for (kind, name) in tokens::tags(source).iter().flat_map(names_in) {
        // The tests `is filter` and `is test` ask whether a name exists.
        if state.perform_test(kind.name(), &[name.text.into()]).is_ok_and(|exists| !exists) {
            let known = if kind == NameKind::Filter { FILTERS } else { TESTS };
            let line = source[..name.start].matches('\n').count() + 1;
            found.push(UnknownName { kind, name: name.text, line, nearest: nearest(name.text, known.split(' ')) });
        }
    }
    found
}

/// The filters and tests that a tag uses.
pub fn names_in<'a>(tag: &Tag<'a>) -> Vec<(NameKind, Token<'a>)> {
    let mut names = Vec::new();
    for index in 0..tag.tokens.len() {
        let (kind, name) = match tag.text(index) {
            "|" => (NameKind::Filter, index + 1),
            "filter" if index == 0 && tag.is("filter") => (NameKind::Filter, 1),
            "is" if index > 0 && tag.text(index - 1) != "." => {
                (NameKind::Test, index + 1 + usize::from(tag.text(index + 1) == "not"))
            }
            _ => continue,
        };
        names.extend(tag.tokens.get(name).map(|token| (kind, *token)));
        names.extend(name_in_arguments(tag, name));
    }
    names
}

/// The filter or test that a string names, as in `map('trim')` or `selectattr('age', 'gt', 17)`.
fn name_in_arguments<'a>(tag: &Tag<'a>, filter: usize) -> Option<(NameKind, Token<'a>)> {
    let (kind, argument) = match [tag.text(filter), tag.text(filter + 1)] {
        ["map", "("] => (NameKind::Filter, filter + 2),
        ["select" | "reject", "("] => (NameKind::Test, filter + 2),
        ["selectattr" | "rejectattr", "("] if tag.text(filter + 3) == "," => (NameKind::Test, filter + 4),
        _ => return None,
    };
    // In `'to' ~ format` the string is only a part of the name.
    let string = tag.tokens.get(argument).filter(|_| matches!(tag.text(argument + 1), "," | ")"))?;
    Some((kind, Token { text: unquoted(string.text)?, start: string.start + 1 }))
}
