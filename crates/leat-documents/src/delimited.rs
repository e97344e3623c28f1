//! CSV and TSV.

use csv::{ReaderBuilder, StringRecord};
use leat_core::effect::Failure;

use crate::Document;
use crate::markdown::{Markdown, Table};

const SAMPLE_ROWS: usize = 20;

/// Of delimiters that fit equally well, the last is taken.
pub fn read(text: &str, delimiters: &[u8], limit: usize) -> Result<Document, Failure> {
    let delimiter = delimiters.iter().copied().max_by_key(|delimiter| fit(text, *delimiter)).unwrap_or(b',');
    let mut table = Table::new(limit);
    let mut rest = text;
    let mut row = 0;
    while !rest.is_empty() {
        let mut reader = builder(delimiter).from_reader(rest.as_bytes());
        let mut record = StringRecord::new();
        let mut began = 0;
        let mut resume_at = rest.len();
        while resume_at == rest.len() && reader.read_record(&mut record).map_err(|error| unreadable(row, error))? {
            let ended = reader.position().byte() as usize;
            let raw = rest[began..ended].trim_start_matches('\n');
            let swallows = |column: &usize| record.get(*column).is_some_and(|cell| cell.contains('\n'));
            // That line's quotes are then text, and the lines after it are read again.
            if stray_quotes(raw.as_bytes(), delimiter).iter().any(swallows) {
                let line = raw.lines().next().unwrap_or_default();
                resume_at = ended - raw.len() + line.len();
                record = line.split(char::from(delimiter)).collect();
            }
            record.iter().enumerate().try_for_each(|(column, cell)| table.add(row, column, cell))?;
            began = ended;
            row += 1;
        }
        rest = &rest[resume_at..];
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

fn unreadable(row: usize, error: csv::Error) -> Failure {
    Failure::fatal(format!("row {} cannot be read: {error}", row + 1)).hint("save it again as UTF-8 CSV")
}

/// The columns of a record whose cell begins with a quote and does not end with its closing one. The library forgives
/// that, and drops the quotes or takes in the lines that follow.
pub fn stray_quotes(raw: &[u8], delimiter: u8) -> Vec<usize> {
    enum At {
        Start,
        Plain,
        Quoted,
        Closed,
        SpaceAfter,
    }
    let mut at = At::Start;
    let mut column = 0;
    let mut strays = Vec::new();
    for byte in raw {
        at = match (at, byte) {
            (At::Quoted, b'"') => At::Closed,
            (At::Quoted, _) | (At::Start | At::Closed, b'"') => At::Quoted,
            _ if *byte == delimiter => {
                column += 1;
                At::Start
            }
            (At::Start, b'\n') => At::Start,
            (At::Closed | At::SpaceAfter, b' ' | b'\t' | b'\n') => At::SpaceAfter,
            (At::Closed | At::SpaceAfter, _) => {
                strays.push(column);
                At::Plain
            }
            (At::Start | At::Plain, _) => At::Plain,
        };
    }
    strays.extend(matches!(at, At::Quoted).then_some(column));
    strays
}

/// How many rows are as wide as the first that splits, and that width. Decimal commas do not split a header.
fn fit(text: &str, delimiter: u8) -> (usize, usize) {
    let rows = builder(delimiter).from_reader(text.as_bytes()).into_records();
    let widths: Vec<usize> = rows.take(SAMPLE_ROWS).flatten().map(|row| row.len()).collect();
    let header = widths.iter().copied().find(|width| *width > 1).unwrap_or(0);
    (widths.iter().filter(|width| **width == header).count(), header)
}
