//! What was typed, chosen and ticked in a PDF's form.

use lopdf::{Dictionary, Document, Object, ObjectId, decode_text_string};
use pdf_inspector::TextItem;

use crate::markdown::one_line;

/// How far a field's parents are followed.
const MAX_DEPTH: usize = 16;

/// The flag of a button that only does something.
const PUSH_BUTTON: i64 = 1 << 16;

/// In points: how much nearer a label before a tick box must be than one after it, to be the box's own.
const BOX_COMES_FIRST: f32 = 12.0;

pub struct Field {
    name: String,
    value: String,
    is_tick_box: bool,
    /// Left, bottom, right and top.
    corners: [f32; 4],
}

pub fn fields(pdf: &Document, page: ObjectId) -> Vec<Field> {
    pdf.get_page_annotations(page).unwrap_or_default().into_iter().filter_map(|widget| field(pdf, widget)).collect()
}

fn field(pdf: &Document, widget: &Dictionary) -> Option<Field> {
    let lineage =
        || std::iter::successors(Some(widget), |node| pdf.get_dict_in_dict(node, b"Parent").ok()).take(MAX_DEPTH);
    let get = |key: &[u8]| lineage().find_map(|node| node.get_deref(key, pdf).ok());
    let text = |object: &Object| decode_text_string(pdf.dereference(object).ok()?.1).ok();
    let kind = get(b"FT")?.as_name().ok()?;
    let value = match kind {
        b"Btn" if get(b"Ff").and_then(|flags| flags.as_i64().ok()).unwrap_or(0) & PUSH_BUTTON != 0 => return None,
        b"Btn" => {
            let state = widget.get(b"AS").ok().or(get(b"V")).and_then(|state| state.as_name().ok());
            if state.is_some_and(|state| state != b"Off") { "[x]" } else { "[ ]" }.to_owned()
        }
        _ => {
            let given = get(b"V")?;
            let options = get(b"Opt").and_then(|options| options.as_array().ok()).into_iter().flatten();
            // An option may be a pair of what is stored and what is shown.
            let pairs: Vec<_> = options.filter_map(|pair| pair.as_array().ok()).collect();
            let shown = |stored: String| {
                let pair = pairs.iter().find(|pair| pair.first().and_then(text).as_ref() == Some(&stored));
                pair.and_then(|pair| text(pair.get(1)?)).unwrap_or(stored)
            };
            let values = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
            one_line(&values.iter().filter_map(text).map(shown).collect::<Vec<_>>().join(", "))
        }
    };
    let corners: Vec<_> = get(b"Rect")?.as_array().ok()?.iter().filter_map(|it| it.as_float().ok()).collect();
    let [x1, y1, x2, y2] = corners.try_into().ok()?;
    let name = get(b"TU").or(get(b"T")).and_then(text).unwrap_or_default();
    let corners = [x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2)];
    (!value.is_empty()).then(|| Field { name, value, is_tick_box: kind == b"Btn", corners })
}

/// Puts each value into the text of the label on its line. Gives the fields that have none, each with its own name.
pub fn place(fields: Vec<Field>, labels: &mut [TextItem]) -> Vec<String> {
    let mut unplaced = Vec::new();
    for Field { name, value, is_tick_box, corners: [left, bottom, right, top] } in fields {
        let beside = labels.iter_mut().filter(|label| (bottom - 3.0..top).contains(&label.y));
        let distance = |label: &TextItem| match (label.x < left, is_tick_box) {
            (true, false) => (left - label.x - label.width).max(0.0),
            (true, true) => (left - label.x - label.width).max(0.0) + BOX_COMES_FIRST,
            (false, true) => label.x - right,
            (false, false) => f32::MAX,
        };
        match beside.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            Some(label) if label.x < left && is_tick_box => label.text = format!("({} {value})", label.text.trim()),
            Some(label) if label.x < left => label.text = format!("{} {value}", label.text.trim_end()),
            Some(label) if is_tick_box => label.text = format!("{value} {}", label.text.trim_start()),
            _ => unplaced.push(format!("{name}: {value}")),
        }
    }
    unplaced
}
