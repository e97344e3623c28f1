//! Finds filters and tests that do not exist. MiniJinja notices one only when a render reaches it.

use minijinja::Environment;

use super::tokens;
use crate::diagnostic::nearest;

// MiniJinja can say whether a name exists, but cannot list the names, so suggestions come from these.
pub(super) const FILTERS: &str = "abs attr batch capitalize center count default dictsort escape filesizeformat first \
    float forceescape format groupby indent int items join last length list lower map max min pprint reject rejectattr \
    replace reverse round safe select selectattr slice sort string striptags sum title tojson trim truncate unique \
    upper urlencode wordcount wordwrap";
pub(super) const TESTS: &str = "boolean defined divisibleby equalto escaped even false float greaterthan integer \
    iterable lessthan lower mapping none number odd sameas sequence string true undefined upper";

#[derive(Debug, PartialEq)]
pub struct Unknown<'a> {
    /// `filter` or `test`.
    pub kind: &'static str,
    pub name: &'a str,
    pub line: usize,
    pub nearest: Option<&'static str>,
}

pub fn find<'a>(env: &Environment, source: &'a str) -> Vec<Unknown<'a>> {
    let mut state = env.empty_state();
    let mut found = Vec::new();
    for tag in tokens::tags(source) {
        for index in 0..tag.tokens.len() {
            let (kind, known, name) = match tag.text(index) {
                "|" => ("filter", FILTERS, index + 1),
                "filter" if index == 0 && tag.is("filter") => ("filter", FILTERS, 1),
                "is" if index > 0 && tag.text(index - 1) != "." => {
                    ("test", TESTS, index + 1 + usize::from(tag.text(index + 1) == "not"))
                }
                _ => continue,
            };
            // The tests `is filter` and `is test` ask whether a name exists.
            if let Some(name) = tag.tokens.get(name)
                && state.perform_test(kind, &[name.text.into()]).is_ok_and(|exists| !exists)
            {
                let line = source[..name.start].matches('\n').count() + 1;
                found.push(Unknown { kind, name: name.text, line, nearest: nearest(name.text, known.split(' ')) });
            }
        }
    }
    found
}
