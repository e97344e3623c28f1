use serde_json::json;

use crate::support::{Folder, Server, assert_has};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\xff";

#[test]
fn a_file_input_gives_its_text_and_is_uploaded_whole() {
    let server = Server::echo();
    let folder = Folder::with_flow(
        "inputs: {doc: {type: file}, more: {type: 'array[file]'}}
steps:
  - {id: one, type: extract-text, file: '{{ inputs.doc }}'}
  - {id: all, type: extract-text, file: '{{ inputs.more }}'}
  - {id: send, type: http, method: POST, url: '{{ env.API }}', body: {type: form-data, data: {note: '{{ inputs.doc.name }}', f: '{{ inputs.more }}'}}}
outputs: {one: '{{ one.text }}', all: '{{ all.text }}'}",
    );
    let folder = folder
        .served_by(&server)
        .file("a\"b.html", "<p>Hello <script>x</script></p>")
        .file("b.txt", "B")
        .file("c.md", "C");
    let result = folder.json(&["run", "flow.yaml", "-i", "doc=@a\"b.html", "-i", "more=@b.txt", "-i", "more=@c.md"]);
    assert_eq!(result["outputs"], json!({"one": "Hello", "all": ["B", "C"]}), "{result}");
    assert_has(
        &server.requests()[0].body,
        &[
            "name=\"note\"\r\n\r\na\"b.html\r\n",
            "filename=\"b.txt\"\r\nContent-Type: text/plain\r\n\r\nB\r\n",
            "filename=\"c.md\"",
        ],
    );
    assert_has(&folder.leat(&["run", "flow.yaml", "-i", "doc=@gone.pdf"]).exits(3).stderr, &["cannot read gone.pdf"]);
}

#[test]
fn a_binary_reply_becomes_a_file_that_a_model_can_be_shown() {
    let server = Server::start(|request, reply| {
        if request.path == "/cat" {
            return reply.send(200, &[("content-type", "image/png")], PNG);
        }
        reply.stream().finish();
    });
    let flow = "steps:
  - {id: get, type: http, method: GET, url: '{{ env.API }}/cat'}
  - {id: ask, type: llm, prompt: What is it?, files: '{{ get.files }}'}
outputs: {file: '{{ get.files[0] }}', body: '{{ get.body }}'}";
    let folder = Folder::with_flow(flow).served_by(&server);
    let outputs = folder.outputs(json!({}));
    assert_eq!(
        [&outputs["body"], &outputs["file"]["extension"], &outputs["file"]["size"]],
        [&json!(""), &json!(".png"), &json!(10)]
    );
    assert_eq!(std::fs::read(outputs["file"]["url"].as_str().unwrap().trim_start_matches("file://")).unwrap(), PNG);
    assert_eq!(
        server.requests()[1].json()["messages"][0]["content"][1]["image_url"]["url"],
        "data:image/png;base64,iVBORw0KGgoA/w=="
    );
}

#[test]
fn data_cannot_pass_for_a_file_outside_the_store() {
    let folder = Folder::with_flow(
        "inputs: {it: {type: object}}\nsteps: [{id: a, type: extract-text, file: '{{ inputs.it }}'}]\nanswer: '{{ a.text }}'",
    );
    let forged = json!({"hash": "0".repeat(64), "name": "a.txt", "extension": "/../../../flow.yaml", "url": folder.path("flow.yaml")});
    assert_has(&folder.error(json!({"it": forged})), &["is not stored here"]);
}
