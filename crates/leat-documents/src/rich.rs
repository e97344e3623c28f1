//! Documents, slides and books as the library reads them, written so that each row and each clause can be read alone.

use std::collections::HashMap;
use std::io::{BufRead, Cursor, Write};

use anydoc::model::{self, Block, CellSlot, Inline, LinkTarget, List, TableKind};
use anydoc::{ConvertError, Format};
use calamine::{Reader, SheetVisible};
use leat_core::effect::{Failure, Place};

use crate::docx::runs;
use crate::markdown::{Markdown, Merge, Table, first_heading};
use crate::{Document, Part, office, xlsx};

pub fn read(bytes: &[u8], named: Format, limit: usize) -> Result<Document, Failure> {
    // Programs save RTF as .doc, and a workbook of one kind under the name of another.
    let format = Format::from_bytes(bytes).unwrap_or(named);
    let model = match format {
        Format::Pptx => {
            let is_slide = |part: &str| part.starts_with("ppt/slides/slide");
            let rewrite = |part: &mut dyn BufRead, out: &mut dyn Write| runs::rewrite(part, out, &runs::Styles::new());
            parse(&office::Package::open(bytes, ".pptx", limit)?.rewrite(is_slide, rewrite)?, format)?
        }
        _ => parse(bytes, format)?,
    };
    if matches!(format, Format::Excel | Format::Ods) {
        return sheets(bytes, &model, limit);
    }
    let mut markdown = Markdown::new(limit);
    write(&model, &mut markdown)?;
    Ok(Document::new(first_heading(&markdown.text), markdown.text))
}

pub fn parse(bytes: &[u8], format: Format) -> Result<model::Document, Failure> {
    anydoc::to_document(bytes, format).map_err(|error| match error {
        ConvertError::Encrypted => office::locked(),
        ConvertError::ResourceLimit { detail, .. } => {
            Failure::fatal(format!("the file is too large to read: {detail}")).hint("split it into smaller files")
        }
        error => Failure::fatal(format!("the file cannot be read as its name says: {error}"))
            .hint("open it and save it again, with no password"),
    })
}

/// The body, and then its notes.
pub fn write(model: &model::Document, markdown: &mut Markdown) -> Result<(), Failure> {
    let notes = model.notes.iter().map(|note| note.id.as_str()).zip(1..).collect();
    let writer = Writer { notes };
    writer.blocks(&model.blocks, markdown)?;
    for (note, number) in model.notes.iter().zip(1..) {
        markdown.paragraph(&format!("[^{number}]: {}", writer.flat(&note.blocks, markdown.limit)?.trim()))?;
    }
    Ok(())
}

/// The library puts a heading before each sheet, unless there is only one, and passes over the hidden ones.
fn sheets(bytes: &[u8], model: &model::Document, limit: usize) -> Result<Document, Failure> {
    let workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
    let all = workbook.map(|workbook| workbook.sheets_metadata().to_vec()).unwrap_or_default();
    let (shown, hidden): (Vec<_>, Vec<_>) = all.into_iter().partition(|sheet| sheet.visible == SheetVisible::Visible);
    let writer = Writer { notes: HashMap::new() };
    let mut parts = Vec::new();
    let mut room = limit;
    for blocks in model.blocks.chunk_by(|_, next| !matches!(next, Block::Heading { .. })) {
        let mut markdown = Markdown::new(room);
        writer.blocks(blocks, &mut markdown)?;
        room -= markdown.text.len();
        let name = first_heading(&markdown.text).or_else(|| Some(shown.first()?.name.clone()));
        parts.push(Part { place: name.map(Place::Sheet), text: markdown.text, scan: None });
    }
    let warnings = hidden.iter().map(|sheet| xlsx::hidden_sheet(&sheet.name)).collect();
    Ok(Document { warnings, ..Document::of_parts(None, parts) })
}

struct Writer<'a> {
    /// The number of each note, by its id.
    notes: HashMap<&'a str, usize>,
}

impl Writer<'_> {
    fn blocks(&self, blocks: &[Block], markdown: &mut Markdown) -> Result<(), Failure> {
        blocks.iter().try_for_each(|block| match block {
            Block::Heading { level, content, .. } => markdown.heading(usize::from(*level), &self.inlines(content)),
            Block::Paragraph(content) => markdown.paragraph(&self.inlines(content)),
            Block::List(list) => self.list(list, 0, markdown),
            Block::Table(table) => self.table(table, markdown),
            Block::BlockQuote(blocks) => self.blocks(blocks, markdown),
            Block::CodeBlock { text, .. } => markdown.paragraph(&format!("```\n{}\n```", text.trim_end())),
            Block::Math(tex) => markdown.paragraph(&format!("$${tex}$$")),
            Block::Rule => Ok(()),
        })
    }

    /// Blocks as the text of one cell or note.
    fn flat(&self, blocks: &[Block], limit: usize) -> Result<String, Failure> {
        let mut markdown = Markdown::new(limit);
        self.blocks(blocks, &mut markdown)?;
        let lines = markdown.text.lines().filter(|line| !line.is_empty() && !line.starts_with("| ---"));
        let unmarked = |line| str::strip_prefix(line, '#').and_then(|it| it.trim_start_matches('#').strip_prefix(' '));
        Ok(lines.map(|line| unmarked(line).unwrap_or(line)).collect::<Vec<_>>().join(" "))
    }

    fn list(&self, list: &List, level: usize, markdown: &mut Markdown) -> Result<(), Failure> {
        for (index, item) in (0..).zip(&list.items) {
            let marker = match &item.marker_label {
                _ if !list.ordered() => "-".to_owned(),
                Some(label) => label.clone(),
                None => list.marker.label(list.start.saturating_add(index)),
            };
            let mut marker = Some(marker);
            for block in &item.blocks {
                match block {
                    Block::List(inner) => self.list(inner, level + 1, markdown)?,
                    Block::Paragraph(content) => {
                        markdown.item(level, marker.take().as_deref().unwrap_or(" "), &self.inlines(content))?
                    }
                    other => self.blocks(std::slice::from_ref(other), markdown)?,
                }
            }
        }
        Ok(())
    }

    fn table(&self, source: &model::Table, markdown: &mut Markdown) -> Result<(), Failure> {
        let is_layout = matches!(source.kind, TableKind::Layout) || source.is_single_cell();
        let mut table = Table::new(markdown.limit);
        let mut merges = Vec::new();
        for (row, slots) in source.grid.iter().enumerate() {
            for (column, slot) in slots.iter().enumerate() {
                let CellSlot::Origin(cell) = slot else { continue };
                if is_layout {
                    self.blocks(&cell.blocks, markdown)?;
                    continue;
                }
                table.add(row, column, &self.flat(&cell.blocks, markdown.limit)?)?;
                let [more_rows, more_columns] = [cell.row_span, cell.col_span].map(|span| span.max(1) as usize - 1);
                if more_rows + more_columns > 0 {
                    merges.push(Merge { rows: row..=row + more_rows, columns: column..=column + more_columns });
                }
            }
        }
        table.fill(&merges)?;
        markdown.sheet(&table)
    }

    /// Bold and italics are dropped, since they change no meaning and would cut words in two.
    fn inlines(&self, inlines: &[Inline]) -> String {
        let is_struck = |inline: &Inline| matches!(inline, Inline::Text { style, .. } if style.strike);
        let mut line = String::new();
        for run in inlines.chunk_by(|a, b| is_struck(a) == is_struck(b)) {
            let text: String = run.iter().map(|inline| self.inline(inline)).collect();
            match text.trim() {
                words if is_struck(&run[0]) && !words.is_empty() => {
                    line.push_str(&text.replacen(words, &format!("~~{words}~~"), 1))
                }
                _ => line.push_str(&text),
            }
        }
        line
    }

    fn inline(&self, inline: &Inline) -> String {
        match inline {
            Inline::Text { text, .. } => text.clone(),
            Inline::Link { content, target } => match (self.inlines(content), target) {
                (text, LinkTarget::External(url)) if !url.contains(text.trim()) => format!("[{text}]({url})"),
                (text, _) => text,
            },
            Inline::Image { alt, .. } if !alt.trim().is_empty() => format!("![{}]", alt.trim()),
            Inline::NoteRef(id) => self.notes.get(id.as_str()).map(|number| format!("[^{number}]")).unwrap_or_default(),
            Inline::LineBreak => "\n".into(),
            Inline::Math(tex) => format!("${tex}$"),
            Inline::Checkbox(ticked) => format!("{} ", model::checkbox_text(*ticked)),
            Inline::Image { .. } | Inline::Anchor(_) => String::new(),
        }
    }
}
