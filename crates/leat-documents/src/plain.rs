//! Files that are text already.

use granit_parser::{Event, Parser};
use leat_core::charset;
use leat_core::effect::Failure;

use crate::markdown::{check_size, first_heading};
use crate::{Document, Metadata};

pub fn decode(bytes: &[u8], declared: Option<&str>, limit: usize) -> Result<String, Failure> {
    let text = charset::decode(bytes, declared);
    if text.contains('\0') {
        return Err(Failure::fatal("the file is binary, not text").hint("save it as .pdf, .docx, .xlsx or UTF-8 text"));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    check_size(text.len(), limit)?;
    Ok(text)
}

pub fn markdown(text: &str) -> Document {
    let (front, body) = split_front_matter(text).unwrap_or(("", text));
    // By its line, since a title with a colon in it is seldom quoted.
    let stated = front.lines().find_map(|line| line.strip_prefix("title:")).map(|title| unquote(title.trim()));
    let stated = stated.filter(|title| !title.is_empty() && !title.starts_with(['>', '|'])).map(str::to_owned);
    let others: Vec<_> = front.lines().filter(|line| stated.is_none() || !line.starts_with("title:")).collect();
    let title = stated.or_else(|| underlined_title(body)).or_else(|| first_heading(body));
    let mut document = Document::new(title, body.to_owned());
    match metadata(&others.join("\n")) {
        Ok(metadata) => document.metadata = metadata,
        Err(fault) => document.warnings.push(format!("its front matter is not YAML, so it has no metadata: {fault}")),
    }
    document
}

/// The keys that hold a plain value or a list of them, as they are spelled.
fn metadata(front: &str) -> Result<Metadata, String> {
    let mut metadata = Metadata::new();
    let mut key = None::<String>;
    // The open maps and lists, each by whether it is a map.
    let mut open = Vec::new();
    for event in Parser::new_from_str(front) {
        match (event.map_err(|error| error.to_string())?.0, &open[..]) {
            (Event::MappingStart { .. }, _) => open.push(true),
            (Event::SequenceStart { .. }, _) => open.push(false),
            (Event::MappingEnd { .. } | Event::SequenceEnd { .. }, _) => {
                open.pop();
                key = key.filter(|_| open.len() > 1);
            }
            (Event::Scalar { value: name, .. }, [true]) if key.is_none() => key = Some(name.into()),
            (Event::Scalar { value, .. }, [true] | [true, false]) => {
                let name = if open.len() == 1 { key.take() } else { key.clone() };
                if let Some(name) = name.filter(|_| !["", "~", "null"].contains(&&*value)) {
                    metadata.entry(name).or_default().push(value.into());
                }
            }
            (Event::Alias { .. }, [true]) => key = None,
            _ => {}
        }
    }
    Ok(metadata)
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
