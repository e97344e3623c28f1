use serde_json::json;

use crate::http::call;
use crate::support::{Folder, Request, Server, assert_has};

pub const SECRET: &str = "ann:s3cr3t \"pä&ss\"";

pub const USES: &str = "method: GET, url: '{{ env.API }}/{{ secrets.KEY }}', query: {key: '{{ secrets.KEY }}'}, \
    headers: {X-Key: '{{ secrets.KEY }}'}, authorization: {type: api-key, config: {type: basic, api_key: '{{ secrets.KEY }}'}}";

/// Repeats the secret in each form in which it arrived.
pub fn telltale(status: u16) -> Server {
    Server::start(move |Request { path, headers, .. }, reply| {
        reply.text(status, &json!([path, headers["x-key"], headers["authorization"]]).to_string());
    })
}

#[track_caller]
pub fn assert_hidden(text: &str) {
    // Every spelling but Basic's has the first; that one has the second.
    assert!(!text.contains("s3cr3t") && !text.contains("YW5uOnMzY3Iz"), "{text}");
}

#[test]
fn the_server_gets_the_secret_and_nobody_else_does() {
    for status in [200, 500] {
        let server = telltale(status);
        let folder = call(&server, USES).env("LEAT_SECRET_KEY", SECRET);
        for flags in [&[][..], &["--json"], &["--dry-run"], &["--dry-run", "--json"]] {
            let done = folder.leat(&[&["run", "flow.yaml"], flags].concat());
            let shown = done.stdout + &done.stderr;
            assert_hidden(&shown);
            assert_has(&shown, &["[secret:KEY]"]);
        }
        assert_eq!(server.requests()[0].headers["x-key"], SECRET);
    }
}

#[test]
fn a_secret_split_across_chunks_is_masked() {
    let server = Server::model(&[&format!("It is {SECRET}, ann")]);
    let folder = Folder::with_flow("steps: [{id: a, type: llm, prompt: a}]\nanswer: '{{ a.text }}'").served_by(&server);
    assert_eq!(folder.env("LEAT_SECRET_KEY", SECRET).leat(&["run", "flow.yaml"]).stdout, "It is [secret:KEY], ann\n");
}

#[test]
fn an_unset_secret_is_named_and_nothing_is_sent() {
    let server = Server::echo();
    assert_has(&call(&server, USES).error(json!({})), &["secret `KEY` is not set", "LEAT_SECRET_KEY"]);
    assert!(server.requests().is_empty());
}

#[test]
fn a_broken_env_file_is_not_quoted() {
    for value in ["s3cr3t with spaces", "s3cr3t$word"] {
        let error =
            Folder::with_flow("answer: done").file(".env", format!("A=1\nLEAT_SECRET_KEY={value}\n")).error(json!({}));
        assert_hidden(&error);
        assert_has(&error, &["line 2", "single quotes"]);
    }
}

#[test]
fn a_value_in_dot_env_keeps_its_characters_or_is_refused() {
    let read = |line: &str| Folder::with_flow("answer: '{{ env.A }}'").file(".env", line).run(json!({}));
    assert_eq!(read(r#"LEAT_ENV_A='{"a":1}' # it's JSON"#)["answer"], r#"{"a":1}"#);
    for value in [r#"{"a":1}"#, r"C:\new", "o'ne", "ab#cd"] {
        assert_eq!(read(&format!("LEAT_ENV_A={value}\t# it's fine\nB=tw'o"))["answer"], value);
    }
    assert_eq!(read("B=x\nLEAT_ENV_A=\"${B}/My Docs\"")["answer"], "x/My Docs");
    for line in ["LEAT_ENV_A=two words", "LEAT_ENV_A=pa$word", "LEAT_ENV_A='open"] {
        assert_has(&read(line)["error"].to_string(), &["line 1", "single quotes"]);
    }
}

#[test]
fn a_date_in_the_settings_is_its_text() {
    let folder = Folder::with_flow("steps: [{id: a, type: code, code: 'return 1'}]\noutputs: {a: '{{ env.A }}'}");
    let folder = folder.file("leat.toml", "[env]\nA = {from = 2024-03-05, days = [1, 2.5]}");
    assert_eq!(folder.outputs(json!({}))["a"], json!({"from": "2024-03-05", "days": [1, 2.5]}));
}

#[test]
fn an_unset_secret_is_a_warning_where_the_run_goes_on() {
    let folder = Folder::with_flow(
        "steps: [{id: a, type: http, method: GET, url: 'http://127.0.0.1:1/{{ secrets.KEY }}', on_error: continue}]
answer: done",
    );
    assert_has(&folder.run(json!({}))["warnings"].to_string(), &["the run went on", "LEAT_SECRET_KEY"]);
}
