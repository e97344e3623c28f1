//! Files that are text already.

use leat_core::effect::Failure;

use crate::Document;
use crate::markdown::{check_size, first_heading};

/// UTF-8, or UTF-16 with a byte order mark. A guess at any other encoding could garble text unnoticed.
pub fn decode(bytes: &[u8], limit: usize) -> Result<String, Failure> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Failure::fatal("the file is binary, not text").hint("save it as .pdf, .docx, .xlsx or UTF-8 text"));
    }
    if malformed {
        return Err(Failure::fatal("the file is not valid UTF-8 text").hint("save it as UTF-8"));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    check_size(text.len(), limit)?;
    Ok(text)
}

pub fn markdown(text: &str) -> Document {
    let (front, body) = split_front_matter(text).unwrap_or(("", text));
    let stated = front.lines().find_map(|line| line.strip_prefix("title:")).map(|title| unquote(title.trim()));
    let stated = stated.filter(|title| !title.is_empty() && !title.starts_with(['>', '|'])).map(str::to_owned);
    Document::new(stated.or_else(|| underlined_title(body)).or_else(|| first_heading(body)), body.to_owned())
}

pub fn restructured(text: String) -> Document {
    let title = text.split("\n\n").find_map(underlined_title);
    Document::new(title, text)
}

fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let after_rule = |text| str::strip_prefix(text, "---")?.trim_start_matches([' ', '\t']).strip_prefix('\n');
    let rest = after_rule(text)?;
    let (front, body) =
        rest.match_indices("\n---").find_map(|(at, _)| Some((&rest[..at], after_rule(&rest[at + 1..])?)))?;
    // Prose between two horizontal rules is not front matter.
    let (key, _) = front.lines().find(|line| !line.starts_with('#'))?.split_once(':')?;
    (!key.contains(' ')).then(|| (front, body.trim_start_matches('\n')))
}

fn unquote(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// The first line, if a rule follows it.
fn underlined_title(text: &str) -> Option<String> {
    let is_rule =
        |line: &str| line.len() >= 3 && "=-~*#".chars().any(|mark| line.trim_end().chars().all(|it| it == mark));
    let mut lines = text.lines().skip_while(|line| line.is_empty() || is_rule(line));
    let title = lines.next().filter(|line| !line.starts_with('#'))?;
    is_rule(lines.next()?).then(|| title.to_owned())
}
