use serde_json::json;

use crate::support::{Folder, Server, assert_has};

#[test]
fn needs_waits_for_what_it_names_and_reads_and_for_nothing_else() {
    let flow = "
steps:
  - {id: slow, type: approval, prompt: Go?}
  - {id: skipped, type: set, needs: [], if: false, values: {n: 1}}
  - {id: early, type: http, needs: skipped, url: '{{ env.API }}/early'}
  - {id: reads, type: http, needs: [], url: '{{ env.API }}/{{ slow.action }}'}
  - {id: last, type: http, url: '{{ env.API }}/last'}
outputs: {}
";
    let server = Server::start(|_, reply| reply.text(200, "ok"));
    let folder = Folder::with_flow(flow).served_by(&server);
    let paused = folder.run(json!({}));
    assert_eq!(server.paths(), ["/early"]);
    folder.leat(&["runs", "answer", paused["pending"][0]["token"].as_str().unwrap(), "--action", "approve"]).exits(0);
    assert_eq!(server.paths(), ["/early", "/approve", "/last"]);
}

#[test]
fn end_stops_a_run_from_inside_a_loop_and_cancels_the_rest() {
    let flow = "
steps:
  - {id: hello, type: answer, text: 'Hello. '}
  - {id: never, type: approval, prompt: Go?}
  - id: count
    needs: [hello]
    loop: {max: 9, steps: [{id: stop, type: end, if: count.index == 2, answer: 'Round {{ count.index }}.'}]}
answer: Not this.
";
    let result = Folder::with_flow(flow).run(json!({}));
    assert_eq!(
        (&result["status"], &result["answer"], &result["pending"]),
        (&json!("succeeded"), &json!("Hello. Round 2."), &json!([]))
    );
}

#[test]
fn the_next_model_is_tried_unless_text_has_gone_out() {
    let flow = "steps: [{id: m, type: llm, model: [openai/first, openai/second], retry: 0, prompt: Hi}]\nanswer: '{{ m.text }}'";
    for (speaks, models) in [(false, 2), (true, 1)] {
        let server = Server::start(move |request, reply| match request.json()["model"].as_str() {
            Some("first") if speaks => reply.stream().say("Half an answer "),
            Some("first") => reply.text(400, "no"),
            _ => {
                let mut stream = reply.stream();
                stream.say("Whole.");
                stream.finish();
            }
        });
        let done = Folder::with_flow(flow).served_by(&server).env("LEAT_MODEL", "").leat(&["run", "flow.yaml"]);
        assert_eq!((server.requests().len(), done.stdout.contains("Whole.")), (models, !speaks));
    }
}

#[test]
fn an_oauth_token_is_kept_renewed_and_masked() {
    let server = Server::start(|request, reply| match (&*request.path, request.headers.get("authorization")) {
        ("/token", _) => reply.json(&json!({"access_token": format!("token-{}", request.index), "expires_in": 600})),
        ("/b", Some(token)) if token == "Bearer token-0" => reply.text(401, "expired"),
        (_, token) => reply.text(200, token.unwrap()),
    });
    let flow = "
steps:
  - id: a
    type: http
    url: '{{ env.API }}/a'
    authorization: &auth {type: oauth2, token_url: '{{ env.API }}/token', client_id: me, client_secret: '{{ secrets.S }}', scope: read}
  - {id: b, type: http, url: '{{ env.API }}/b', authorization: *auth}
outputs: {seen: '{{ a.body }} {{ b.body }}'}
";
    let outputs = Folder::with_flow(flow).served_by(&server).env("LEAT_SECRET_S", "open-sesame").outputs(json!({}));
    assert_eq!(server.paths(), ["/token", "/a", "/b", "/token", "/b"]);
    assert_eq!(outputs["seen"], "Bearer [secret:oauth_token] Bearer [secret:oauth_token]");
}

#[test]
fn a_timeout_is_the_whole_requests() {
    let server = Server::start(|_, reply| {
        let mut stream = reply.stream();
        for _ in 0..100 {
            stream.raw("x");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    });
    let flow = "steps: [{id: a, type: http, url: '{{ env.API }}/a', timeout: 0.3, retry: 0}]\noutputs: {}";
    assert_has(&Folder::with_flow(flow).served_by(&server).error(json!({})), &["timed out after 0.3 s"]);
}
