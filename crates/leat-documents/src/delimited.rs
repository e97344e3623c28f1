//! CSV and TSV.

use csv::{ByteRecord, ReaderBuilder};
use leat_core::effect::Failure;

use crate::Document;
use crate::markdown::{Markdown, Table};

const SAMPLE_ROWS: usize = 20;

/// Of delimiters that fit equally well, the last is taken.
pub fn read(text: &str, delimiters: &[u8], limit: usize) -> Result<Document, Failure> {
    let delimiter = delimiters.iter().copied().max_by_key(|delimiter| fit(text, *delimiter)).unwrap_or(b',');
    // A stray quote would swallow the rows after it, so in such a file quotes are text.
    let mut table = Table::new(limit);
    let mut reader = builder(delimiter).quoting(has_no_stray_quote(text, delimiter)).from_reader(text.as_bytes());
    for (row, record) in reader.records().enumerate() {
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

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder
}

fn has_no_stray_quote(text: &str, delimiter: u8) -> bool {
    let (mut reader, mut record) = (builder(delimiter).from_reader(text.as_bytes()), ByteRecord::new());
    let mut began = 0;
    while reader.read_byte_record(&mut record).unwrap_or(false) {
        let ended = reader.position().byte() as usize;
        if !is_well_quoted(&text.as_bytes()[began..ended], &record) {
            return false;
        }
        began = ended;
    }
    true
}

/// Whether each cell that begins with a quote ends with its closing one. The library forgives a cell that does not, and
/// drops its quotes. `raw` is what the record was read from.
pub fn is_well_quoted(raw: &[u8], record: &ByteRecord) -> bool {
    let mut rest = &raw[raw.iter().take_while(|byte| **byte == b'\n').count()..];
    record.iter().all(|cell| {
        let mut written = cell.to_vec();
        if rest.starts_with(b"\"") {
            let doubled = cell.iter().flat_map(|byte| std::iter::repeat_n(*byte, if *byte == b'"' { 2 } else { 1 }));
            written = [b'"'].into_iter().chain(doubled).chain([b'"']).collect();
        }
        // Spaces after the closing quote do no harm.
        let is_padded = || rest.starts_with(&[written[..written.len() - 1].trim_ascii_end(), b"\""].concat());
        let is_well = rest.starts_with(&written) || is_padded();
        rest = rest.get(written.len() + 1..).unwrap_or_default();
        is_well
    })
}

/// How many rows are as wide as the first that splits, and that width. Decimal commas do not split a header.
fn fit(text: &str, delimiter: u8) -> (usize, usize) {
    let rows = builder(delimiter).from_reader(text.as_bytes()).into_records();
    let widths: Vec<usize> = rows.take(SAMPLE_ROWS).flatten().map(|row| row.len()).collect();
    let header = widths.iter().copied().find(|width| *width > 1).unwrap_or(0);
    (widths.iter().filter(|width| **width == header).count(), header)
}
