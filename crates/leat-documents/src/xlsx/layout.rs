//! What a sheet says of its cells beside their values. Rows and columns count from 0.

use std::collections::{BTreeSet, HashMap};

use leat_core::effect::Failure;
use quick_xml::events::BytesStart;

use super::styles::Styles;
use crate::markdown::Merge;
use crate::office::{Package, Xml, attribute, number};

/// As many as Excel has.
const MAX_COLUMNS: usize = 16_384;

#[derive(Default)]
pub struct Layout {
    /// By row and column, for the cells whose style changes their text.
    pub styles: HashMap<(u32, u32), usize>,
    pub merges: Vec<Merge>,
    pub hidden_rows: BTreeSet<usize>,
    pub hidden_columns: BTreeSet<usize>,
    /// How many formulas were saved with no result, as libraries save them.
    pub uncalculated: usize,
}

impl Layout {
    pub fn read(package: &mut Package<'_>, part: &str, styles: &Styles) -> Result<Layout, Failure> {
        let mut layout = Layout::default();
        // Counted from 1, as in the file, which may leave out the place of a row or cell that follows the last.
        let mut row = 0;
        let mut column = 0;
        let mut lacks_result = false;
        let mut may_be_empty = false;
        let mut in_value = false;
        package.walk(part, &["extLst"], |xml| {
            match xml {
                Xml::Open("col", tag) if is_hidden(tag) => {
                    let [first, last] = ["min", "max"].map(|key| number(tag, key).unwrap_or(1).clamp(1, MAX_COLUMNS));
                    layout.hidden_columns.extend(first - 1..last);
                }
                Xml::Open("row", tag) => {
                    row = number(tag, "r").unwrap_or(row + 1).max(1);
                    column = 0;
                    layout.hidden_rows.extend(is_hidden(tag).then_some(row - 1));
                }
                Xml::Open("c", tag) => {
                    column = attribute(tag, "r").and_then(|name| position(&name)).map_or(column, |it| it.1) + 1;
                    may_be_empty = attribute(tag, "t").is_some_and(|kind| kind == "str");
                    if let Some(style) = number(tag, "s").filter(|style| styles.changes_text(*style)) {
                        layout.styles.insert((row.saturating_sub(1) as u32, column as u32 - 1), style);
                    }
                }
                Xml::Open("f", _) => lacks_result = !may_be_empty,
                Xml::Open("v", _) => in_value = true,
                Xml::Text(_) if in_value => lacks_result = false,
                Xml::Close("c") => {
                    layout.uncalculated += usize::from(std::mem::take(&mut lacks_result));
                    in_value = false;
                }
                Xml::Open("mergeCell", tag) => layout.merges.extend(attribute(tag, "ref").and_then(|it| merge(&it))),
                _ => {}
            }
            Ok(())
        })?;
        Ok(layout)
    }
}

fn is_hidden(tag: &BytesStart<'_>) -> bool {
    matches!(attribute(tag, "hidden").as_deref(), Some("1" | "true"))
}

/// `A2:B4`
fn merge(range: &str) -> Option<Merge> {
    let (first, last) = range.split_once(':')?;
    let (top, left) = position(first)?;
    let (bottom, right) = position(last)?;
    Some(Merge { rows: top..=bottom, columns: left..=right })
}

/// The row and column of `B4`.
fn position(name: &str) -> Option<(usize, usize)> {
    let (letters, digits) = name.split_at(name.find(|it: char| !it.is_ascii_uppercase()).filter(|at| *at <= 3)?);
    let column = letters.bytes().fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1);
    digits.parse::<usize>().ok()?.checked_sub(1).zip(column.checked_sub(1))
}

pub fn column_name(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map(column_name).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
