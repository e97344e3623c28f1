//! Cuts a document into passages that can be read alone.

use text_splitter::TextSplitter;

const PASSAGE_CHARS: usize = 2000;

/// A section is a passage. A long one is cut at paragraphs, lines or sentences, and each piece repeats the section's
/// heading, and the header of a table that it is in the middle of.
pub fn split(text: &str) -> Vec<String> {
    let splitter = TextSplitter::new(PASSAGE_CHARS);
    let mut passages = Vec::new();
    for section in sections(text) {
        let heading = section
            .lines()
            .take_while(|line| is_heading(line) || line.is_empty())
            .filter(|line| !line.is_empty())
            .last();
        let mut table_header = None;
        for (index, piece) in splitter.chunks(section).enumerate() {
            let continues_table = piece.starts_with('|') && !piece.lines().nth(1).is_some_and(is_rule);
            let before = [heading.filter(|_| index > 0), table_header.as_deref().filter(|_| continues_table)];
            // A heading that was cut off from its text is repeated with that text.
            if Some(piece) != heading || piece == section {
                passages.push(before.into_iter().flatten().chain([piece]).collect::<Vec<_>>().join("\n"));
            }
            let last_header = piece.lines().zip(piece.lines().skip(1)).filter(|(_, next)| is_rule(next)).last();
            table_header = last_header.map(|(names, rule)| format!("{names}\n{rule}")).or(table_header);
        }
    }
    passages
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

fn is_rule(line: &str) -> bool {
    line.starts_with('|') && line.contains('-') && line.chars().all(|c| "|-: ".contains(c))
}

/// Each begins at a heading that follows some text. A `#` in a code block is no heading.
fn sections(text: &str) -> Vec<&str> {
    let mut starts = vec![0];
    let mut at = 0;
    let mut fenced = false;
    let mut has_text = false;
    for line in text.split_inclusive('\n') {
        fenced ^= line.starts_with("```");
        let heading = !fenced && is_heading(line);
        starts.extend((heading && has_text).then_some(at));
        has_text = !heading && (has_text || !line.trim().is_empty());
        at += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| text[*start..end].trim()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_stand_alone() {
        let text = "# Shop\n\n## Returns\nSeven days.\n```\n# no heading\n```\n## Shipping\nWeekdays.\n";
        assert_eq!(
            split(text),
            ["# Shop\n\n## Returns\nSeven days.\n```\n# no heading\n```", "## Shipping\nWeekdays."]
        );
    }

    #[test]
    fn each_piece_of_a_long_table_has_its_heading_and_header_and_no_row_is_lost() {
        let rows: String = (0..400).map(|n| format!("| item {n} | {n} |\n")).collect();
        let passages = split(&format!("# Prices\n\n| name | price |\n| --- | --- |\n{rows}"));
        assert!(
            passages.len() > 2
                && passages.iter().all(|it| it.starts_with("# Prices\n") && it.contains("| name | price |\n| ---"))
        );
        assert_eq!(passages.iter().map(|it| it.matches("| item").count()).sum::<usize>(), 400);
    }
}
