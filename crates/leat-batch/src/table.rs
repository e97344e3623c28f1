//! Rows of cells as inputs, whatever file they came from.

use leat_core::diagnostic::nearest;
use leat_core::input::Input;
use leat_core::{Map, Type, print};
use leat_project::Problem;

use crate::rows::Columns;

/// How far down a header is looked for, below titles and notes.
pub const HEADER_WITHIN: usize = 30;

/// The input that each column holds.
pub struct Header<'a> {
    inputs: Vec<Option<&'a Input>>,
    cells: Vec<String>,
    /// How many columns there are up to the last that has a name.
    named: usize,
    /// With `;`, the file's numbers may be written `1.234,5`. A workbook has none.
    pub separator: Option<u8>,
}

/// `Order ID` and `order-id` are both `order_id`.
fn normal(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn last_filled(cells: &[String]) -> Option<usize> {
    cells.iter().rposition(|cell| !cell.trim().is_empty())
}

fn digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn may_be_thousands(before: &str, after: &str) -> bool {
    after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0')
}

impl Columns {
    fn named(&self, cell: &str) -> Option<&Input> {
        let exact = self.inputs.iter().find(|input| &*input.name == cell.trim());
        exact.or_else(|| self.inputs.iter().find(|input| normal(&input.name) == normal(cell)))
    }

    /// How much like a header a row is.
    pub fn matching_names(&self, cells: &[String]) -> usize {
        cells.iter().filter(|cell| self.named(cell).is_some()).count()
    }

    /// The first of the likeliest rows, or else the first of the widest.
    pub fn find_header(&self, rows: &[Vec<String>]) -> Option<usize> {
        let width = |cells: &[String]| cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        let rank = |cells: &[String]| (self.matching_names(cells), width(cells).min(2));
        rows.iter()
            .enumerate()
            .rev()
            .filter(|(_, cells)| width(cells) > 0)
            .max_by_key(|(_, cells)| rank(cells))
            .map(|(at, _)| at)
    }

    pub fn header(&self, cells: &[String]) -> Result<Header<'_>, Problem> {
        let inputs: Vec<_> = cells.iter().map(|cell| self.named(cell)).collect();
        let times = |input: &Input| inputs.iter().flatten().filter(|it| it.name == input.name).count();
        if let Some(twice) = self.inputs.iter().find(|input| times(input) > 1) {
            return Err(Problem::invalid(format!("has two columns for `{}`", twice.name)).hint("rename or remove one"));
        }
        let none = inputs.iter().all(Option::is_none);
        let missing: Vec<_> = self
            .inputs
            .iter()
            .filter(|input| times(input) == 0 && (input.required || none))
            .map(|it| &it.name)
            .collect();
        if !missing.is_empty() {
            let found = print::list(
                cells.iter().filter(|cell| !cell.trim().is_empty()).map(|cell| print::excerpt(cell, 40)),
                "and",
            );
            let hint =
                format!("its header seems to be {found}; name each column after an input, or give the input with `-i`");
            return Err(Problem::invalid(format!("has no column {}", print::list(missing, "or"))).hint(hint));
        }
        let unfilled = || self.inputs.iter().filter(|input| times(input) == 0).map(|input| &*input.name);
        for (cell, _) in cells.iter().zip(&inputs).filter(|(_, input)| input.is_none()) {
            if let Some(meant) = nearest(cell.trim(), unfilled()) {
                let cell = print::excerpt(cell.trim(), 40);
                (self.warn)(&format!(
                    "the column `{cell}` is passed over, and none is named `{meant}`; is one misspelled?"
                ));
            }
        }
        let named = last_filled(cells).map_or(0, |at| at + 1);
        Ok(Header { inputs, cells: cells.to_vec(), named, separator: None })
    }
}

impl Header<'_> {
    pub fn has_input_at(&self, column: usize) -> bool {
        self.inputs.get(column).is_some_and(Option::is_some)
    }

    /// `None` for a row that is empty, or is the header again. An empty cell gives no input.
    pub fn row(&self, cells: &[String], number: usize) -> Option<Result<Map, Problem>> {
        let last = last_filled(cells)?;
        let named = self.named;
        if cells == self.cells {
            return None;
        }
        // Columns with no name may hold notes, but they are also where a value that was split pushes the others.
        let is_pushed = || !cells[named].trim().is_empty() && self.splits_thousands(cells);
        if last >= named && (cells.len() > self.cells.len() || is_pushed()) {
            let message = format!("row {number} has {} cells, and the header names {named}", last + 1);
            return Some(Err(Problem::invalid(message).hint("put a value that holds the separator in double quotes")));
        }
        let filled = self
            .inputs
            .iter()
            .zip(cells)
            .filter_map(|(input, cell)| Some(((*input)?, cell.trim())))
            .filter(|(_, cell)| !cell.is_empty());
        Some(filled.map(|(input, cell)| Ok((input.name.clone(), self.value(input, cell, number)?.into()))).collect())
    }

    /// Whether a number's cell and the next may be the halves of `1,234`.
    fn splits_thousands(&self, cells: &[String]) -> bool {
        let are_halves = |first: &str, second: &str| {
            let thousands = first.trim().trim_start_matches('-');
            let rest = second.split('.').next().unwrap_or_default();
            digits(thousands) && digits(rest) && may_be_thousands(thousands, rest)
        };
        let is_number = |input: &Option<&Input>| input.is_some_and(|input| input.ty == Type::Number);
        let mut pairs = self.inputs.iter().zip(cells.windows(2));
        self.separator == Some(b',') && pairs.any(|(input, pair)| is_number(input) && are_halves(&pair[0], &pair[1]))
    }

    fn value(&self, input: &Input, cell: &str, number: usize) -> Result<String, Problem> {
        match cell
            .trim_start_matches('-')
            .split_once([',', '.'])
            .filter(|_| input.ty == Type::Number && self.separator == Some(b';'))
        {
            Some((whole, rest)) if digits(whole) && digits(rest) => {
                if may_be_thousands(whole, rest) {
                    let message = format!(
                        "in row {number}, `{}` is \"{cell}\", whose mark may be decimal or for thousands",
                        input.name
                    );
                    return Err(Problem::invalid(message)
                        .hint("save the file as .xlsx, or with commas between cells and points in numbers"));
                }
                Ok(cell.replace(',', "."))
            }
            _ => Ok(cell.to_owned()),
        }
    }
}
