use std::io::{Cursor, Write};

mod office;
mod pdf;

use super::*;
use crate::html::web_page;
use crate::office::Package;

const LIMIT: usize = 1 << 16;
const PDF: &str = include_str!("../fixtures/sample.pdf");
const DOCX: &[u8] = include_bytes!("../fixtures/sample.docx");
const XLSX: &[u8] = include_bytes!("../fixtures/sample.xlsx");

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Document {
    extract(name, bytes.as_ref(), LIMIT).unwrap().remove(0)
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, limit: usize, words: &str) {
    let failure = extract(name, bytes.as_ref(), limit).unwrap_err();
    let said = format!("{}; {}", failure.message, failure.hint.unwrap());
    assert!(said.contains(words), "{name}: {said}");
}

#[test]
fn support_goes_by_extension() {
    assert!(["a.md", "dir/A.PDF", "a.b.jsonl", "a.doc", "a.pptx"].into_iter().all(is_supported));
    assert!(!["md", "a.json", "a.png", "~$a.docx", "dir/~$a.xlsx", "a.md/b"].into_iter().any(is_supported));
}

#[test]
fn text_is_decoded_as_people_save_it() {
    assert_eq!(read("a.log", b"\xef\xbb\xbfa\r\nb").text(), "a\nb");
    assert_eq!(read("a", b"\xff\xfe\xe9\0").text(), "é");
    assert_eq!(read("a.txt", b"Cr\xe8me br\xfbl\xe9e: 6 \x80").text(), "Crème brûlée: 6 €");
    assert_eq!(
        read(
            "a.txt",
            b"\xc9\xcc\xc6\xb7\xc3\xfb\xb3\xc6\x2c\xbc\xdb\xb8\xf1\x2c\xb2\xbb\xd0\xe2\xb8\xd6\xb1\xa3\xce\xc2\xb1\xad"
        )
        .text(),
        "商品名称,价格,不锈钢保温杯"
    );
    assert_eq!(read("a.html", b"<meta charset='koi8-r'><p>\xc4\xc1").text(), "да");
    assert_refused("a.bin", b"\x89PNG\0", LIMIT, "binary");
    assert_refused("a.png", b"\x89PNG\0", LIMIT, "ocr_model");
    assert_refused("a.doc", "", LIMIT, "cannot be read");
}

#[test]
fn titles_come_from_front_matter_or_headings() {
    let document = read("a.md", "---\r\ntitle: \"A: b\"\r\n---\r\n\r\n# Other");
    assert_eq!((document.title.as_deref(), &*document.text()), (Some("A: b"), "# Other"));
    assert_eq!(read("a.md", "```\n# comment\n```\n## Real").title.unwrap(), "Real");
    assert_eq!(read("a.rst", ".. _a:\n\n====\nReal\n====\n").title.unwrap(), "Real");
    assert!(read("a.md", "---\nProse\n---\nMore").text().contains("Prose"));
}

#[test]
fn delimiters_are_recognised() {
    for text in ["a,b\n\"1,5\",x|y", "a;b\n1,5;x|y", "a\tb\r\n1,5\tx|y"] {
        assert_eq!(read("a.csv", text).text(), "| a | b |\n| --- | --- |\n| 1,5 | x\\|y |");
    }
}

#[test]
fn records_go_on_after_a_bad_line() {
    let long = "x".repeat(99);
    let text = [r#"{"_id":7,"title":"T","text":"a"}"#, "", "{", &long, "[]", r#"{"text":"b"}"#].join("\n");
    let results: Vec<_> =
        records(text.as_bytes(), 40).map(|it| it.map_or_else(|it| it.message, |it| it.id.unwrap())).collect();
    let expected = [
        "7",
        "line 3: the JSON is not valid at column 1",
        "line 4: the record is larger than 40 bytes",
        "line 5: the record has no `text` that is a string",
        "6",
    ];
    assert_eq!(results, expected);
    assert_eq!(read("a.jsonl", text).warnings.len(), 3);
    assert_refused("a.jsonl", "{", LIMIT, "line 1");
}

#[test]
fn a_page_keeps_its_structure_and_loses_its_furniture() {
    let page = web_page(
        "<title>Shop</title><meta name=Description content='On tea'><header>no</header><nav>no</nav><article>\
         <header><h1>Tea</h1></header><p>Hot &amp;\n <b>str</b>ong<script>no</script><aside>no</aside>\
         <ol><li><p>Boil</p><ul><li>water</ul><li>Pour</ol><pre>a\n  b</pre>\
         <table><tr><th>Kind<th>Size<tr><td rowspan=2>Green<td>S<tr><td>L</table></article><footer>no</footer>",
    );
    assert_eq!((&*page.title, &*page.description), ("Shop", "On tea"));
    assert_eq!(
        page.text,
        "# Tea\n\nHot & strong\n\n1. Boil\n   - water\n2. Pour\n\n```\na\n  b\n```\n\n\
         | Kind | Size |\n| --- | --- |\n| Green | S |\n| Green | L |"
    );
}

#[test]
fn odd_pages_keep_their_text() {
    assert_eq!(web_page("Hi").text, "Hi");
    assert_eq!(web_page("<header>Hi</header>").text, "Hi");
    assert_eq!(web_page("<table><tr><td><h1>A</h1><td>b</table>").text, "# A\n\nb");
    assert_eq!(web_page(&format!("{}Hi", "<span>".repeat(20_000))).text, "Hi");
}

#[test]
fn word_reads_as_if_changes_were_accepted() {
    let document = read("a.docx", DOCX);
    assert_eq!(document.title.as_ref().unwrap(), "Travel policy");
    assert_eq!(
        document.text(),
        "# Travel policy\n\nClaim food & fares within 30 days.\n\n## Steps\n\n1. Keep receipts\n2. Send the form\n- Ask first\n\n\
         | City | Limit |\n| --- | --- |\n| Oslo | 180 |"
    );
}

#[test]
fn every_sheet_is_read_and_a_far_cell_adds_one_column() {
    let document = read("a.xlsx", XLSX);
    assert_eq!(document.title.as_ref().unwrap(), "Price list");
    assert_eq!(
        document.text(),
        "# Prices\n\nSpring prices\n\n| Item | Price | Since |\n| --- | --- | --- |\n| Kettle | 24.5 | 2024-03-01 |\n\n\
         # Stock\n\n| Item | Count |  |\n| --- | --- | --- |\n| Kettle | 12 |  |\n|  |  | stray |"
    );
}

#[test]
fn a_pdf_is_read_column_by_column() {
    let document = read("a.pdf", PDF);
    assert_eq!(document.title.as_ref().unwrap(), "Kettle manual");
    let places =
        ["Fill the kettle", "before you pour", "Descale the kettle", "two years"].map(|it| document.text().find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{}", document.text());
}

#[test]
fn a_pdf_that_cannot_be_read_says_why() {
    assert_refused("a.pdf", PDF.replace("Tj", "  "), LIMIT, "no text layer");
    let hash = "ab".repeat(32);
    let lock = format!("/ID[<ab><ab>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{hash}>/U<{hash}>>>/Root");
    assert_refused("a.pdf", PDF.replace("/Root", &lock), LIMIT, "protected by a password");
    assert!(contain_panic("PDF", || panic!("damaged")).is_err());
}

#[test]
fn damaged_and_large_files_are_refused() {
    for (name, bytes) in [("a.pdf", PDF.as_bytes()), ("a.docx", DOCX), ("a.xlsx", XLSX)] {
        assert_refused(name, "junk", LIMIT, "cannot be read as");
        assert_refused(name, bytes, 50, "text_bytes");
    }
    for name in ["a.txt", "a.html", "a.csv"] {
        assert_refused(name, "a".repeat(51), 50, "text_bytes");
    }
    assert_refused("a.docx", XLSX, LIMIT, "cannot be read");
}

#[test]
fn a_zip_bomb_is_refused() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&vec![b' '; 5 << 20]).unwrap();
    let mut bytes = archive.finish().unwrap().into_inner();
    assert_refused("a.docx", &bytes, 100, "unpacks to more than");
    // The same, with a false size in the archive's directory.
    let entry = bytes.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&9_u32.to_le_bytes());
    assert!(Package::open(&bytes, ".xlsx", 100).is_err());
}

#[test]
fn a_document_keeps_its_asides() {
    let html = "<p>Boil.</p><aside>It is hot.<nav>no</nav></aside><div role=complementary>Take care.</div>";
    assert_eq!(read("a.html", html).text(), "Boil.\n\nIt is hot.\n\nTake care.");
    assert_eq!(web_page(html).text, "Boil.");
}

#[test]
fn a_page_keeps_its_header_and_footer_unless_only_its_content_is_wanted() {
    let html = "<header>No. 7</header><nav>Home</nav><p><del>9</del> 10<sup>3</sup></p><footer>Total 5</footer>";
    assert_eq!(read("a.html", html).text(), "No. 7\n\n~~9~~ 10^3\n\nTotal 5");
    assert_eq!(html::read(html, LIMIT, Keep::Asides).unwrap().text(), "~~9~~ 10^3");
    assert_eq!(read("a.html", "<s></s>21<sup>st</sup>, m<sup>2</sup>").text(), "21st, m2");
}

#[test]
fn a_stray_quote_swallows_no_row() {
    let text = read("a.csv", "item,size\nA,\"5 inch\n\"B, b\",ok\n\nC,\"7 inch\nD,8\n").text();
    assert_eq!(text, "| item | size |\n| --- | --- |\n| A | \"5 inch |\n| B, b | ok |\n| C | \"7 inch |\n| D | 8 |");
}

#[test]
fn front_matter_may_be_typed_loosely() {
    for text in ["--- \ntitle: A\n---\t\nBody", "---\rtitle: A\r---\rBody"] {
        let document = read("a.md", text);
        assert_eq!((document.title.as_deref(), &*document.text()), (Some("A"), "Body"));
    }
}
