//! Word documents, as they read with every tracked change accepted.

mod styles;

use leat_core::effect::Failure;

use self::styles::{Format, Role, Styles, number};
use crate::Document;
use crate::markdown::{Markdown, Table, check_size};
use crate::office::{Package, Xml, unreadable};

/// Deleted text, former formats, the second copy of a drawing, tab stops and phonetic guides.
const SKIPPED: &[&str] = &["del", "moveFrom", "pPrChange", "tcPrChange", "trPrChange", "Fallback", "tabs", "rt"];

const MAX_NESTING: usize = 100;

struct Body {
    styles: Styles,
    markdown: Markdown,
    first_heading: Option<String>,
    /// A text box puts paragraphs inside a paragraph.
    paragraphs: Vec<(Format, String)>,
    in_text: bool,
    /// A table inside another becomes the text of its cell.
    table_depth: usize,
    table: Table,
    cell: Cell,
    limit: usize,
}

#[derive(Default)]
struct Cell {
    row: usize,
    column: usize,
    span: usize,
    text: String,
}

pub fn read(bytes: &[u8], limit: usize) -> Result<Document, Failure> {
    let mut package = Package::open(bytes, ".docx", limit)?;
    let mut body = Body {
        styles: Styles::read(&mut package)?,
        markdown: Markdown::new(limit),
        first_heading: None,
        paragraphs: Vec::new(),
        in_text: false,
        table_depth: 0,
        table: Table::new(limit),
        cell: Cell::default(),
        limit,
    };
    let mut read_part = |part: &str| package.walk(&format!("word/{part}.xml"), SKIPPED, |xml| body.take(xml));
    // Word for the web uses the second name.
    if !read_part("document")? && !read_part("document2")? {
        return Err(unreadable(".docx", "it holds no Word document"));
    }
    read_part("footnotes")?;
    read_part("endnotes")?;
    Ok(Document::new(body.first_heading.or_else(|| package.title()), body.markdown.text))
}

impl Body {
    fn take(&mut self, xml: Xml<'_>) -> Result<(), Failure> {
        let outer_table = self.table_depth == 1;
        match xml {
            Xml::Open("p", _) if self.paragraphs.len() == MAX_NESTING => {
                return Err(unreadable(".docx", "its paragraphs nest too deeply"));
            }
            Xml::Open("p", _) => self.paragraphs.push(Default::default()),
            Xml::Close("p") => self.end_paragraph()?,
            Xml::Open("t", _) => self.in_text = true,
            Xml::Close("t") => self.in_text = false,
            Xml::Text(text) if self.in_text => self.write(text)?,
            Xml::Open("tab", _) => self.write("\t")?,
            Xml::Open("br" | "cr", _) => self.write("\n")?,
            Xml::Open("noBreakHyphen", _) => self.write("-")?,
            Xml::Open("tbl", _) => self.table_depth += 1,
            Xml::Open("tr", _) if outer_table => self.cell = Cell { row: self.cell.row + 1, ..Cell::default() },
            Xml::Open("gridBefore", tag) if outer_table => self.cell.column = number(tag, "val").unwrap_or(0),
            Xml::Open("gridSpan", tag) if outer_table => self.cell.span = number(tag, "val").unwrap_or(1),
            Xml::Close("tc") if outer_table => {
                let Cell { row, column, span, text } = std::mem::take(&mut self.cell);
                self.table.add(row, column, &text)?;
                self.cell = Cell { row, column: column.saturating_add(span.max(1)), ..Cell::default() };
            }
            Xml::Close("tbl") => {
                self.table_depth = self.table_depth.saturating_sub(1);
                if outer_table {
                    self.markdown.table(&std::mem::replace(&mut self.table, Table::new(self.limit)))?;
                }
            }
            Xml::Open(name, tag) => {
                if let Some((format, _)) = self.paragraphs.last_mut() {
                    format.note(name, tag);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, more: &str) -> Result<(), Failure> {
        let Some((_, text)) = self.paragraphs.last_mut() else { return Ok(()) };
        check_size(self.cell.text.len() + text.len() + more.len(), self.limit)?;
        text.push_str(more);
        Ok(())
    }

    fn end_paragraph(&mut self) -> Result<(), Failure> {
        let Some((format, text)) = self.paragraphs.pop().filter(|(_, text)| !text.trim().is_empty()) else {
            return Ok(());
        };
        match self.styles.role(&format) {
            _ if self.table_depth > 0 => self.cell.text.extend([" ", &text]),
            Role::Heading(level) => {
                self.markdown.heading(level, &text)?;
                self.first_heading.get_or_insert(text);
            }
            Role::Item { level, number } => self.markdown.item(level, number, &text)?,
            Role::Body => self.markdown.paragraph(&text)?,
        }
        Ok(())
    }
}
