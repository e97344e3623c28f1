//! Fills in a URL. Each value is encoded, so that it cannot change any other part of the URL.

use leat_core::effect::Failure;
use leat_core::expr::{Part, Root, Template};
use leat_core::formula::Piece;
use leat_core::print;

use crate::scope::Scope;

/// The URL, and whether its host is the author's choice. Only if it is `open` may data give the host.
pub fn fill(template: &Template, open: bool, scope: &Scope<'_>) -> Result<(String, bool), Failure> {
    let mut url = String::with_capacity(128);
    let mut trusted = true;
    for (index, part) in template.parts.iter().enumerate() {
        let reference = match part {
            Part::Text(text) => {
                url.push_str(if index == 1 && url.ends_with('/') {
                    text.strip_prefix('/').unwrap_or(text)
                } else {
                    text
                });
                continue;
            }
            Part::Ref(reference) => reference,
            // The reader lets one stand only past the host.
            Part::Formula(formula) => {
                for piece in scope.pieces(part)? {
                    match piece {
                        Piece::Text(text) => url.push_str(&text),
                        Piece::Value(value) => push_encoded(&mut url, &print::text(&value), formula.spelling())?,
                    }
                }
                continue;
            }
        };
        let text = print::text(&scope.read(reference)?);
        let name = || scope.run.graph.spell(reference);
        let in_host = open && !url.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?', '#']));
        let is_setting = matches!(reference.root, Root::Env | Root::Secrets);
        let in_path = !url.contains('?');
        if url.is_empty() || (in_host && is_setting) {
            trusted &= is_setting;
            url.push_str(text.trim());
        } else if in_host && text.starts_with('/') && !text.split('/').any(|segment| segment == "..") {
            text.split('/')
                .skip(1)
                .for_each(|segment| url.extend(["/"].into_iter().chain(print::url_encoded(segment))));
        } else if in_host {
            if !text.chars().all(|c| c.is_alphanumeric() || ".:-_".contains(c)) {
                return Err(unfit(&name(), &text, "host"));
            }
            trusted &= text.is_empty();
            url.push_str(&text);
        } else if open
            && in_path
            && index + 1 == template.parts.len()
            && url.ends_with('/')
            && is_plain_url(text.trim())
        {
            // As reader services take it.
            url.push_str(text.trim());
        } else {
            push_encoded(&mut url, &text, &name())?;
        }
    }
    // A fragment is never sent, and a query added after it would be lost with it.
    url.truncate(url.find('#').unwrap_or(url.len()));
    Ok((url, trusted))
}

fn push_encoded(url: &mut String, text: &str, name: &str) -> Result<(), Failure> {
    // Servers read `.` and `..` as moves to another path, even when they are percent-encoded.
    if matches!(text, "." | "..") && !url.contains('?') && url.ends_with(['/', '.']) {
        return Err(unfit(name, text, "path"));
    }
    url.extend(print::url_encoded(text));
    Ok(())
}

fn unfit(name: &str, text: &str, place: &str) -> Failure {
    let [name, text] = [name, text].map(|it| print::excerpt(it, 60));
    Failure::fatal(format!("`{name}` is \"{text}\", which cannot be part of a URL's {place}"))
}

/// A whole URL that could not climb out of the path that it ends.
fn is_plain_url(text: &str) -> bool {
    let climbs = text.to_lowercase().replace("%2e", ".").split(['/', '\\', '?']).any(|segment| segment == "..");
    (text.starts_with("http://") || text.starts_with("https://")) && !climbs && !text.contains(char::is_control)
}
