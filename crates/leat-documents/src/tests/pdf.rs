//! PDFs, written page by page.

use lopdf::{Object, Stream, dictionary};

use super::*;
use crate::document::Scan;

const PICTURE: &str = "q 600 0 0 800 0 0 cm /Picture Do Q ";

fn line(x: u32, y: u32, text: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET ")
}

/// Each page is given as its operators. A field is a name, a value and a height on the first page.
fn pdf(pages: &[String], fields: &[(&str, &str, i64)]) -> Vec<u8> {
    let mut pdf = lopdf::Document::with_version("1.5");
    let tree = pdf.new_object_id();
    let font = pdf.add_object(dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" });
    let picture = dictionary! {
        "Subtype" => "Image", "Width" => 1200, "Height" => 1600, "ColorSpace" => "DeviceGray", "BitsPerComponent" => 1,
    };
    let picture = pdf.add_object(Stream::new(picture, vec![0; 150 * 1600]));
    let mut kids = Vec::<Object>::new();
    for operators in pages {
        let contents = pdf.add_object(Stream::new(dictionary! {}, operators.clone().into_bytes()));
        let mut resources = dictionary! { "Font" => dictionary! { "F" => font } };
        if operators.contains(PICTURE) {
            resources.set("XObject", dictionary! { "Picture" => picture });
        }
        let page = dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => contents, "Resources" => resources };
        kids.push(pdf.add_object(page).into());
    }
    let corners = |corners: [i64; 4]| corners.map(Object::from).to_vec();
    let field = |(name, value, y): &(&str, &str, i64)| {
        let [name, value] = [name, value].map(|text| Object::string_literal(*text));
        let field =
            dictionary! { "FT" => "Tx", "T" => name, "V" => value, "Rect" => corners([150, y - 4, 350, y + 14]) };
        Object::from(pdf.add_object(field))
    };
    let fields: Vec<_> = fields.iter().map(field).collect();
    pdf.get_dictionary_mut(kids[0].as_reference().unwrap()).unwrap().set("Annots", fields.clone());
    let form = dictionary! { "Fields" => fields };
    let count = kids.len() as i64;
    pdf.set_object(
        tree,
        dictionary! { "Type" => "Pages", "Kids" => kids, "Count" => count, "MediaBox" => corners([0, 0, 600, 800]) },
    );
    let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree, "AcroForm" => form });
    pdf.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

fn words(document: &Document) -> String {
    markdown::one_line(&document.text().replace(['|', '#', '*'], ""))
}

#[test]
fn a_scanned_page_is_named_unless_it_has_a_text_layer() {
    let prose = "The ferry leaves the harbour at dawn and calls at three islands on its way.";
    let layer = format!("{PICTURE}3 Tr {}", line(50, 700, prose));
    let file = pdf(
        &[
            line(50, 700, "Timetable"),
            PICTURE.into(),
            String::new(),
            layer,
            PICTURE.to_owned() + &line(50, 700, prose) + &line(50, 688, prose) + &line(50, 676, prose),
        ],
        &[],
    );
    let document = read("a.pdf", &file);
    assert_eq!(words(&document), format!("Timetable {prose} {prose} {prose} {prose}"));
    assert!(document.warnings[0].starts_with("page 2 could not be read"), "{:?}", document.warnings);

    let taken = crate::pdf::read(&file, LIMIT, 1).unwrap().parts.swap_remove(1).scan;
    let Some(Scan::Taken { base64, .. }) = taken else { panic!("the page was not taken out") };
    let alone = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, base64).unwrap();
    assert_refused("a.pdf", alone, LIMIT, "may be a scan");
}

#[test]
fn a_number_on_a_line_of_its_own_is_kept() {
    let lines = ["Units ordered", "250", "Year of delivery", "2027"];
    let page = (0..).zip(lines).map(|(at, text)| line(50, 700 - 30 * at, text)).collect();
    assert_eq!(words(&read("a.pdf", pdf(&[page], &[]))), lines.join(" "));
}

#[test]
fn a_field_stands_beside_its_label() {
    let labels = line(50, 700, "Claimant:") + &line(50, 650, "Amount:");
    let document =
        read("a.pdf", pdf(&[labels], &[("t2", "318.40", 650), ("t1", "Acme Ltd", 700), ("note", "urgent", 100)]));
    assert_eq!(words(&document), "Claimant: Acme Ltd Amount: 318.40 note: urgent");
}

#[test]
fn short_columns_are_read_one_after_the_other() {
    let left = [
        "The ferry leaves at dawn and",
        "calls at three islands before",
        "it turns back for the night,",
        "whatever the weather may be.",
    ];
    let right = ["Winter sailings depend on the", "wind and on what the master", "has decided by the evening."];
    let column =
        |x, lines: &[&str]| (0..).zip(lines).map(|(at, text)| line(x, 700 - 14 * at, text)).collect::<String>();
    let document = read("a.pdf", pdf(&[column(50, &left) + &column(320, &right)], &[]));
    assert_eq!(words(&document), format!("{} {}", left.join(" "), right.join(" ")));
}
