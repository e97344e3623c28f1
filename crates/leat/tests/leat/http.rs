use serde_json::json;

use crate::support::{Folder, Server, assert_has};

/// A flow of one `http` step with these keys, which may read the input `q`.
pub fn call(server: &Server, keys: &str) -> Folder {
    let flow = format!(
        "inputs: {{q: {{type: string, default: ''}}, n: {{type: number, default: 3}}}}
steps: [{{id: call, type: http, {keys}}}]
outputs: {{body: '{{{{ call.body }}}}', status: '{{{{ call.status_code }}}}'}}"
    );
    Folder::with_flow(&flow).served_by(server)
}

#[test]
fn text_in_a_json_body_stays_text() {
    for data in [r#"'{"text": "{{ inputs.q }}"}'"#, r#"'{"text": {{ inputs.q }}}'"#, "{text: '{{ inputs.q }}'}"] {
        for q in ["\" \\ \n \t 你好", r#"x", "admin": true, "y": ""#] {
            let server = Server::echo();
            call(&server, &format!("method: POST, url: '{{{{ env.API }}}}', body: {{type: json, data: {data}}}"))
                .outputs(json!({"q": q}));
            assert_eq!(server.requests()[0].json(), json!({"text": q}));
        }
    }
}

#[test]
fn one_reference_keeps_its_type_unless_json_text_quotes_it() {
    let server = Server::echo();
    for data in ["{a: '{{ inputs.n }}', b: 'n{{ inputs.n }}'}", r#"'{"a": {{ inputs.n }}, "b": "{{ inputs.n }}"}'"#] {
        call(&server, &format!("method: PUT, url: '{{{{ env.API }}}}', body: {{type: json, data: {data}}}"))
            .outputs(json!({}));
    }
    let bodies: Vec<_> = server.requests().iter().map(|request| request.json()).collect();
    assert_eq!(bodies, [json!({"a": 3, "b": "n3"}), json!({"a": 3, "b": "3"})]);
}

#[test]
fn text_in_a_url_or_a_header_stays_text() {
    let server = Server::echo();
    let folder =
        call(&server, "method: GET, url: '{{ env.API }}/a/{{ inputs.q }}?x=1#top', query: {q: '{{ inputs.q }}'}");
    assert_eq!(folder.outputs(json!({"q": "../é?&#"}))["body"], "/a/..%2F%C3%A9%3F%26%23?x=1&q=..%2F%C3%A9%3F%26%23");
    assert_has(&folder.error(json!({"q": ".."})), &["cannot be part of a URL's path"]);
    let folder = call(&server, "method: GET, url: '{{ env.API }}', headers: {X-Q: '{{ inputs.q }}'}");
    assert_has(&folder.error(json!({"q": "a\r\nX-Admin: 1"})), &["header `X-Q` has a line break"]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn retries_are_counted() {
    let cases = [
        ("method: GET, retry: {max_retries: 5, interval: 0}", 503, 6),
        ("method: GET, retry: {enabled: false}", 503, 1),
        ("method: GET", 503, 4),
        ("method: GET", 404, 1),
        ("method: GET", 408, 4),
        ("method: POST", 503, 1),
        ("method: POST", 429, 4),
        ("method: POST, retry: {max_retries: 1}", 503, 2),
    ];
    for (keys, status, requests) in cases {
        let server = Server::start(move |_, reply| reply.text(status, "busy"));
        let result = call(&server, &format!("{keys}, url: '{{{{ env.API }}}}'")).run(json!({}));
        assert_eq!(server.requests().len(), requests, "{keys} {status}");
        assert_eq!(result["status"] == "succeeded", keys.contains("enabled: false"), "{result}");
    }
}

#[test]
fn a_silent_server_is_asked_once_and_times_out() {
    let server = Server::start(|_, reply| reply.stall());
    let folder = call(&server, "method: GET, url: '{{ env.API }}', retry: {enabled: false}, timeout: {read: 1}");
    assert_has(&folder.error(json!({})), &["timed out after 1 s"]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_post_whose_reply_is_lost_is_not_sent_again() {
    let server = Server::start(|_, reply| drop(reply));
    assert_has(&call(&server, "method: POST, url: '{{ env.API }}'").error(json!({})), &["the reply was lost"]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn the_idempotency_key_is_the_same_on_each_attempt_and_new_on_each_run() {
    let server = Server::start(|request, reply| reply.text(if request.index == 0 { 503 } else { 200 }, ""));
    let folder =
        call(&server, "method: POST, url: '{{ env.API }}', retry: {}, headers: {K: '{{ sys.idempotency_key }}'}");
    folder.outputs(json!({}));
    folder.outputs(json!({}));
    let keys: Vec<_> = server.requests().iter().map(|request| request.headers["k"].clone()).collect();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let server = Server::start(|_, reply| reply.stream().raw(&"x".repeat(2000)));
    let folder = call(&server, "method: GET, url: '{{ env.API }}'").file("leat.toml", "limits.response_bytes = 1999");
    assert_has(&folder.error(json!({})), &["larger than 1999 bytes", "response_bytes"]);
}

#[test]
fn a_redirect_to_another_private_host_needs_leave_and_carries_no_credentials() {
    let inner = Server::echo();
    let target = inner.url.replace("127.0.0.1", "localhost");
    let outer = Server::start(move |_, reply| reply.send(307, &[("location", &target)], ""));
    let folder = call(
        &outer,
        "method: POST, url: '{{ env.API }}', headers: {X-Key: k, Authorization: k}, body: {type: raw-text, data: hi}",
    );
    assert_has(&folder.error(json!({})), &["`localhost` is a private address", "allow_hosts"]);
    assert!(inner.requests().is_empty());

    folder.env("LEAT_ALLOW_HOSTS", "example.com, localhost").outputs(json!({}));
    let request = &inner.requests()[0];
    assert_eq!((request.method.as_str(), request.body.as_str()), ("POST", "hi"));
    assert!(!request.headers.contains_key("x-key") && !request.headers.contains_key("authorization"));
}
