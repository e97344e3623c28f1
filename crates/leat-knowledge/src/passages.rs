//! Cuts a document into passages that can be read alone.

use leat_core::effect::Place;
use leat_documents::Part;
use text_splitter::TextSplitter;

const PASSAGE_CHARS: usize = 2000;

/// A heading is repeated up to this length.
const HEADING_CHARS: usize = 200;

pub struct Passage {
    pub place: Option<Place>,
    pub content: String,
}

/// A section is a passage, under all the headings above it. A long one is cut at paragraphs, lines or sentences, and
/// each piece repeats the headings, and the header of a table that it is in the middle of. None spans two pages.
pub fn split(parts: &[Part]) -> Vec<Passage> {
    let mut passages = Vec::new();
    let mut above = Vec::<String>::new();
    for part in parts {
        let text = mark_underlined_headings(&part.text);
        for section in sections(&text) {
            let opening = section.split_inclusive('\n').take_while(|line| is_heading(line) || line.trim().is_empty());
            let (headings, body) = section.split_at(opening.map(str::len).sum());
            let headings: Vec<_> = headings.lines().filter(|line| is_heading(line)).collect();
            let outermost = headings.iter().map(|heading| level(heading)).min().unwrap_or(usize::MAX);
            above.retain(|heading| level(heading) < outermost);
            let mut first =
                Some(above.iter().map(String::as_str).chain(headings.clone()).collect::<Vec<_>>().join("\n"));
            for heading in headings {
                above.retain(|outer| level(outer) < level(heading));
                above.push(leat_core::print::excerpt(heading, HEADING_CHARS));
            }
            for piece in pieces(body) {
                let headings = first.take().unwrap_or_else(|| above.join("\n"));
                let content = format!("{headings}\n{piece}").trim().to_owned();
                passages.extend((!section.is_empty()).then(|| Passage { place: part.place.clone(), content }));
            }
        }
    }
    passages
}

/// At least one, which is empty if the text is.
fn pieces(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut table_header = None::<String>;
    for piece in TextSplitter::new(PASSAGE_CHARS).chunks(text) {
        let continues_table = piece.starts_with('|') && !piece.lines().nth(1).is_some_and(is_rule);
        let header = table_header.as_deref().filter(|_| continues_table);
        pieces.push(header.into_iter().chain([piece]).collect::<Vec<_>>().join("\n"));
        let last_header = piece.lines().zip(piece.lines().skip(1)).filter(|(_, next)| is_rule(next)).last();
        table_header = last_header.map(|(names, rule)| format!("{names}\n{rule}")).or(table_header);
    }
    if pieces.is_empty() { vec![String::new()] } else { pieces }
}

/// Writes a line that stands alone above `===` or `---` as a heading with `#`.
fn mark_underlined_headings(text: &str) -> String {
    let mut marked = String::with_capacity(text.len());
    let mut lines = text.lines().peekable();
    let mut after_gap = true;
    let mut fenced = false;
    while let Some(line) = lines.next() {
        fenced ^= is_fence(line);
        let may_be_heading = after_gap && !fenced && line.starts_with(char::is_alphanumeric);
        let is_underline =
            |next: &&str| next.len() >= 3 && ['=', '-'].iter().any(|it| next.trim_end().chars().all(|c| c == *it));
        let underline = lines.next_if(|next| may_be_heading && !next.trim().is_empty() && is_underline(next));
        marked.extend([underline.map_or("", |it| if it.starts_with('=') { "# " } else { "## " }), line, "\n"]);
        after_gap = underline.is_some() || line.trim().is_empty();
    }
    marked
}

fn level(line: &str) -> usize {
    line.len() - line.trim_start_matches('#').len()
}

fn is_heading(line: &str) -> bool {
    (1..=6).contains(&level(line)) && line[level(line)..].starts_with(' ')
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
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
        fenced ^= is_fence(line);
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

    fn split(text: &str) -> Vec<String> {
        super::split(&[Part { text: text.into(), ..Part::default() }]).into_iter().map(|it| it.content).collect()
    }

    #[test]
    fn headings_reach_across_pages() {
        let page = |number, text: &str| Part { place: Some(Place::Page(number)), text: text.into(), scan: None };
        let pages = [page(1, "Range\n===\nA\n## Kettle\nB"), page(2, ""), page(3, "C\n### Care\nD\n## Grill\nE")];
        let passages: Vec<_> =
            super::split(&pages).into_iter().map(|it| format!("{}: {}", it.place.unwrap(), it.content)).collect();
        assert_eq!(
            passages[2..],
            [
                "page 3: # Range\n## Kettle\nC",
                "page 3: # Range\n## Kettle\n### Care\nD",
                "page 3: # Range\n## Grill\nE"
            ]
        );
    }

    #[test]
    fn sections_stand_alone() {
        let text = "# Shop\n\n## Returns\nSeven days.\n```\n# no heading\n```\n## Shipping\nWeekdays.\n";
        assert_eq!(
            split(text),
            ["# Shop\n## Returns\nSeven days.\n```\n# no heading\n```", "# Shop\n## Shipping\nWeekdays."]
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
