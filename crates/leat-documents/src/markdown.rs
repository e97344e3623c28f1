//! Writes light Markdown, up to a limit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use leat_core::effect::Failure;
use leat_core::limits;

/// Word's lists have nine levels.
const MAX_LIST_LEVEL: usize = 8;

/// How many rows above a sheet's header may be captions.
const MAX_CAPTIONS: usize = 5;

pub struct Markdown {
    pub text: String,
    pub limit: usize,
    in_list: bool,
}

/// Holds only the cells that have text, so that empty rows and columns cost nothing and are left out.
pub struct Table {
    rows: BTreeMap<usize, Row>,
    bytes: usize,
    limit: usize,
}

/// Each cell with its column, from left to right.
type Row = Vec<(usize, String)>;

/// Cells that are shown as one.
pub struct Merge {
    pub rows: RangeInclusive<usize>,
    pub columns: RangeInclusive<usize>,
}

impl Markdown {
    pub fn new(limit: usize) -> Markdown {
        Markdown { text: String::new(), limit, in_list: false }
    }

    pub fn paragraph(&mut self, text: &str) -> Result<(), Failure> {
        if text.trim().is_empty() {
            return Ok(());
        }
        self.in_list = false;
        self.push("\n\n", text.trim())
    }

    pub fn heading(&mut self, level: usize, text: &str) -> Result<(), Failure> {
        match one_line(text) {
            text if text.is_empty() => Ok(()),
            text => self.paragraph(&format!("{} {text}", "#".repeat(level.clamp(1, 6)))),
        }
    }

    /// An item of a list, whose outermost level is 0.
    pub fn item(&mut self, level: usize, marker: &str, text: &str) -> Result<(), Failure> {
        let text = one_line(text);
        if text.is_empty() {
            return Ok(());
        }
        let gap = if std::mem::replace(&mut self.in_list, true) { "\n" } else { "\n\n" };
        self.push(gap, &format!("{}{marker} {text}", "   ".repeat(level.min(MAX_LIST_LEVEL))))
    }

    /// The first row is the header.
    pub fn table(&mut self, table: &Table) -> Result<(), Failure> {
        self.rows(&Vec::from_iter(table.rows.values()))
    }

    /// A table whose header may have captions above it, each alone in its row.
    pub fn sheet(&mut self, table: &Table) -> Result<(), Failure> {
        let rows = Vec::from_iter(table.rows.values());
        let header = rows.iter().take(MAX_CAPTIONS + 1).position(|row| row.len() > 1).unwrap_or(0);
        let captions = rows[..header].iter().take_while(|row| row[0].0 <= rows[header][0].0).count();
        for row in &rows[..captions] {
            self.paragraph(&row[0].1)?;
        }
        self.rows(&rows[captions..])
    }

    fn rows(&mut self, rows: &[&Row]) -> Result<(), Failure> {
        let columns: BTreeSet<usize> = rows.iter().copied().flatten().map(|(column, _)| *column).collect();
        for (index, row) in rows.iter().enumerate() {
            let mut line = String::from("|");
            let mut cells = row.iter().peekable();
            for column in &columns {
                let text = cells.next_if(|(at, _)| at == column).map_or("", |(_, text)| text);
                line.extend([" ", &text.replace('|', "\\|"), " |"]);
            }
            if index == 0 {
                self.paragraph(&line)?;
                line = format!("|{}", " --- |".repeat(columns.len()));
            }
            self.push("\n", &line)?;
        }
        Ok(())
    }

    fn push(&mut self, gap: &str, text: &str) -> Result<(), Failure> {
        let gap = if self.text.is_empty() { "" } else { gap };
        check_size(self.text.len() + gap.len() + text.len(), self.limit)?;
        self.text.extend([gap, text]);
        Ok(())
    }
}

impl Table {
    pub fn new(limit: usize) -> Table {
        Table { rows: BTreeMap::new(), bytes: 0, limit }
    }

    pub fn add(&mut self, row: usize, column: usize, text: &str) -> Result<(), Failure> {
        let text = one_line(text);
        if text.is_empty() {
            return Ok(());
        }
        self.bytes += text.len() + " | ".len();
        check_size(self.bytes, self.limit)?;
        let cells = self.rows.entry(row).or_default();
        if let Err(at) = cells.binary_search_by_key(&column, |(column, _)| *column) {
            cells.insert(at, (column, text));
        }
        Ok(())
    }

    /// Repeats a merged cell in each row and column that it covers and that holds something, so that a row can be read
    /// alone. A caption, which has a row to itself, is not repeated.
    pub fn fill(&mut self, merges: &[Merge]) -> Result<(), Failure> {
        let used: BTreeSet<usize> = self.rows.values().flatten().map(|(column, _)| *column).collect();
        for Merge { rows, columns } in merges.iter().filter(|it| !it.rows.is_empty() && !it.columns.is_empty()) {
            let Some(first) = self.rows.get(rows.start()) else { continue };
            let Ok(at) = first.binary_search_by_key(columns.start(), |(column, _)| *column) else { continue };
            let text = first[at].1.clone();
            let is_caption = first.len() == 1;
            let covered: Vec<usize> = self.rows.range(rows.clone()).map(|(row, _)| *row).collect();
            for row in covered.into_iter().filter(|row| !is_caption || row != rows.start()) {
                used.range(columns.clone()).try_for_each(|column| self.add(row, *column, &text))?;
            }
        }
        Ok(())
    }

    /// Takes out these rows and columns, and gives those of them that held something.
    pub fn hide(&mut self, rows: &BTreeSet<usize>, columns: &BTreeSet<usize>) -> (Vec<usize>, BTreeSet<usize>) {
        let lost_rows = rows.iter().copied().filter(|row| self.rows.remove(row).is_some()).collect();
        let mut lost_columns = BTreeSet::new();
        self.rows.retain(|_, cells| {
            lost_columns.extend(cells.extract_if(.., |(column, _)| columns.contains(column)).map(|(column, _)| column));
            !cells.is_empty()
        });
        (lost_rows, lost_columns)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

pub fn check_size(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes > limit {
        return Err(Failure::fatal(format!("the text is larger than {limit} bytes")).hint(limits::raise("text_bytes")));
    }
    Ok(())
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first `#` line outside fenced code.
pub fn first_heading(text: &str) -> Option<String> {
    let mut fenced = false;
    text.lines().find_map(|line| {
        fenced ^= line.starts_with("```") || line.starts_with("~~~");
        let heading = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
        (!fenced).then(|| heading.trim().trim_matches('*').to_owned())
    })
}
