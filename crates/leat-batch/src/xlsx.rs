//! A batch in a workbook: the visible sheet whose header names the flow's inputs.

use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, Reader, Xlsx, XlsxError};
use leat_project::Problem;

use crate::rows::{Columns, Row, Sink};
use crate::table::HEADER_WITHIN;

type Workbook = Xlsx<BufReader<File>>;

/// A row's number and cells, and the columns of those that hold an error such as `#N/A`.
struct SheetRow {
    number: usize,
    cells: Vec<String>,
    errors: Vec<usize>,
}

pub fn read(file: File, columns: &Columns, sink: Sink<'_>) -> Result<(), Problem> {
    let unreadable = |error: XlsxError| {
        Problem::invalid(format!("cannot be read as a workbook: {error}"))
            .hint("save it again as .xlsx, with no password")
    };
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(unreadable)?;
    let mut best: Option<(String, usize, Vec<String>)> = None;
    let mut rival = None;
    let visible = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == calamine::SheetVisible::Visible);
    for sheet in visible.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut top = Vec::new();
        // A sheet that is a chart has no cells to read.
        let _ = each_row(&mut workbook, &sheet, &mut |row| {
            top.push(row.cells);
            top.len() < HEADER_WITHIN
        });
        let Some(at) = columns.find_header(&top) else { continue };
        let matching = Some(columns.matching_names(&top[at]));
        let so_far = best.as_ref().map(|(_, _, names)| columns.matching_names(names));
        if matching > so_far {
            best = Some((sheet, at, top.swap_remove(at)));
            rival = None;
        } else if matching == so_far && matching > Some(0) {
            rival = Some(sheet);
        }
    }
    let Some((sheet, above, names)) = best else { return Ok(()) };
    if let Some(rival) = rival {
        return Err(Problem::invalid(format!("has the inputs on two sheets, `{sheet}` and `{rival}`"))
            .hint("hide or remove one"));
    }
    let header = columns.header(&names)?;
    let mut seen = 0;
    let mut last = 0;
    let read = each_row(&mut workbook, &sheet, &mut |SheetRow { number, mut cells, errors }| {
        seen += 1;
        last = number;
        // Notes beside the table belong to no column.
        cells.truncate(names.len());
        let broken = errors.into_iter().find(|column| header.has_input_at(*column));
        let inputs = match broken {
            _ if seen <= above + 1 => None,
            Some(column) => {
                Some(Err(Problem::invalid(format!("in row {number}, `{}` is {}", names[column], cells[column]))
                    .hint("correct its formula")))
            }
            None if cells.iter().map(String::len).sum::<usize>() > columns.max_row_bytes => {
                let message = format!("row {number} is longer than {} bytes", columns.max_row_bytes);
                Some(Err(Problem::invalid(message).hint(leat_core::limits::raise("file_bytes"))))
            }
            None => header.row(&cells, number),
        };
        inputs.is_none_or(|inputs| sink(Row { number, inputs }))
    });
    if let Err(error) = read {
        sink(Row { number: last + 1, inputs: Err(unreadable(error)) });
    }
    Ok(())
}

/// Streams the cells, so that one far from the rest costs nothing.
fn each_row(workbook: &mut Workbook, sheet: &str, take: &mut dyn FnMut(SheetRow) -> bool) -> Result<(), XlsxError> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let mut open: Option<SheetRow> = None;
    while let Some(cell) = reader.next_cell()? {
        let number = cell.get_position().0 as usize + 1;
        let column = cell.get_position().1 as usize;
        if open.take_if(|row| row.number != number).is_some_and(|row| !take(row)) {
            return Ok(());
        }
        if !matches!(cell.get_value(), DataRef::Empty) && column < 1 << 14 {
            let row = open.get_or_insert_with(|| SheetRow { number, cells: Vec::new(), errors: Vec::new() });
            row.cells.resize(row.cells.len().max(column + 1), String::new());
            row.cells[column] = leat_documents::cell_text(cell.get_value());
            row.errors.extend(matches!(cell.get_value(), DataRef::Error(_)).then_some(column));
        }
    }
    open.map(take);
    Ok(())
}
