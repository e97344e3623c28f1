//! What makes a Word paragraph a heading or an item of a list.

use std::collections::HashMap;

use leat_core::effect::Failure;
use quick_xml::events::BytesStart;

use crate::office::{Package, Xml, attribute};

/// Styles may be based on each other in a circle.
const MAX_INHERITANCE: usize = 10;

const LEVELS: usize = 9;

/// The properties of a paragraph or of a style.
#[derive(Default)]
pub struct Format {
    based_on: Option<String>,
    outline_level: Option<usize>,
    list: Option<usize>,
    list_level: Option<usize>,
}

pub enum Role {
    Heading(usize),
    Item { level: usize, number: Option<usize> },
    Body,
}

#[derive(Default)]
pub struct Styles {
    by_id: HashMap<String, Format>,
    /// The definition that each list uses.
    definitions: HashMap<usize, usize>,
    /// The first number of each level of a definition, unless it has bullets.
    starts: HashMap<(usize, usize), usize>,
    /// How many items each list has had, by level.
    counts: HashMap<usize, [usize; LEVELS]>,
}

impl Format {
    pub fn note(&mut self, name: &str, tag: &BytesStart<'_>) {
        match name {
            "pStyle" | "basedOn" => self.based_on = attribute(tag, "val"),
            "outlineLvl" => self.outline_level = number(tag, "val"),
            "numId" => self.list = number(tag, "val"),
            "ilvl" => self.list_level = number(tag, "val"),
            // The ids of built-in styles are translated, but their names are not.
            "name" => match attribute(tag, "val").unwrap_or_default().to_lowercase().as_str() {
                "title" => self.outline_level = Some(0),
                name => {
                    let level = name.strip_prefix("heading ").and_then(|level| level.parse::<usize>().ok());
                    self.outline_level = level.map(|level| level.saturating_sub(1));
                }
            },
            _ => {}
        }
    }
}

impl Styles {
    pub fn read(package: &mut Package<'_>) -> Result<Styles, Failure> {
        let mut styles = Styles::default();
        let mut id = String::new();
        let mut format = Format::default();
        package.walk("word/styles.xml", &["docDefaults"], |xml| {
            match xml {
                Xml::Open("style", tag) => id = attribute(tag, "styleId").unwrap_or_default(),
                Xml::Open(name, tag) => format.note(name, tag),
                Xml::Close("style") => drop(styles.by_id.insert(id.clone(), std::mem::take(&mut format))),
                _ => {}
            }
            Ok(())
        })?;
        let mut owner = 0;
        let mut level = 0;
        let mut start = 1;
        package.walk("word/numbering.xml", &["lvlOverride"], |xml| {
            match xml {
                Xml::Open("abstractNum", tag) => owner = number(tag, "abstractNumId").unwrap_or(0),
                Xml::Open("num", tag) => owner = number(tag, "numId").unwrap_or(0),
                Xml::Open("abstractNumId", tag) => styles.definitions.extend(number(tag, "val").map(|it| (owner, it))),
                Xml::Open("lvl", tag) => {
                    level = number(tag, "ilvl").unwrap_or(0);
                    start = 1;
                }
                Xml::Open("start", tag) => start = number(tag, "val").unwrap_or(1),
                Xml::Open("numFmt", tag) if !matches!(attribute(tag, "val").as_deref(), Some("bullet" | "none")) => {
                    styles.starts.insert((owner, level), start);
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(styles)
    }

    /// Counts the paragraph in its list, so it is asked once for each, in order.
    pub fn role(&mut self, format: &Format) -> Role {
        let inherited = |property: fn(&Format) -> Option<usize>| {
            let chain = std::iter::successors(Some(format), |it| self.by_id.get(it.based_on.as_ref()?));
            chain.take(MAX_INHERITANCE).find_map(property)
        };
        if let Some(level @ ..LEVELS) = inherited(|it| it.outline_level) {
            return Role::Heading(level + 1);
        }
        // List 0 stands for no list.
        let Some(list @ 1..) = inherited(|it| it.list) else { return Role::Body };
        let level = inherited(|it| it.list_level).unwrap_or(0).min(LEVELS - 1);
        let counts = self.counts.entry(list).or_default();
        let start = self.definitions.get(&list).and_then(|definition| self.starts.get(&(*definition, level)));
        let number = start.map(|start| start.saturating_add(counts[level]));
        counts[level] += 1;
        counts[level + 1..].fill(0);
        Role::Item { level, number }
    }
}

pub fn number(tag: &BytesStart<'_>, name: &str) -> Option<usize> {
    attribute(tag, name)?.parse().ok()
}
