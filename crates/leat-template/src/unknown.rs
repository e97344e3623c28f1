//! Finds filters and tests that do not exist. MiniJinja notices one only when a render reaches it.

use leat_core::diagnostic::nearest;
use leat_core::jinja::{NameKind, UnknownName};
use minijinja::Environment;

use crate::tokens;

// MiniJinja can say whether a name exists, but cannot list the names, so suggestions come from these.
pub const FILTERS: &str = "abs attr batch capitalize center count default dictsort escape filesizeformat first \
    float forceescape format groupby indent int items join last length list lower map max min pprint reject rejectattr \
    replace reverse round safe select selectattr slice sort string striptags sum title tojson trim truncate unique \
    upper urlencode wordcount wordwrap";
pub const TESTS: &str = "boolean defined divisibleby equalto escaped even false float greaterthan integer \
    iterable lessthan lower mapping none number odd sameas sequence string true undefined upper";

pub fn find<'a>(env: &Environment, source: &'a str) -> Vec<UnknownName<'a>> {
    let mut state = env.empty_state();
    let mut found = Vec::new();
    for tag in tokens::tags(source) {
        for index in 0..tag.tokens.len() {
            let (kind, known, name) = match tag.text(index) {
                "|" => (NameKind::Filter, FILTERS, index + 1),
                "filter" if index == 0 && tag.is("filter") => (NameKind::Filter, FILTERS, 1),
                "is" if index > 0 && tag.text(index - 1) != "." => {
                    (NameKind::Test, TESTS, index + 1 + usize::from(tag.text(index + 1) == "not"))
                }
                _ => continue,
            };
            // The tests `is filter` and `is test` ask whether a name exists.
            if let Some(name) = tag.tokens.get(name)
                && state.perform_test(kind.name(), &[name.text.into()]).is_ok_and(|exists| !exists)
            {
                let line = source[..name.start].matches('\n').count() + 1;
                found.push(UnknownName { kind, name: name.text, line, nearest: nearest(name.text, known.split(' ')) });
            }
        }
    }
    found
}
