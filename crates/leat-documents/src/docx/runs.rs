//! Turns what Word and PowerPoint show by formatting alone into text, before the library reads it: symbols, the state
//! of a form's fields, raised and lowered text. What is hidden is taken out.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};

use leat_core::effect::Failure;
use quick_xml::events::{BytesStart, BytesText, Event};
use quick_xml::{Reader, Writer};

use super::symbols::{self, Font, Script};
use crate::office::{Package, Xml, attribute, is_on, number};

/// A paragraph's format that gives it no number.
const UNNUMBERED: &str = r#"<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="0"/></w:numPr></w:pPr>"#;

/// The format of a run of text.
#[derive(Clone, Copy, Default)]
pub struct Run {
    hidden: bool,
    script: Option<Script>,
    font: Option<Font>,
}

/// The formats that a run can take by name.
pub type Styles = HashMap<String, Run>;

/// What a form's field shows.
enum Control {
    TickBox(bool),
    List { chosen: usize, entries: Vec<String> },
}

#[derive(Default)]
struct Rewriter {
    /// A text box puts runs inside a run.
    runs: Vec<Run>,
    in_text: bool,
    /// How deep it is in something that is left out whole.
    skipping: usize,
    /// Inside a word with a reading above it, of which only the word's own text is kept.
    in_ruby: bool,
    /// A field's start or a paragraph's format, which is held back until its end has said what it is.
    held: Option<Vec<Event<'static>>>,
    control: Option<Control>,
    is_deleted: bool,
}

type Out<'a> = Writer<&'a mut dyn Write>;

impl Run {
    fn note(&mut self, name: &str, tag: &BytesStart<'_>) {
        match name {
            "vanish" => self.hidden = is_on(tag),
            "vertAlign" => self.script = attribute(tag, "val").and_then(|name| Script::named(&name)),
            "rFonts" => self.font = attribute(tag, "ascii").and_then(|name| Font::named(&name)),
            "rPr" if let Some(shift) = attribute(tag, "baseline").filter(|shift| shift != "0") => {
                self.script = Some(if shift.starts_with('-') { Script::Subscript } else { Script::Superscript })
            }
            _ => {}
        }
    }
}

pub fn styles(package: &mut Package<'_>) -> Result<Styles, Failure> {
    let mut all = Vec::<(String, Run)>::new();
    package.walk("word/styles.xml", &["docDefaults"], |xml| {
        match (xml, all.last_mut()) {
            (Xml::Open("style", tag), _) => all.push((attribute(tag, "styleId").unwrap_or_default(), Run::default())),
            (Xml::Open(name, tag), Some((_, run))) => run.note(name, tag),
            _ => {}
        }
        Ok(())
    })?;
    Ok(all.into_iter().collect())
}

pub fn rewrite(part: &mut dyn BufRead, out: &mut dyn Write, styles: &Styles) -> Result<(), quick_xml::Error> {
    let mut reader = Reader::from_reader(part);
    reader.config_mut().expand_empty_elements = true;
    let mut out = Writer::new(out);
    let mut rewriter = Rewriter::default();
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Eof => return Ok(()),
            event => rewriter.take(event, styles, &mut out)?,
        }
    }
}

impl Rewriter {
    fn take(&mut self, event: Event<'_>, styles: &Styles, out: &mut Out<'_>) -> io::Result<()> {
        let run = self.runs.last().copied().unwrap_or_default();
        let is_kept = match &event {
            Event::Start(_) if self.skipping > 0 => {
                self.skipping += 1;
                false
            }
            _ if self.skipping > 0 => {
                self.skipping -= usize::from(matches!(event, Event::End(_)));
                false
            }
            Event::Start(tag) => self.open(tag, styles, out)?,
            Event::End(tag) => self.close(tag.name().into_inner(), out)?,
            _ if self.in_text && run.hidden => false,
            Event::Text(text)
                if self.in_text
                    && let Some(shown) = symbols::displayed(&text.xml10_content(), run.font, run.script) =>
            {
                return out.write_event(Event::Text(BytesText::new(&shown)));
            }
            _ => true,
        };
        match &mut self.held {
            _ if !is_kept => {}
            Some(held) => held.push(event.into_owned()),
            None => out.write_event(event)?,
        }
        Ok(())
    }

    /// Says whether the tag is kept.
    fn open(&mut self, tag: &BytesStart<'_>, styles: &Styles, out: &mut Out<'_>) -> io::Result<bool> {
        let name = tag.name().into_inner();
        let is_hidden = self.runs.last().is_some_and(|run| run.hidden);
        match (name, &mut self.control) {
            ("w:sym" | "w:noBreakHyphen", _) => {
                let font = attribute(tag, "font").and_then(|name| Font::named(&name));
                let code = attribute(tag, "char").and_then(|code| char::from_u32(u32::from_str_radix(&code, 16).ok()?));
                let shown = code.map_or('-', |code| font.map_or(code, |font| font.shows(code)));
                write_text(out, &String::from_iter((!is_hidden).then_some(shown)))?;
                self.skipping = 1;
            }
            ("w:rPrChange" | "w:pPrChange" | "w:rt" | "w:rubyPr", _) => self.skipping = 1,
            ("w:rPr", _) if self.in_ruby => self.skipping = 1,
            ("w:ruby", _) => self.in_ruby = true,
            ("w:r" | "a:r", _) => self.runs.push(Run::default()),
            ("w:t" | "a:t", _) => self.in_text = true,
            ("w:fldChar" | "w:pPr", _) => self.held = Some(Vec::new()),
            ("w:del" | "w:moveFrom", _) => self.is_deleted = self.held.is_some(),
            ("w:checkBox", control) => *control = Some(Control::TickBox(false)),
            ("w:ddList", control) => *control = Some(Control::List { chosen: 0, entries: Vec::new() }),
            // The default comes first, and then the state if it was changed.
            ("w:default" | "w:checked", Some(Control::TickBox(ticked))) => *ticked = is_on(tag),
            ("w:result", Some(Control::List { chosen, .. })) => *chosen = number(tag, "val").unwrap_or(0),
            ("w:listEntry", Some(Control::List { entries, .. })) => entries.extend(attribute(tag, "val")),
            ("w:rStyle", _) if let Some(run) = self.runs.last_mut() => {
                *run = attribute(tag, "val").and_then(|id| styles.get(&id).copied()).unwrap_or_default()
            }
            _ if self.held.is_none()
                && let Some(run) = self.runs.last_mut() =>
            {
                run.note(tag.local_name().into_inner(), tag)
            }
            _ => {}
        }
        Ok(self.skipping == 0 && (!self.in_ruby || name == "w:t"))
    }

    fn close(&mut self, name: &str, out: &mut Out<'_>) -> io::Result<bool> {
        let is_kept = !self.in_ruby || name == "w:t";
        match name {
            "w:r" | "a:r" => drop(self.runs.pop()),
            "w:t" | "a:t" => self.in_text = false,
            "w:ruby" => self.in_ruby = false,
            // A paragraph that is deleted takes no number from those after it.
            "w:pPr" if std::mem::take(&mut self.is_deleted) => {
                self.held = None;
                return out.get_mut().write_all(UNNUMBERED.as_bytes()).map(|()| false);
            }
            "w:fldChar" | "w:pPr" => {
                match self.control.take() {
                    Some(Control::TickBox(ticked)) => write_text(out, if ticked { "☒ " } else { "☐ " })?,
                    Some(Control::List { chosen, entries }) => {
                        write_text(out, entries.get(chosen).map_or("", String::as_str))?
                    }
                    None => {}
                }
                self.held.take().into_iter().flatten().try_for_each(|held| out.write_event(held))?;
            }
            _ => {}
        }
        Ok(is_kept)
    }
}

fn write_text(out: &mut Out<'_>, text: &str) -> io::Result<()> {
    let element = out.create_element("w:t").with_attribute(("xml:space", "preserve"));
    element.write_text_content(BytesText::new(text)).map(drop)
}
