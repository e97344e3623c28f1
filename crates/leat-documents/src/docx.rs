//! Word documents, as they read with every tracked change accepted.

pub mod runs;
mod symbols;

use std::collections::HashSet;

use anydoc::Format;
use leat_core::effect::Failure;

use crate::markdown::{Markdown, first_heading, one_line};
use crate::office::{Package, Xml, attribute, is_on};
use crate::{Document, rich};

/// Deleted text, the second copy of a drawing, and tab stops.
const UNSEEN: &[&str] = &["del", "moveFrom", "Fallback", "tabs"];

pub fn read(bytes: &[u8], limit: usize) -> Result<Document, Failure> {
    let mut original = Package::open(bytes, ".docx", limit)?;
    let styles = runs::styles(&mut original)?;
    let rewritten = original.rewrite(holds_text, |part, out| runs::rewrite(part, out, &styles))?;
    let model = rich::parse(&rewritten, Format::Docx)?;
    let mut package = Package::reopen(&rewritten, ".docx")?;
    let HeadersAndFooters { headers, footers } = headers_and_footers(&mut package)?;
    let mut markdown = Markdown::new(limit);
    write_parts(&mut package, &headers, &mut markdown)?;
    rich::write(&model, &mut markdown)?;
    write_parts(&mut package, &footers, &mut markdown)?;
    let mut document = Document::new(first_heading(&markdown.text).or_else(|| package.title()), markdown.text);
    if document.bytes() == 0 && !model.assets.is_empty() {
        document
            .warnings
            .push("it holds only pictures, which are not read; save it as a PDF, to read it as a scan".into());
    }
    Ok(document)
}

fn holds_text(part: &str) -> bool {
    let name = part.strip_prefix("word/").filter(|name| name.ends_with(".xml")).unwrap_or_default();
    ["document", "header", "footer", "footnotes", "endnotes"].iter().any(|kind| name.starts_with(kind))
}

/// The parts that hold the headers and footers which some page shows.
#[derive(Default)]
struct HeadersAndFooters {
    headers: Vec<String>,
    footers: Vec<String>,
}

fn headers_and_footers(package: &mut Package<'_>) -> Result<HeadersAndFooters, Failure> {
    let mut kinds = HashSet::from(["default"]);
    let mut references = Vec::new();
    let mut note = |xml: Xml<'_>| {
        match xml {
            Xml::Open("titlePg", tag) if is_on(tag) => kinds.extend(["first"]),
            Xml::Open("evenAndOddHeaders", tag) if is_on(tag) => kinds.extend(["even"]),
            Xml::Open(name @ ("headerReference" | "footerReference"), tag) => {
                references.push((name == "headerReference", attribute(tag, "type"), attribute(tag, "id")))
            }
            _ => {}
        }
        Ok(())
    };
    // Word for the web uses the second name.
    let body = if package.has("word/document.xml") { "word/document.xml" } else { "word/document2.xml" };
    package.walk(body, &["sectPrChange"], &mut note)?;
    package.walk("word/settings.xml", &[], &mut note)?;
    let targets = package.targets(body)?;
    let mut found = HeadersAndFooters::default();
    let mut seen = HashSet::new();
    for (is_header, kind, id) in references {
        let part = id.and_then(|id| targets.get(&id)).filter(|_| kinds.contains(kind.as_deref().unwrap_or("default")));
        let parts = if is_header { &mut found.headers } else { &mut found.footers };
        parts.extend(part.filter(|part| seen.insert(*part)).cloned());
    }
    Ok(found)
}

/// Sections repeat their lines, and each is written once.
fn write_parts(package: &mut Package<'_>, parts: &[String], markdown: &mut Markdown) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    let mut line = String::new();
    let mut in_text = false;
    for part in parts {
        package.walk(part, UNSEEN, |xml| {
            match xml {
                Xml::Open("t", _) => in_text = true,
                Xml::Close("t") => in_text = false,
                Xml::Text(text) if in_text => line.push_str(text),
                Xml::Open("tab" | "ptab" | "br", _) => line.push(' '),
                Xml::Open("noBreakHyphen", _) => line.push('-'),
                Xml::Close("p") => {
                    let text = one_line(&std::mem::take(&mut line));
                    // A number alone is that of the page where the file was last saved.
                    if !(text.len() < 4 && text.parse::<u16>().is_ok()) && seen.insert(text.clone()) {
                        markdown.paragraph(&text)?;
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(())
}
