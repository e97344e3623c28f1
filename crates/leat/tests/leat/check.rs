use std::fs;

use leat_core::Code;
use serde_json::json;

use crate::support::{Folder, assert_has, repository};

/// A new test is a new file in `diagnostics/`. `INSTA_UPDATE=always` rewrites what is expected.
#[test]
fn diagnostics() {
    insta::glob!("diagnostics/*.yaml", |path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        let done = Folder::new().file(name, fs::read(path).unwrap()).leat(&["check", name]);
        let shown = format!("{}{}exit {}", done.stderr, done.stdout, done.code);
        insta::with_settings!({ snapshot_path => "diagnostics", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!("check", shown);
        });
    });
}

#[test]
fn every_code_is_documented() {
    let page = fs::read_to_string(repository().join("docs/diagnostics.md")).unwrap();
    for code in Code::ALL.iter().filter(|code| **code != Code::StepFailed) {
        assert_has(&page, &[&format!("| `{}` |", code.name())]);
    }
}

#[test]
fn json_has_positions_and_hints() {
    let folder = Folder::with_flow("inputs: {city: {type: string}}\nanswer: \"é {{ inputs.cty }}\"");
    for command in [&["check"][..], &["validate"], &["chatflow", "validate"], &["workflow", "validate"]] {
        let diagnostic = json!({
            "severity": "error", "code": "unknown-field", "message": "there is no input `cty`",
            "file": "flow.yaml", "line": 4, "column": 12, "hint": "did you mean `city`?",
        });
        let done = folder.leat(&[command, &["flow.yaml", "--json"]].concat()).exits(3);
        assert_eq!(done.json(), json!({"ok": false, "diagnostics": [diagnostic]}));
    }
}

#[test]
fn warnings_fail_only_when_strict() {
    let folder = Folder::with_flow("inputs: {idle: {type: string}}\nanswer: done");
    folder.leat(&["check", "flow.yaml"]).exits(0);
    folder.leat(&["check", "flow.yaml", "--strict"]).exits(3);
}

#[test]
fn a_folder_is_searched_for_flows_alone() {
    let folder = Folder::with_flow("answer: done")
        .file("compose.yaml", "services: {}")
        .file("deep/broken.yml", "kind: chatflow\nanswer: [");
    assert_has(&folder.leat(&["check"]).exits(3).stderr, &["deep/broken.yml:2", "in 2 files"]);
}

#[test]
fn files_as_editors_save_them_read_alike() {
    let text = "kind: chatflow\nname: t\nanswer: |\n  café\n  two\n";
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
        assert_eq!(Folder::new().file("flow.yaml", bytes).run(json!({}))["answer"], "café\ntwo\n");
    }
    let latin = Folder::new().file("flow.yaml", b"kind: chatflow\nname: t\nanswer: caf\xe9\n");
    assert_has(&latin.leat(&["check", "flow.yaml"]).exits(3).stderr, &["not UTF-8", "flow.yaml:3"]);
}

#[test]
fn each_limit_on_a_file_names_its_setting() {
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let cases = [
        (format!("answer: {}", "x".repeat(17 << 20)), "file_bytes"),
        (format!("answer: {}", "[".repeat(100_000)), "nesting"),
        (format!("a0: &a0 x\n{bomb}answer: done"), "alias_bytes"),
    ];
    for (flow, setting) in cases {
        let done = Folder::with_flow(&flow).leat(&["check", "flow.yaml", "--json"]).exits(3);
        assert_has(done.json()["diagnostics"][0]["hint"].as_str().unwrap(), &[setting]);
    }
}

#[test]
fn control_flow_nests_up_to_the_limit() {
    let leaf = "{id: leaf, type: template-transform, template: '{{ n }}', variables: {n: '{{ l0.index }}'}}";
    let nested = (0..130).fold(leaf.to_owned(), |inner, n| format!("{{id: l{n}, loop: {{max: 1, steps: [{inner}]}}}}"));
    assert_eq!(
        Folder::with_flow(&format!("steps: [{nested}]\nanswer: '{{{{ leaf.output }}}}'")).run(json!({}))["answer"],
        "0"
    );
}

#[test]
fn a_slip_in_the_settings_is_shown_at_its_line() {
    let folder = Folder::with_flow("answer: done").file("leat.toml", "[limits]\nfile_byte = 1\n");
    assert_has(&folder.leat(&["check", "flow.yaml"]).exits(3).stderr, &["leat.toml:2", "`file_bytes`"]);
}

#[test]
fn a_broken_flow_is_reported_once_and_whole_though_its_test_file_comes_first() {
    let folder = Folder::with_flow("steps: [{id: a, type: code, code: 'return ('}]\nanswer: '{{ b.text }}'")
        .file("flow.test.yaml", "flow: flow.yaml\ncases: [{name: any}]");
    let found = |args: &[&str]| folder.leat(args).exits(3).json()["diagnostics"].clone();
    let alone = found(&["check", "flow.yaml", "--json"]);
    assert!(alone.to_string().contains("SyntaxError"), "{alone}");
    assert_eq!(found(&["check", "--json"]), alone);
}
