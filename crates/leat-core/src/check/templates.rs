//! Does a Jinja template parse, do its filters and tests exist, and is each name that it reads bound?

use crate::diagnostic::{Code, Diagnostic, nearest};
use crate::fix::occurrences;
use crate::jinja::{Jinja, UnknownName};
use crate::source::{Source, Span};
use crate::step::Render;

pub fn check(render: &Render, source: &Source, found: &mut Vec<Diagnostic>) {
    let Render { template, variables, reads } = render;
    if let Some(error) = template.compiled.syntax_error() {
        let span = source.embedded_line(template.span, &template.text, *error.lines.first().unwrap_or(&1));
        let message = format!("the template does not parse: {}", error.message);
        found.push(Diagnostic::warning(Code::JinjaSyntax, span, message).hint("the step will fail when it runs"));
    }
    for UnknownName { kind, name, line, nearest } in template.compiled.unknown_names() {
        let span = source.locator(source.embedded_line(template.span, &template.text, line)).next(name);
        let message = format!("there is no {} `{name}`", kind.name());
        let hint = match nearest {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "the step will fail if it gets here".to_owned(),
        };
        found.push(Diagnostic::warning(Code::JinjaSyntax, span, message).hint(hint));
    }
    let bound = || variables.iter().map(|(name, _)| &**name).chain(reads.all.iter().map(|read| &*read.name));
    for name in template.compiled.free_names().iter().filter(|name| !bound().any(|it| it == *name)) {
        let locate = |piece: &str| source.locator(template.span).next(piece);
        let message = format!("nothing binds `{name}` in this template");
        let slip = nearest(name, bound()).map(|nearest| format!("did you mean `{nearest}`?"));
        found.push(match step_reference(&template.text, name) {
            Some((whole, field)) => {
                Diagnostic::error(Code::JinjaUnbound, locate(whole), message).hint(slip.unwrap_or(format!(
                    "bind it in `variables`, as `{field}: \"{{{{ {name}.{field} }}}}\"`, and write `{{{{ {field} }}}}`"
                )))
            }
            None => Diagnostic::warning(Code::JinjaUnbound, first_use(template, source, name), message)
                .hint(slip.unwrap_or_else(|| "it will print as nothing; bind it in `variables`".to_owned())),
        });
    }
}

/// The template's prose may have the same word.
fn first_use(template: &Jinja, source: &Source, name: &str) -> Span {
    let text = &*template.text;
    let is_in_a_tag =
        |before: &&str| before.rfind("{{").max(before.rfind("{%")) > before.rfind("}}").max(before.rfind("%}"));
    let before = occurrences(text, name).map(|found| &text[..found.start]).find(is_in_a_tag);
    source.locator(template.span).next_after(before.unwrap_or_default(), name)
}

/// The first `{{ name.field }}` in the text, and its field. It suggests that the author meant a reference to a step.
fn step_reference<'a>(text: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
    text.match_indices("{{").find_map(|(start, _)| {
        let rest = text[start + 2..].trim_start().strip_prefix(name)?.strip_prefix('.')?;
        let field = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|it| !it.is_empty())?;
        let after = rest[field.len()..].trim_start().strip_prefix("}}")?;
        Some((&text[start..text.len() - after.len()], field))
    })
}
