//! Word and Excel files, written part by part.

use super::*;

const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn zipped(parts: &[(&str, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Each is a kind and a target. Its id is its target.
fn relations(targets: &[(&str, &str)]) -> String {
    let relation = |(kind, target): &(&str, &str)| {
        format!("<Relationship Id='{target}' Type='{RELATIONS}/{kind}' Target='{target}'/>")
    };
    let all: String = targets.iter().map(relation).collect();
    format!("<Relationships xmlns='http://schemas.openxmlformats.org/package/2006/relationships'>{all}</Relationships>")
}

fn run(format: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{format}</w:rPr><w:t xml:space='preserve'>{text}</w:t></w:r>")
}

fn word(body: &str) -> String {
    let part = |root: &str, inner: &str| {
        format!(
            "<w:{root} xmlns:w='http://schemas.openxmlformats.org/wordprocessingml/2006/main' xmlns:r='{RELATIONS}'>{inner}</w:{root}>"
        )
    };
    let line = |text| format!("<w:p>{}</w:p>", run("", text));
    let margins = [("header", "header1.xml"), ("header", "header2.xml"), ("footer", "footer1.xml")];
    let file = zipped(&[
        ("_rels/.rels", relations(&[("officeDocument", "word/document.xml")])),
        ("word/_rels/document.xml.rels", relations(&margins)),
        ("word/document.xml", part("document", &format!("<w:body>{body}</w:body>"))),
        ("word/header1.xml", part("hdr", &line("No. 7"))),
        ("word/header2.xml", part("hdr", &line("Draft"))),
        ("word/footer1.xml", part("ftr", &line("Pay to 55-01"))),
    ]);
    read("a.docx", file).text()
}

#[test]
fn word_gives_what_formatting_alone_shows() {
    let tick_box = |state| {
        format!(
            "<w:r><w:fldChar w:fldCharType='begin'><w:ffData><w:checkBox>{state}</w:checkBox></w:ffData></w:fldChar></w:r>\
        <w:r><w:instrText>FORMCHECKBOX</w:instrText></w:r><w:r><w:fldChar w:fldCharType='end'/></w:r>"
        )
    };
    let raised = "<w:vertAlign w:val='superscript'/>";
    for (runs, shown) in [
        (run("", "10") + &run(raised, "-3") + &run("", " on the 1") + &run(raised, "st"), "10⁻³ on the 1st"),
        (
            run("", "H") + &run("<w:vertAlign w:val='subscript'/>", "2") + &run("", "O x") + &run(raised, "a"),
            "H₂O x^(a)",
        ),
        (run("<w:strike/>", "60 ") + &run("<w:b/>", "3") + &run("", "0 days"), "~~60~~ 30 days"),
        (run("<w:dstrike/>", "9") + &run("<w:vanish/>", "secret") + &run("<w:vanish w:val='0'/>", " 8"), "~~9~~ 8"),
        ("<w:r><w:sym w:font='Wingdings' w:char='F0FE'/></w:r>".to_owned() + &run("", " Yes"), "☑ Yes"),
        (run("", "10") + "<w:r><w:noBreakHyphen/></w:r>" + &run("", "20"), "10-20"),
        (
            format!(
                "<w:r><w:ruby><w:rt>{}</w:rt><w:rubyBase>{}</w:rubyBase></w:ruby></w:r>",
                run("", "とう"),
                run("", "東")
            ),
            "東",
        ),
        (run("", "5 ") + &run("<w:rFonts w:ascii='Symbol'/>", "m") + &run("", "g"), "5 μg"),
        (
            tick_box("<w:default w:val='0'/><w:checked/>")
                + &run("", "A ")
                + &tick_box("<w:default w:val='0'/>")
                + &run("", "B"),
            "☒ A ☐ B",
        ),
    ] {
        assert_eq!(word(&format!("<w:p>{runs}</w:p>")), shown);
    }
}

#[test]
fn word_gives_the_headers_and_footers_that_a_page_shows() {
    let section = |more| {
        word(&format!(
            "<w:p>{}</w:p><w:sectPr><w:headerReference w:type='default' r:id='header1.xml'/>\
            <w:headerReference w:type='first' r:id='header2.xml'/><w:footerReference w:type='default' r:id='footer1.xml'/>{more}</w:sectPr>",
            run("", "Body")
        ))
    };
    assert_eq!(section(""), "No. 7\n\nBody\n\nPay to 55-01");
    assert!(section("<w:titlePg/>").contains("Draft"));
}

#[test]
fn a_merged_word_cell_belongs_to_each_row() {
    let cell = |format, text| format!("<w:tc><w:tcPr>{format}</w:tcPr><w:p>{}</w:p></w:tc>", run("", text));
    let rows = [
        cell("", "Zone") + &cell("", "Fee"),
        cell("<w:vMerge w:val='restart'/>", "North") + &cell("", "1"),
        cell("<w:vMerge/>", "") + &cell("", "2"),
    ];
    let text = word(&format!("<w:tbl><w:tr>{}</w:tr></w:tbl>", rows.join("</w:tr><w:tr>")));
    assert!(text.ends_with("| North | 1 |\n| North | 2 |"), "{text}");
}

#[test]
fn excel_gives_cells_as_they_are_shown_and_names_what_is_hidden() {
    let text = |at, text| format!("<c r='{at}' t='inlineStr'><is><t>{text}</t></is></c>");
    let number = |at, style, value| format!("<c r='{at}' s='{style}'><v>{value}</v></c>");
    let rows = [
        ("", text("A1", "Fees")),
        ("", text("A2", "Zone") + &text("B2", "Fee") + &text("C2", "Cost")),
        ("hidden='1'", text("A3", "North") + &number("B3", 0, "5")),
        ("", number("B4", 1, "0.9")),
        ("", number("B5", 2, "-1234.5")),
        ("", text("A6", "South") + &number("B6", 3, "42") + "<c r='D6'><f>B6*2</f><v/></c>"),
    ];
    let rows: String =
        (1..).zip(rows).map(|(at, (state, cells))| format!("<row r='{at}' {state}>{cells}</row>")).collect();
    let sheet = format!(
        "<worksheet><cols><col min='3' max='3' hidden='1'/></cols><sheetData>{rows}</sheetData>\
        <mergeCells><mergeCell ref='A1:C1'/><mergeCell ref='A3:A5'/></mergeCells></worksheet>"
    );
    let styles = "<styleSheet><numFmts><numFmt numFmtId='164' formatCode='&quot;€&quot;#,##0.00;(&quot;€&quot;#,##0.00)'/>\
        <numFmt numFmtId='165' formatCode='00000'/></numFmts><cellXfs><xf numFmtId='0'/><xf numFmtId='9'/>\
        <xf numFmtId='164'/><xf numFmtId='165'/></cellXfs></styleSheet>";
    let sheets =
        "<sheet name='R&amp;D' r:id='worksheets/a.xml'/><sheet name='Pay' state='hidden' r:id='worksheets/b.xml'/>";
    let file = zipped(&[
        ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/workbook.xml", format!("<workbook xmlns:r='{RELATIONS}'><sheets>{sheets}</sheets></workbook>")),
        (
            "xl/_rels/workbook.xml.rels",
            relations(&[("worksheet", "worksheets/a.xml"), ("worksheet", "worksheets/b.xml")]),
        ),
        ("xl/styles.xml", styles.into()),
        ("xl/worksheets/a.xml", sheet.clone()),
        ("xl/worksheets/b.xml", sheet),
    ]);
    let document = read("a.xlsx", file);
    let table = "| Zone | Fee |\n| --- | --- |\n| North | 90% |\n| North | (€1,234.50) |\n| South | 00042 |";
    assert_eq!(document.text(), format!("# R&D\n\nFees\n\n{table}"));
    let warnings = [
        "sheet `R&D` is read without its hidden row 3",
        "sheet `R&D` is read without its hidden column C",
        "sheet `R&D` has 1 formula with no result; open the workbook and save it again",
        "the hidden sheet `Pay` is left out",
    ];
    assert_eq!(document.warnings, warnings);
}

#[test]
fn a_file_is_read_as_what_it_is() {
    assert_eq!(read("a.doc", r"{\rtf1\ansi Due in {\strike 60} 30 days\par}").text(), "Due in ~~60~~ 30 days");
}
