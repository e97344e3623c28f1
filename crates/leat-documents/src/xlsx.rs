//! Excel workbooks: a heading and a table for each sheet.

use std::io::Cursor;

use calamine::{DataRef, Reader, SheetType, Xlsx, XlsxError};
use leat_core::effect::Failure;

use crate::Document;
use crate::markdown::{Markdown, Table};
use crate::office::{self, Package};

pub fn read(bytes: &[u8], limit: usize) -> Result<Document, Failure> {
    let title = Package::open(bytes, ".xlsx", limit)?.title();
    let unreadable = |error: XlsxError| office::unreadable(".xlsx", error);
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut markdown = Markdown::new(limit);
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    for sheet in sheets {
        // The cells are streamed, so that one far from the rest costs nothing.
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(unreadable)?;
        let mut table = Table::new(limit);
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let (row, column) = cell.get_position();
            table.add(row as usize, column as usize, &cell_text(cell.get_value()))?;
        }
        if !table.is_empty() {
            markdown.heading(1, &sheet.name)?;
            markdown.sheet(&table)?;
        }
    }
    Ok(Document::new(title, markdown.text))
}

/// A cell's value, with dates and times in ISO order.
pub fn cell_text(cell: &DataRef<'_>) -> String {
    match cell {
        DataRef::DateTime(time) if time.is_datetime() => match time.to_ymd_hms_milli() {
            (.., hour, minute, second, _) if time.as_f64() < 1.0 => format!("{hour:02}:{minute:02}:{second:02}"),
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        // A spreadsheet shows 15 digits, and the rest is noise from its sums.
        DataRef::Float(number) if number.fract() != 0.0 => {
            format!("{number:.14e}").parse().unwrap_or(*number).to_string()
        }
        other => calamine::Data::from(other.clone()).to_string(),
    }
}
