//! The text of a PDF, page by page.

mod columns;
mod forms;
mod scans;

use std::collections::HashMap;

use leat_core::effect::{Failure, Place};
use pdf_inspector::extractor::ItemType;
use pdf_inspector::{MarkdownOptions, PageMarkdown, PdfError, TextItem};

use self::forms::Field;
use crate::document::Scan;
use crate::markdown::{check_size, first_heading};
use crate::{Document, Part, office};

/// A picture that fills a page, with no more letters than this on it, is a scan with a stamp.
const STAMP_LETTERS: usize = 120;
/// The render mode of text that is not drawn.
const UNSEEN: u8 = 3;

/// Half of a usual page, in square points.
const HALF_A_PAGE: f32 = 240_000.0;

/// A page's number stands this near its top or its bottom, in points.
const MARGIN: f32 = 65.0;
const USUAL_HEIGHT: f32 = 792.0;

pub fn read(bytes: &[u8], limit: usize, mut scans: usize) -> Result<Document, Failure> {
    let pages = pdf_inspector::extract_pages_markdown_mem(bytes, None);
    let is_locked = || bytes.windows(8).any(|word| word == b"/Encrypt");
    let pages = pages.map_err(|error| if is_locked() { office::locked() } else { unreadable(error) })?.pages;
    let mut items = HashMap::<u32, Vec<TextItem>>::new();
    for item in pdf_inspector::extract_text_with_positions_mem(bytes).map_err(unreadable)? {
        items.entry(item.page).or_default().push(item);
    }
    // `pdf_inspector` repairs some files that `lopdf` cannot read. Those still give their text.
    let pdf = lopdf::Document::load_mem(bytes).unwrap_or_default();
    let ids: Vec<_> = pdf.page_iter().collect();
    let part = |page: &PageMarkdown| {
        let fields = ids.get(page.page as usize).map(|id| forms::fields(&pdf, *id)).unwrap_or_default();
        part(page, items.remove(&(page.page + 1)).unwrap_or_default(), fields)
    };
    let mut parts: Vec<_> = pages.iter().map(part).collect();
    read_text_layers(bytes, &mut parts)?;
    for (part, page) in parts.iter_mut().zip(ids) {
        if part.scan.is_some() && scans > 0 {
            part.scan = Some(scans::take(&pdf, page));
            scans -= 1;
        }
    }
    // A heading on a later page names a section, not the document.
    let heading = parts.iter().find(|part| !part.text.is_empty()).and_then(|part| first_heading(&part.text));
    let title =
        || lopdf::decode_text_string(pdf.get_dict_in_dict(&pdf.trailer, b"Info").ok()?.get(b"Title").ok()?).ok();
    let document = Document::of_parts(heading.or_else(title), parts);
    check_size(document.bytes(), limit)?;
    if document.parts.iter().all(|part| part.text.is_empty() && part.scan.is_none()) {
        return Err(Failure::fatal("the PDF has no text layer and no picture").hint("check that it is the right file"));
    }
    Ok(document)
}

fn part(page: &PageMarkdown, mut items: Vec<TextItem>, fields: Vec<Field>) -> Part {
    let is_garbled = page.ocr_reason.as_deref() == Some(pdf_inspector::OCR_REASON_SUSPECTED_GARBLED_TEXT);
    let pictures = items.iter().filter(|item| matches!(item.item_type, ItemType::Image));
    let picture_area: f32 = pictures.map(|picture| picture.width * picture.height).sum();
    // A field that is on no page still has its name and its value.
    let unattached: Vec<_> =
        items.extract_if(.., |item| matches!(item.item_type, ItemType::FormField)).map(|it| it.text).collect();
    items.retain(|item| matches!(item.item_type, ItemType::Text));
    let is_form = !fields.is_empty() || !unattached.is_empty();
    let unplaced = if fields.is_empty() { unattached } else { forms::place(fields, &mut items) };
    let text = match columns::in_reading_order(&items, page.markdown.contains("\n|")) {
        _ if is_garbled => String::new(),
        Some(blocks) => with_nothing_lost(markdown(blocks), &items),
        // The library gives nothing for a page that it takes for a scan, such as a slide with a picture behind it.
        None if is_form || page.markdown.trim().is_empty() => with_nothing_lost(markdown(vec![items.clone()]), &items),
        None => with_nothing_lost(page.markdown.clone(), &items),
    };
    let text = unplaced.iter().fold(text.replace("<u>", "").replace("</u>", ""), |text, field| text + "\n\n" + field);
    let letters = text.chars().filter(|it| it.is_alphanumeric()).count();
    let is_unread = letters == 0 && (page.ocr_reason.is_some() || picture_area > 0.0);
    let has_text_layer = items.iter().any(|item| item.render_mode == Some(UNSEEN));
    let is_scan = is_unread || (picture_area >= HALF_A_PAGE && letters <= STAMP_LETTERS && !has_text_layer);
    let place = Some(Place::Page(page.page as usize + 1));
    Part { place, text: text.trim().to_owned(), scan: is_scan.then_some(Scan::Left) }
}

fn markdown(blocks: Vec<Vec<TextItem>>) -> String {
    let options = MarkdownOptions { remove_page_numbers: false, strip_headers_footers: false, ..Default::default() };
    let texts = blocks.into_iter().map(|items| pdf_inspector::to_markdown_from_items(items, options.clone()));
    texts.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The library drops what it takes for a page's number or its footer, which may be an amount or a table's last row.
fn with_nothing_lost(mut text: String, items: &[TextItem]) -> String {
    let mut missing = lost(&text, items);
    if !missing.is_empty() && !text.contains("\n|") {
        text = markdown(vec![items.to_vec()]);
        missing = lost(&text, items);
    }
    let lines = missing.chunk_by(|a, b| (a.y - b.y).abs() < 2.0);
    let lines = lines.map(|line| line.iter().map(|item| item.text.trim()).collect::<Vec<_>>().join(" "));
    lines.fold(text.trim_end().to_owned(), |text, line| text + "\n\n" + &line)
}

/// The items whose letters and digits the text lacks.
fn lost<'a>(text: &str, items: &'a [TextItem]) -> Vec<&'a TextItem> {
    let squeezed = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    let all = squeezed(text);
    // Most pages lose nothing, which the lengths alone show.
    if items.iter().map(|item| squeezed(&item.text).len()).sum::<usize>() <= all.len() {
        return Vec::new();
    }
    let numbers: std::collections::HashSet<_> = text.split(|c: char| !c.is_ascii_digit()).collect();
    let is_lost = |item: &&TextItem| match item.text.trim() {
        short if short.len() <= 4 && short.parse::<u16>().is_ok() => {
            (MARGIN..USUAL_HEIGHT - MARGIN / 2.0).contains(&item.y) && !numbers.contains(short)
        }
        other => other.split_whitespace().any(|word| !all.contains(&squeezed(word))),
    };
    items.iter().filter(is_lost).collect()
}

/// An OCR program leaves its text unseen behind the picture.
fn read_text_layers(bytes: &[u8], parts: &mut [Part]) -> Result<(), Failure> {
    let whole_page = || vec![[0.0, 0.0, 14_400.0, 14_400.0]];
    let scanned = (0..).zip(&*parts).filter(|(_, part)| part.scan.is_some());
    let regions: Vec<_> = scanned.map(|(page, _)| (page, whole_page())).collect();
    if regions.is_empty() {
        return Ok(());
    }
    for page in pdf_inspector::extract_text_in_regions_mem(bytes, &regions).map_err(unreadable)? {
        let layer = page.regions.into_iter().find(|region| !region.needs_ocr);
        let lines =
            |text: &str| text.lines().filter(|line| !line.starts_with("[Image: ")).collect::<Vec<_>>().join("\n");
        let layer = layer.map(|region| lines(&region.text));
        if let Some((part, layer)) = parts.get_mut(page.page as usize).zip(layer)
            && part.text.is_empty()
            && !layer.trim().is_empty()
        {
            *part = Part { place: part.place.take(), text: layer, scan: None };
        }
    }
    Ok(())
}

fn unreadable(error: PdfError) -> Failure {
    match error {
        PdfError::Encrypted => office::locked(),
        error => Failure::fatal(format!("the file cannot be read as a PDF: {error}"))
            .hint("open it and save it again as .pdf, with no password"),
    }
}
