//! Takes a scanned page out of its PDF, in a form that a model can look at.

use lopdf::{Dictionary, Document, Object, ObjectId, dictionary};

use crate::document::Scan;

/// What a page may take from the nodes above it.
const INHERITED: [&[u8]; 4] = [b"Resources", b"MediaBox", b"CropBox", b"Rotate"];

/// How far up those nodes are followed.
const MAX_DEPTH: usize = 32;

/// The page's JPEG if it is only that, since every vision model takes one. Otherwise a PDF of the one page.
pub fn take(pdf: &Document, page: ObjectId) -> Scan {
    match pdf.get_page_images(page).as_deref() {
        Ok([image]) if image.filters.as_deref().is_some_and(|filters| filters == ["DCTDecode"]) => {
            Scan::of("image/jpeg", image.content)
        }
        _ => page_alone(pdf, page).map_or(Scan::Left, |bytes| Scan::of("application/pdf", &bytes)),
    }
}

fn page_alone(pdf: &Document, page: ObjectId) -> Option<Vec<u8>> {
    let own = pdf.get_dictionary(page).ok()?;
    let lineage =
        || std::iter::successors(Some(own), |node| pdf.get_dict_in_dict(node, b"Parent").ok()).take(MAX_DEPTH);
    let mut copy = dictionary! { "Type" => "Page" };
    for key in INHERITED.into_iter().chain([&b"Contents"[..]]) {
        if let Some(value) = lineage().find_map(|node| node.get(key).ok()) {
            copy.set(key, value.clone());
        }
    }
    let mut alone = Document::with_version(pdf.version.clone());
    alone.max_id = pdf.max_id;
    copy_referenced(pdf, &copy, &mut alone);
    let pages = alone.new_object_id();
    copy.set("Parent", pages);
    let page = alone.add_object(copy);
    alone.set_object(pages, dictionary! { "Type" => "Pages", "Kids" => vec![page.into()], "Count" => 1 });
    let catalog = alone.add_object(dictionary! { "Type" => "Catalog", "Pages" => pages });
    alone.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    alone.save_to(&mut bytes).ok().map(|()| bytes)
}

fn copy_referenced(from: &Document, root: &Dictionary, to: &mut Document) {
    let mut left: Vec<&Object> = root.iter().map(|(_, value)| value).collect();
    while let Some(object) = left.pop() {
        match object {
            Object::Reference(id)
                if !to.objects.contains_key(id)
                    && let Some(target) = from.objects.get(id) =>
            {
                to.objects.insert(*id, target.clone());
                left.push(target);
            }
            Object::Array(items) => left.extend(items),
            Object::Dictionary(entries) => left.extend(entries.iter().map(|(_, value)| value)),
            Object::Stream(stream) => left.extend(stream.dict.iter().map(|(_, value)| value)),
            _ => {}
        }
    }
}
