//! Writes light Markdown, up to a limit.

use std::collections::BTreeSet;

use leat_core::effect::Failure;
use leat_core::limits;

/// Word's lists have nine levels.
const MAX_LIST_LEVEL: usize = 8;

/// How many rows above a sheet's header may be captions.
const MAX_CAPTIONS: usize = 5;

pub struct Markdown {
    pub text: String,
    limit: usize,
    in_list: bool,
}

/// Holds only the cells that have text, so that empty rows and columns cost nothing and are left out.
pub struct Table {
    rows: Vec<Vec<(usize, String)>>,
    row_number: Option<usize>,
    bytes: usize,
    limit: usize,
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

    /// An item of a list, whose outermost level is 0. It has a bullet if it has no number.
    pub fn item(&mut self, level: usize, number: Option<usize>, text: &str) -> Result<(), Failure> {
        let text = one_line(text);
        if text.is_empty() {
            return Ok(());
        }
        let gap = if std::mem::replace(&mut self.in_list, true) { "\n" } else { "\n\n" };
        let marker = number.map_or("-".to_owned(), |number| format!("{number}."));
        self.push(gap, &format!("{}{marker} {text}", "   ".repeat(level.min(MAX_LIST_LEVEL))))
    }

    /// The first row is the header.
    pub fn table(&mut self, table: &Table) -> Result<(), Failure> {
        self.rows(&table.rows)
    }

    /// A table whose header may have captions above it, each alone in its row.
    pub fn sheet(&mut self, table: &Table) -> Result<(), Failure> {
        let header = table.rows.iter().take(MAX_CAPTIONS + 1).position(|row| row.len() > 1).unwrap_or(0);
        let captions = table.rows[..header].iter().take_while(|row| row[0].0 <= table.rows[header][0].0).count();
        for row in &table.rows[..captions] {
            self.paragraph(&row[0].1)?;
        }
        self.rows(&table.rows[captions..])
    }

    fn rows(&mut self, rows: &[Vec<(usize, String)>]) -> Result<(), Failure> {
        let columns: BTreeSet<usize> = rows.iter().flatten().map(|(column, _)| *column).collect();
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
        Table { rows: Vec::new(), row_number: None, bytes: 0, limit }
    }

    /// Cells come row by row.
    pub fn add(&mut self, row: usize, column: usize, text: &str) -> Result<(), Failure> {
        let text = one_line(text);
        if text.is_empty() {
            return Ok(());
        }
        self.bytes += text.len() + " | ".len();
        check_size(self.bytes, self.limit)?;
        let same_row = self.row_number.replace(row) == Some(row);
        match self.rows.last_mut() {
            Some(cells) if same_row && cells.last().is_some_and(|(last, _)| *last < column) => {
                cells.push((column, text))
            }
            _ => self.rows.push(vec![(column, text)]),
        }
        Ok(())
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
