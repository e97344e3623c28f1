//! Excel workbooks: a heading and a table for each sheet.

mod layout;
mod styles;

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use leat_core::effect::{Failure, Place};
use leat_core::print;

use self::layout::Layout;
use self::styles::Styles;
use crate::document::numbered;
use crate::markdown::{Markdown, Table, check_size};
use crate::office::{self, Package, Xml, attribute};
use crate::{Document, Part};

pub fn read(bytes: &[u8], limit: usize) -> Result<Document, Failure> {
    let mut package = Package::open(bytes, ".xlsx", limit)?;
    let unreadable = |error: XlsxError| office::unreadable(".xlsx", error);
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let styles = Styles::read(&mut package)?;
    let parts = sheet_parts(&mut package)?;
    let mut document = Document::of_parts(package.title(), Vec::new());
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    for sheet in sheets {
        if sheet.visible != SheetVisible::Visible {
            document.warnings.push(hidden_sheet(&sheet.name));
            continue;
        }
        let layout = Layout::read(&mut package, parts.get(&sheet.name).map_or("", String::as_str), &styles)?;
        // The cells are streamed, so that one far from the rest costs nothing.
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(unreadable)?;
        let mut table = Table::new(limit);
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let (row, column) = cell.get_position();
            let style = layout.styles.get(&(row, column)).copied();
            table.add(row as usize, column as usize, &styles.show(style, cell.get_value()))?;
        }
        table.fill(&layout.merges)?;
        document.warnings.extend(leave_out_hidden(&mut table, &layout, &sheet.name));
        if !table.is_empty() {
            let mut markdown = Markdown::new(limit);
            markdown.heading(1, &sheet.name)?;
            markdown.sheet(&table)?;
            document.parts.push(Part { place: Some(Place::Sheet(sheet.name)), text: markdown.text, scan: None });
            check_size(document.bytes(), limit)?;
        }
    }
    Ok(document)
}

pub fn hidden_sheet(name: &str) -> String {
    format!("the hidden sheet `{name}` is left out")
}

/// Gives a warning for each kind of thing that the sheet holds and its table does not.
fn leave_out_hidden(table: &mut Table, layout: &Layout, sheet: &str) -> Vec<String> {
    let (rows, columns) = table.hide(&layout.hidden_rows, &layout.hidden_columns);
    let rows = (!rows.is_empty()).then(|| numbered("row", rows, |row| (row + 1).to_string()));
    let columns = (!columns.is_empty()).then(|| numbered("column", columns, layout::column_name));
    let mut warnings: Vec<_> = rows
        .into_iter()
        .chain(columns)
        .map(|what| format!("sheet `{sheet}` is read without its hidden {what}"))
        .collect();
    if layout.uncalculated > 0 {
        let formulas = print::count(layout.uncalculated, "formula");
        warnings.push(format!("sheet `{sheet}` has {formulas} with no result; open the workbook and save it again"));
    }
    warnings
}

/// The part that holds each sheet, by its name.
fn sheet_parts(package: &mut Package<'_>) -> Result<HashMap<String, String>, Failure> {
    let targets = package.targets("xl/workbook.xml")?;
    let mut parts = HashMap::new();
    package.walk("xl/workbook.xml", &[], |xml| {
        if let Xml::Open("sheet", tag) = xml {
            parts.extend(attribute(tag, "name").zip(attribute(tag, "id").and_then(|id| targets.get(&id).cloned())));
        }
        Ok(())
    })?;
    Ok(parts)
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
