//! Rows of cells in columns, for a terminal or for Markdown.

use crate::output::{self, DIM, printable};

pub struct Table {
    /// The first row is the header.
    pub rows: Vec<Vec<String>>,
    /// How many columns at the left are text. The others are numbers, and line up at the right.
    pub text_columns: usize,
}

impl Table {
    pub fn print(&self) {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.rows[0].len()).map(width).collect();
        for (index, row) in self.rows.iter().enumerate() {
            let padded = |(column, (cell, width)): (usize, (&String, &usize))| {
                if column < self.text_columns { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            };
            let line = row.iter().zip(&widths).enumerate().map(padded).collect::<Vec<_>>().join("  ");
            let style = if index == 0 { DIM } else { Default::default() };
            output::line(format_args!("{style}{}{style:#}", printable(line.trim_end())));
        }
    }

    pub fn to_markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = (0..self.rows[0].len()).map(|column| if column < self.text_columns { "---" } else { "---:" }.into());
        let mut lines: Vec<_> =
            self.rows.iter().map(|row| line(row.iter().map(|cell| markdown_text(cell)).collect())).collect();
        lines.insert(1, line(rule.collect()));
        lines.concat()
    }
}

/// On one line, where it can make no markup, link or mention.
pub fn markdown_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '\n' | '\t' => " ".to_owned(),
        // GitHub makes links of these whatever stands before them.
        '@' | '#' => format!("{c}&#8203;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{c}"),
        other => other.to_string(),
    };
    printable(text).chars().map(escaped).collect::<String>().replace("://", ":&#8203;//").replace("www.", "www&#8203;.")
}
