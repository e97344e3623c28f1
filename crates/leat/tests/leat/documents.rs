//! Documents, downloads and long numbers, through whole runs.

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has};

const FETCH_AND_READ: &str = "
steps:
  - {id: get, type: http, method: GET, url: '{{ env.SITE }}/export'}
  - {id: read, type: extract-text, file: '{{ get.files }}'}
outputs: {body: '{{ get.body }}', files: '{{ get.files }}', text: '{{ read.text }}'}
";

fn fetched(headers: &'static [(&str, &str)], body: &'static [u8], settings: &str) -> Value {
    let site = Server::start(move |_, reply| reply.send(200, headers, body));
    let model = Server::model(&["Total: 840"]);
    let folder =
        Folder::with_flow(FETCH_AND_READ).served_by(&model).file("leat.toml", settings).env("LEAT_ENV_SITE", &site.url);
    let result = folder.run(json!({}));
    assert!(model.requests().iter().all(|request| request.json().to_string().contains("data:image/png;base64,")));
    result
}

#[test]
fn a_download_keeps_its_name_and_charset_and_its_losses_are_named() {
    let named =
        &[("Content-Type", "text/csv; charset=koi8-r"), ("Content-Disposition", "attachment; filename=\"a.csv\"")];
    let outputs = &fetched(named, b"a,b\n1,\xc4\xc1", "")["outputs"];
    assert_eq!((&outputs["files"][0]["name"], &outputs["body"]), (&json!("a.csv"), &json!("a,b\n1,да")));
    assert_has(outputs["text"][0].as_str().unwrap(), &["| 1 | да |"]);

    let result = fetched(&[("Content-Disposition", "attachment; filename=a.jsonl")], b"{\"text\":\"kept\"}\n{\n", "");
    assert_eq!(result["outputs"]["text"], json!(["kept"]));
    assert_has(result["warnings"][0].as_str().unwrap(), &["a.jsonl: line 2", "left out"]);
}

#[test]
fn a_page_is_read_in_the_charset_that_it_names() {
    let result = fetched(&[("Content-Type", "text/html")], b"<meta charset=gbk>\xbd\xf0", "");
    assert_eq!(result["outputs"]["body"], "<meta charset=gbk>金");
}

#[test]
fn a_scan_goes_to_the_model_that_is_set() {
    let picture = &[("Content-Type", "image/png")];
    let result = fetched(picture, b"\x89PNG", "[documents]\nocr_model = 'openai/eyes'");
    assert_eq!(result["outputs"]["text"], json!(["Total: 840"]));
    assert_has(&fetched(picture, b"\x89PNG", "")["error"].to_string(), &["ocr_model"]);
}

#[test]
fn a_batch_is_read_as_excel_saves_it() {
    let flow =
        "inputs: {a: {type: string}}\nsteps: [{id: t, type: code, code: return 1}]\noutputs: {a: '{{ inputs.a }}'}";
    let folder =
        Folder::with_flow(flow).file("rows.csv", b"a\r\n\x83\x58\x83\x65\x83\x93\x83\x8c\x83\x58\x90\x85\x93\x9b\r\n");
    assert_has(&folder.leat(&["run", "flow.yaml", "--batch", "rows.csv"]).exits(0).stdout, &["ステンレス水筒"]);
}

const LONG_NUMBERS: &str = r#"
inputs: {ids: {type: 'array[number]'}}
steps:
  - id: py
    type: code
    language: python3
    variables: {ids: '{{ inputs.ids }}'}
    code: "def main(ids):\n  return {'ids': ids}"
    outputs: {ids: {type: 'array[number]'}}
  - id: js
    type: code
    language: javascript
    variables: {ids: '{{ py.ids }}'}
    code: "function main({ids}) { return {ids, text: JSON.stringify(ids)} }"
    outputs: {ids: {type: 'array[number]'}, text: {type: string}}
outputs: {ids: '{{ js.ids }}', text: '{{ js.text }}', last: 'no. {{ js.ids[2] }}'}
"#;

#[test]
fn a_whole_number_of_any_length_passes_unchanged() {
    let last = "9".repeat(400);
    let ids = format!("[7204918273645509127,-20260314093055123456789,{last}]");
    let inputs = format!(r#"{{"ids":{ids}}}"#);
    let expected = format!(r#"{{"ids":{ids},"text":"{ids}","last":"no.{last}"}}"#);
    let holds_them = |text: String| assert_has(&text.replace([' ', '\n'], ""), &[&expected]);
    let folder = Folder::with_flow(LONG_NUMBERS);
    holds_them(folder.leat(&["run", "flow.yaml", "--inputs", &inputs, "--json"]).exits(0).stdout);
    holds_them(folder.leat(&["runs", "show", "last", "--json"]).exits(0).stdout);
    let served = folder.serve();
    holds_them(
        served.app("flow").send("POST", "/v1/workflows/run", format!(r#"{{"inputs":{inputs},"user":"u"}}"#)).text(),
    );
}
