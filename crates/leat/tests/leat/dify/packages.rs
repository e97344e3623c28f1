//! `.ifpkg` packages.

use std::io::{Cursor, Write};

use super::*;
use crate::support::{Server, assert_has};

const MANIFEST: &str = "format: dify.app\nformat_version: 1\napps: [{path: app.yaml}]";

fn package(manifest: &str, app: &[u8]) -> Folder {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [("manifest.yaml", manifest.as_bytes()), ("app.yaml", app)] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    Folder::new().file("desk.ifpkg", archive.finish().unwrap().into_inner())
}

#[test]
fn a_package_is_run_and_imported_as_its_app() {
    let app = "app: {mode: agent, name: Desk}\nagent: {package_ref: one}
agent_packages: {one: {soul: {prompt: {system_prompt: You help.}, app_features: {opening_statement: Hello}}}}";
    let server = Server::model(&["Gladly."]);
    let folder = package(MANIFEST, app.as_bytes()).served_by(&server);
    assert_eq!(folder.json(&["run", "desk.ifpkg", "-q", "Help?"])["answer"], "Gladly.");
    assert_has(&server.requests()[0].body, &["You help."]);
    folder.leat(&["import", ".", "--out", "new"]).exits(0);
    assert_has(
        &std::fs::read_to_string(folder.path("new/desk.yaml")).unwrap(),
        &["kind: agent", "greeting: Hello", "soul: You help."],
    );
    folder.leat(&["test", "new"]).exits(0);
}

#[test]
fn a_faulty_package_is_refused_with_the_reason() {
    let cases = [
        (package(MANIFEST, &vec![b' '; (10 << 20) + 1]), "`app.yaml` in it is larger than 10 MiB"),
        (package(&MANIFEST.replace("app.yaml", "../app.yaml"), b""), "`../app.yaml` cannot be taken from it"),
        (package(&MANIFEST.replace('}', ", sha256: abc}"), b""), "checksum"),
        (package(&MANIFEST.replace('1', "9"), b""), "version 9"),
        (Folder::new().file("desk.ifpkg", "app: {}"), "not a ZIP archive"),
    ];
    for (folder, reason) in cases {
        assert_has(&folder.leat(&["check", "desk.ifpkg"]).exits(3).stderr, &[reason]);
    }
}
