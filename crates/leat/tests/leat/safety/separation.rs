use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::serving::assert_like;
use crate::support::{Folder, assert_has};

#[test]
fn a_file_is_out_of_reach_of_those_who_only_know_its_address() {
    let reader = |ty: &str| {
        format!(
            "kind: chatflow\nname: x\ninputs: {{doc: {{type: {ty}}}}}
steps: [{{id: t, type: extract-text, file: '{{{{ inputs.doc{} }}}}'}}]\nanswer: '{{{{ t.text }}}}'",
            if ty == "object" { ".file" } else { "" }
        )
    };
    let served = Folder::with_flow("answer: '{{ sys.query }}'")
        .file("read.yaml", reader("file"))
        .file("any.yaml", reader("object"))
        .serve();
    let read = served.app("read");
    let upload = read.upload("/v1/files/upload", "ann", "contract.txt", "Ann's contract").is(201);
    let turn = read
        .post(CHAT, json!({"user": "ann", "query": "hi", "inputs": {"doc": {"upload_file_id": upload["id"]}}}))
        .ok();
    assert_eq!(turn["answer"], "Ann's contract");
    let mut file = served.admin().get(&format!("/api/runs/{}", text(&turn["id"]))).ok()["inputs"]["doc"].clone();
    let name = text(&file["url"]).rsplit('/').next().unwrap().to_owned();
    assert_eq!(read.get(&format!("/v1/workflows/run/{}/files/{name}", text(&turn["id"]))).text(), "Ann's contract");

    file["url"] = json!(format!("leat://files/{name}"));
    let echo = served.app("flow").post(CHAT, json!({"user": "bob", "query": file["url"]})).ok();
    assert_eq!(served.app("flow").get(text(&echo["answer"])).status, 404);
    let forged = served.app("any").post(CHAT, json!({"user": "bob", "query": "hi", "inputs": {"doc": {"file": file}}}));
    assert_has(&forged.refused(400, "completion_request_error"), &["given no such file"]);
}

#[test]
fn a_key_or_a_link_pins_inputs_and_sees_only_what_has_them() {
    let flow = "inputs: {tenant: {type: string}, size: {type: number, default: 1}}\ntriggers: {webhook: true}\nanswer: '{{ inputs.tenant }}'";
    let served = Folder::with_flow(flow).serve();
    let [north, south] =
        ["tenant=north", "tenant=south"].map(|pin| client(&served, &["--app", "flow", "--input", pin]));
    let inputs = json!({"tenant": "south"});
    let turn = north.post(CHAT, json!({"user": "ann", "query": "hi", "inputs": inputs})).ok();
    assert_eq!(turn["answer"], "north");
    let asked = json!({"model": "flow", "inputs": inputs, "messages": [{"role": "user", "content": "hi"}]});
    assert_eq!(north.post("/v1/chat/completions", asked).ok()["choices"][0]["message"]["content"], "north");
    let hooked = north.post("/hooks/flow", inputs.clone()).is(202);
    assert_eq!(served.admin().get(&format!("/api/runs/{}", text(&hooked["run_id"]))).ok()["inputs"]["tenant"], "north");
    assert_like(&north.get("/v1/parameters").ok()["user_input_form"], json!([{"number": {"variable": "size"}}]));

    let run = format!("/v1/workflows/run/{}", text(&turn["id"]));
    assert_eq!([&north, &south, &served.app("flow")].map(|key| key.get(&run).status), [200, 404, 200]);
    assert_eq!(south.get("/v1/workflows/logs").ok()["total"], 0);
    assert_eq!(south.get("/v1/conversations?user=ann").ok()["data"], json!([]));
    let again = json!({"user": "ann", "query": "hi", "conversation_id": turn["conversation_id"]});
    assert_eq!([&north, &south].map(|key| key.post(CHAT, again.clone()).status), [200, 404]);

    let (guest, link) = visitor(&served, &["flow", "--input", "tenant=north"]);
    assert!(!guest.get(&link).text().contains("tenant"));
    let frames = guest.post(&format!("{link}/messages"), json!({"query": "hi", "inputs": inputs})).events();
    assert_has(text(&frames.last().unwrap()["html"]), &["north"]);
    served.admin().post("/api/apps/flow/links", json!({"inputs": {"size": "big"}})).refused(400, "invalid_param");
    let slip = served.folder.leat(&["keys", "create", "--app", "flow", "--input", "tennant=x"]).exits(3);
    assert_has(&slip.stderr, &["did you mean `tenant`"]);
}

#[test]
fn folders_without_settings_share_nothing_and_the_shared_store_stays_reachable() {
    let flow = "kind: chatflow\nname: f\nanswer: hi";
    let folder = Folder::new().on_sqlite().file("a/f.yaml", flow).file("b/f.yaml", flow);
    let data = folder.path("data").display().to_string();
    let shared = folder.clone().env("LEAT_HOME", &format!("{data}/leat"));
    let folder = folder.env("LEAT_HOME", "").env("XDG_DATA_HOME", &data);
    let keys = |folder: &Folder, project| {
        folder.json(&["keys", "list", "--project", project])["keys"].as_array().unwrap().len()
    };
    assert_eq!(folder.leat(&["keys", "create", "--admin", "--project", "a"]).exits(0).stderr, "");
    assert_eq!([keys(&folder, "a"), keys(&folder, "b")], [1, 0]);

    shared.leat(&["keys", "create", "--admin"]).exits(0);
    assert_has(
        &folder.leat(&["keys", "list", "--project", "b"]).exits(0).stderr,
        &[&format!("LEAT_HOME={data}/leat ")],
    );
    assert_eq!([keys(&folder, "b"), keys(&shared, "b")], [0, 1]);
}

#[test]
fn check_starts_nothing_that_the_project_names() {
    let flow = "steps: [{id: c, type: code, language: python3, code: 'def main(:', outputs: {a: {type: string}}}]\noutputs: {a: '{{ c.a }}'}";
    let folder = Folder::with_flow(flow);
    let program = folder.path("bin/python3");
    folder.write("bin/python3", format!("#!/bin/sh\ntouch '{}'", folder.path("ran").display()));
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    folder.write("leat.toml", "[code]\npython = 'bin/python3'\n[mcp.shop]\ncommand = 'bin/python3'");
    folder.write("desk.yaml", "kind: agent\nname: desk\ntools: [shop/*]");
    folder.write(".env", format!("PATH={}", folder.path("bin").display()));
    assert_has(&folder.leat(&["check"]).exits(0).stderr, &["does not parse"]);
    assert!(!folder.path("ran").exists());
    folder.leat(&["run", "flow.yaml"]).exits(1);
    assert!(folder.path("ran").exists());
}
