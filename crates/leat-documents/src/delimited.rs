//! CSV and TSV.

use csv::{Reader, ReaderBuilder};
use leat_core::effect::Failure;

use crate::Document;
use crate::markdown::{Markdown, Table};

const SAMPLE_ROWS: usize = 20;

/// Of delimiters that fit equally well, the last is taken.
pub fn read(text: &str, delimiters: &[u8], limit: usize) -> Result<Document, Failure> {
    let delimiter = delimiters.iter().copied().max_by_key(|delimiter| fit(text, *delimiter)).unwrap_or(b',');
    let mut table = Table::new(limit);
    for (row, record) in reader(text, delimiter).records().enumerate() {
        let record = record.map_err(|error| {
            Failure::fatal(format!("row {} cannot be read: {error}", row + 1)).hint("save it again as UTF-8 CSV")
        })?;
        for (column, cell) in record.iter().enumerate() {
            table.add(row, column, cell)?;
        }
    }
    let mut markdown = Markdown::new(limit);
    markdown.sheet(&table)?;
    Ok(Document::new(None, markdown.text))
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// How many rows are as wide as the first that splits, and that width. Decimal commas do not split a header.
fn fit(text: &str, delimiter: u8) -> (usize, usize) {
    let widths: Vec<usize> =
        reader(text, delimiter).records().take(SAMPLE_ROWS).flatten().map(|row| row.len()).collect();
    let header = widths.iter().copied().find(|width| *width > 1).unwrap_or(0);
    (widths.iter().filter(|width| **width == header).count(), header)
}
