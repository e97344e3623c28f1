//! Documents and pages are read in a child, which may crash or run on.

use super::*;

const READ: &str = "inputs: {doc: {type: file}}
steps: [{id: read, type: extract-text, file: '{{ inputs.doc }}'}]
outputs: {text: '{{ read.text }}'}";

const FETCH: &str =
    "steps: [{id: read, type: tool, toolType: url_reader, inputs: {url: '{{ env.API }}/{{ sys.user }}'}}]
outputs: {text: '{{ read.content }}'}";

/// One page, which says `Paid`, and has these further entries.
fn pdf(entries: &str) -> String {
    let text = "BT /F 12 Tf 72 720 Td (Paid) Tj ET";
    let font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Courier >> >> >>";
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources {font} {entries} >>"),
        format!("<< /Length {} >>\nstream\n{text}\nendstream", text.len()),
    ];
    let mut file = String::from("%PDF-1.7\n");
    let mut table = String::from("xref\n0 5\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Root 1 0 R /Size 5 >>\nstartxref\n{}\n%%EOF\n", file.len())
}

/// Its parser takes time by the square of the number.
fn nested_page(levels: usize) -> String {
    "<section>".repeat(levels) + "deep"
}

fn fetching(site: &Server) -> Folder {
    Folder::with_flow(FETCH).served_by(site).env("LEAT_ALLOW_HOSTS", "127.0.0.1")
}

fn readers_of(served: &Served) -> usize {
    let parent = format!("\nPPid:\t{}\n", served.id());
    let is_reader = |process: &std::fs::DirEntry| {
        let read = |name| std::fs::read_to_string(process.path().join(name)).unwrap_or_default();
        read("status").contains(&parent) && read("cmdline").contains("__read-document")
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_reader).count()
}

#[test]
fn a_document_that_nests_too_deeply_fails_its_own_run() {
    let served = Folder::with_flow(READ).serve();
    let app = served.app("flow");
    let read = |content: &str| {
        let id = app.upload("/v1/files/upload", "ann", "bill.pdf", content).is(201)["id"].clone();
        app.post("/v1/workflows/run", json!({"user": "ann", "inputs": {"doc": {"upload_file_id": id}}})).ok()["data"]
            .clone()
    };
    let nested = pdf(&format!("/Deep {}1{}", "<< /In ".repeat(50_000), " >>".repeat(50_000)));
    assert_has(read(&nested)["error"].as_str().unwrap(), &["bill.pdf", "cannot be read"]);
    assert_has(read(&pdf(""))["outputs"]["text"].as_str().unwrap(), &["Paid"]);

    served.folder.write("docs/bad.pdf", nested);
    served.folder.write("docs/good.pdf", pdf(""));
    let added = served.folder.json(&["kb", "add", "bills", "docs"]);
    assert_eq!(added["added"], 1, "{added}");
    assert_has(&added["unreadable"].to_string(), &["bad.pdf"]);
}

#[test]
fn a_parser_has_a_limit_on_time_and_on_memory() {
    for (limit, page, setting) in [
        ("document_seconds = 1", nested_page(500_000), "`document_seconds`"),
        ("document_memory_bytes = 30_000_000", "<p>a".repeat(500_000), "`document_memory_bytes`"),
    ] {
        let folder = capped(Folder::with_flow(READ)).file("leat.toml", format!("[limits]\n{limit}"));
        folder.write("page.html", page);
        assert_has(&folder.leat(&["run", "flow.yaml", "-i", "doc=@page.html"]).exits(1).stderr, &[setting]);
    }
}

#[test]
fn stopping_a_run_ends_its_parser() {
    let site = Server::start(|_, reply| reply.send(200, &[("content-type", "text/html")], nested_page(500_000)));
    let served = fetching(&site).on_sqlite().serve();
    let admin = served.admin();
    let run = begin(&admin, json!({"user": "ann"}));
    eventually("the page is being read", || (readers_of(&served) == 1).then_some(()));
    assert_eq!(admin.post(&format!("{run}/stop"), json!({})).ok()["status"], "stopped");
    eventually("the parser has ended", || (readers_of(&served) == 0).then_some(()));
}

#[test]
fn a_fetched_page_is_decoded_and_loses_its_tags() {
    let site = Server::start(|request, reply| {
        let (headers, charset) = match &*request.path {
            "/header" => (&[("content-type", "text/html; charset=gbk")][..], "utf-8"),
            "/tag" => (&[("content-type", "text/html")][..], "gbk"),
            _ => (&[][..], "gbk"),
        };
        let head = format!("<html><head><meta charset={charset}></head><body><p>");
        reply.send(200, headers, [head.as_bytes(), b"\xc4\xe3\xba\xc3</p></body></html>"].concat());
    });
    for page in ["header", "tag", "untyped"] {
        assert_eq!(fetching(&site).json(&["run", "flow.yaml", "--user", page])["outputs"]["text"], "你好", "{page}");
    }
}
