use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

const UPLOAD: &str = "/v1/files/upload";
const READ: &str = "inputs: {doc: {type: file}}
publish: {asTool: true}
steps: [{id: read, type: extract-text, file: '{{ inputs.doc }}'}]
outputs: {text: '{{ read.text }}', doc: '{{ inputs.doc }}'}";

fn local(upload: &Value) -> Value {
    json!({"type": "document", "transfer_method": "local_file", "upload_file_id": upload["id"]})
}

#[test]
fn an_upload_is_an_input_for_its_user_alone() {
    let served = Folder::with_flow(READ).serve();
    let app = served.app("flow");
    let upload = app.upload(UPLOAD, "ann", "../notes.txt", "Dear diary").is(201);
    assert_like(
        &upload,
        json!({"name": "notes.txt", "size": 10, "extension": "txt", "mime_type": "text/plain", "created_by": "ann"}),
    );
    let run = |user: &str, doc: Value| app.post(RUN, ask(json!({"user": user, "inputs": {"doc": doc}})));
    let outputs = &run("ann", local(&upload)).ok()["data"]["outputs"];
    assert_eq!(outputs["text"], "Dear diary");
    assert_eq!(app.get(text(&outputs["doc"]["url"])).text(), "Dear diary");
    run("bob", local(&upload)).refused(404, "not_found");
    // Neither a path nor a stored file's own description names a file.
    run("bob", json!(served.folder.path("flow.yaml"))).refused(400, "invalid_param");
    run("bob", outputs["doc"].clone()).refused(400, "invalid_param");
    app.upload(UPLOAD, "", "a.txt", "a").refused(400, "invalid_param");
}

#[test]
fn a_browser_is_told_not_to_run_a_file() {
    let served = Folder::with_flow(READ).serve();
    let app = served.app("flow");
    let page = app.upload(UPLOAD, "ann", "a page.html", "<script></script>").is(201);
    let preview = app.get(&format!("/v1/files/{}/preview?user=ann", text(&page["id"])));
    assert_eq!(preview.headers["content-type"], "application/octet-stream");
    assert_eq!(preview.headers["content-disposition"], "attachment; filename*=UTF-8''a%20page.html");
    assert_eq!(preview.text(), "<script></script>");
}

#[test]
fn a_remote_file_passes_the_address_guard() {
    let allowed = World::new();
    let other = Server::echo();
    let served = allowed.folder(READ).env("LEAT_ALLOW_HOSTS", &allowed.server.url["http://".len()..]).serve();
    let app = served.app("flow");
    let run = |url: &str| app.post(RUN, ask(json!({"inputs": {"doc": {"transfer_method": "remote_url", "url": url}}})));
    assert_eq!(run(&format!("{}/a.txt", allowed.server.url)).ok()["data"]["outputs"]["text"], "/a.txt");
    assert_has(&run(&format!("{}/a.txt", other.url)).refused(400, "invalid_param"), &["allow_hosts"]);
    run(&format!("file://{}", served.folder.path("flow.yaml").display())).refused(400, "invalid_param");
    assert!(other.requests().is_empty());
}

#[test]
fn no_reply_shows_where_files_are_stored() {
    let flow = "conversation: {kept: {type: 'array[file]', default: []}}
publish: {asTool: true}
steps:
  - {id: keep, type: assign, set: {kept: '{{ sys.files }}'}}
  - {id: draw, type: http, method: GET, url: '{{ env.API }}/a.png'}
answer: '{{ sys.files[0].url }} {{ draw.files[0].url }} {{ sys.query }}'";
    let pictures = Server::start(|_, reply| reply.send(200, &[("content-type", "image/png")], b"\x89PNG\0"));
    let served = Folder::with_flow(flow).served_by(&pictures).serve();
    let app = served.app("flow");
    let admin = served.admin();
    let files = json!({"files": [local(&app.upload(UPLOAD, "ann", "a.txt", "a").is(201))]});
    let reply = app.post(CHAT, ask(files.clone())).ok();
    let [run, conversation] = ["id", "conversation_id"].map(|key| text(&reply[key]));
    assert_eq!(app.get(text(&reply["answer"]).split(' ').next().unwrap()).text(), "a");
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "test", "arguments": {"query": "hi"}}});
    let completion = json!({"model": "flow", "messages": [{"role": "user", "content": "hi"}]});
    for (response, link) in [
        (app.post(CHAT, streaming(files)), "/v1/workflows/run/"),
        (app.get(&format!("/v1/messages?user=ann&conversation_id={conversation}")), "/v1/workflows/run/"),
        (app.get(&format!("/v1/conversations/{conversation}/variables?user=ann")), "a.txt"),
        (app.with("accept", "application/json, text/event-stream").post("/mcp", call), "/v1/workflows/run/"),
        (admin.post("/v1/chat/completions", completion), "/api/runs/"),
        (admin.get(&format!("/api/runs/{run}")), "/api/runs/"),
        (admin.get(&format!("/api/runs/{run}/events")), "/api/runs/"),
    ] {
        let seen = response.text();
        assert!(seen.contains(link) && !seen.contains("file://"), "{seen}");
    }
}

#[test]
fn a_files_address_becomes_a_link_even_if_a_model_streams_it_in_pieces() {
    let folder = Folder::with_flow("steps: [{id: say, type: llm, prompt: Draw}]\nanswer: '{{ say.text }}'");
    let model = Server::model(&[&format!("![a](file://{})", folder.path("home/files/a.png").display())]);
    let served = folder.served_by(&model).serve();
    let events = served.app("flow").post(CHAT, streaming(json!({}))).events();
    let pieces = events.iter().filter(|event| event["event"] == "message");
    let answer: String = pieces.map(|event| text(&event["answer"])).collect();
    assert_eq!(answer, format!("![a](/v1/workflows/run/{}/files/a.png)", text(&events[0]["workflow_run_id"])));
}
