//! Finds columns of prose that the library reads across or takes for a table.

use pdf_inspector::TextItem;

/// On a longer page the library finds the columns itself, unless it sees a table there.
const MAX_LINES: usize = 60;

const MAX_TABLE_LINES: usize = 400;

const MIN_LINES: usize = 3;
const MIN_WORDS: usize = 4;

/// Neighbouring items on one baseline.
struct Line<'a> {
    items: Vec<&'a TextItem>,
    left: f32,
    right: f32,
    y: f32,
}

impl Line<'_> {
    fn is_prose(&self) -> bool {
        self.items.iter().map(|item| item.text.split_whitespace().count()).sum::<usize>() >= MIN_WORDS
    }

    fn continues_a_sentence(&self) -> bool {
        self.items[0].text.trim_start().starts_with(char::is_lowercase)
    }
}

/// The page's blocks, if it has such columns: the left one and then the right, between the lines that span both.
pub fn in_reading_order(items: &[TextItem], looks_like_a_table: bool) -> Option<Vec<Vec<TextItem>>> {
    let most = if looks_like_a_table { MAX_TABLE_LINES } else { MAX_LINES };
    let lines = Some(lines(items)).filter(|lines| lines.len() <= most)?;
    let edge = lines.iter().map(|line| line.left - 2.0).find(|edge| separates_columns(&lines, *edge))?;
    let spans = |line: &Line<'_>| line.left < edge && line.right > edge;
    let mut blocks = Vec::new();
    for band in lines.chunk_by(|a, b| spans(a) == spans(b)) {
        let (left, right): (Vec<_>, Vec<_>) = band.iter().partition(|line| line.left < edge);
        for column in [left, right] {
            let column: Vec<_> = column.iter().flat_map(|line| &line.items).map(|item| (*item).clone()).collect();
            // What is left of the page may have columns of its own.
            let inner = (column.len() < items.len()).then(|| in_reading_order(&column, looks_like_a_table)).flatten();
            blocks.extend(inner.unwrap_or_else(|| vec![column]));
        }
    }
    Some(blocks)
}

/// Whether prose begins at `edge` beside other prose. In a table, most cells begin a sentence or hold a word or two.
fn separates_columns(lines: &[Line<'_>], edge: f32) -> bool {
    let right: Vec<_> = lines.iter().filter(|line| (edge..edge + 4.0).contains(&line.left)).collect();
    let Some((top, bottom)) = right.first().zip(right.last()) else { return false };
    let beside = lines.iter().filter(|line| (bottom.y - 4.0..=top.y + 4.0).contains(&line.y));
    let (left, others): (Vec<_>, Vec<_>) = beside.partition(|line| line.right <= edge);
    let flows = |column: &[&Line<'_>]| {
        let prose = column.iter().filter(|line| line.is_prose()).count();
        let continued = column.iter().filter(|line| line.continues_a_sentence()).count();
        prose >= MIN_LINES && prose * 3 >= column.len() * 2 && continued * 3 >= column.len()
    };
    flows(&left) && flows(&right) && others.iter().filter(|line| line.left < edge).count() <= right.len() / 2
}

/// From the top down, and from left to right.
fn lines(items: &[TextItem]) -> Vec<Line<'_>> {
    let mut sorted: Vec<_> = items.iter().filter(|item| !item.text.trim().is_empty()).collect();
    sorted.sort_by(|a, b| b.y.round().total_cmp(&a.y.round()).then(a.x.total_cmp(&b.x)));
    let mut lines = Vec::<Line<'_>>::new();
    for item in sorted {
        match lines.last_mut() {
            Some(line) if line.y == item.y.round() && item.x - line.right < item.font_size => {
                line.right = line.right.max(item.x + item.width);
                line.items.push(item);
            }
            _ => lines.push(Line { items: vec![item], left: item.x, right: item.x + item.width, y: item.y.round() }),
        }
    }
    lines
}
