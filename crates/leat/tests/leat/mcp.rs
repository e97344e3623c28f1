//! leat as a client of MCP servers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::mcp::{self, ProtectedServer};
use crate::support::server::Reply;
use crate::support::{Folder, Request, Server, assert_has};

const PING: &str = "steps: [{id: ping, type: tool, toolType: desk/ping}]\noutputs: {said: '{{ ping.text }}'}";

fn on_sdk(folder: Folder) -> Folder {
    folder.file(
        "leat.toml",
        format!("[mcp.desk]\ncommand = {:?}\nargs = [{:?}]", mcp::python(), mcp::script("mcp_server.py")),
    )
}

/// The results of these calls, as the next call to the model holds them.
fn told_to_model(calls: Value) -> Vec<Value> {
    let model = Server::scripted_model(&[json!({"calls": calls}), json!("Done.")]);
    let folder = on_sdk(Folder::new().served_by(&model)).file("a.yaml", "kind: agent\nname: a\ntools: [desk/*]");
    assert_eq!(folder.json(&["run", "a.yaml", "--query", "Go."])["answer"], "Done.");
    let run = folder.json(&["runs", "show", "last"]);
    let last_call = run["steps"].as_array().unwrap().iter().rfind(|step| step["type"] == "llm").unwrap();
    last_call["inputs"]["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["role"] == "tool")
        .cloned()
        .collect()
}

#[test]
#[ignore = "needs the MCP SDK"]
fn every_part_of_a_result_reaches_the_model_once() {
    let told = told_to_model(json!([["desk_fetch", {}], ["desk_add", {"a": 1000, "b": 234}], ["desk_colours", {}]]));
    let texts: Vec<_> = told.iter().map(|message| message["text"].as_str().unwrap()).collect();
    assert_has(
        texts[0],
        &[
            "Fetched.\n[resource: repo://notes.md, text/markdown]\nThe gate code is 7741.",
            "[resource: repo://prices.csv, text/csv]\ntea,3",
            "[link: repo://big.log, big.log, Last night's log]",
            "[image: image/png]\n[audio: audio/wav]",
            r#"{"commit":"abc123"}"#,
        ],
    );
    assert_eq!(told[0]["files"], json!(["image"]));
    assert_eq!([texts[1].matches("1234").count(), texts[2].matches("crimson").count()], [1, 1], "{texts:?}");
}

#[test]
#[ignore = "needs the MCP SDK"]
fn a_models_null_is_sent_only_where_the_schema_allows_it() {
    let arguments = json!({"assignee": null, "note": null, "address": {"city": null, "floor": null}});
    let told = told_to_model(json!([["desk_update", arguments]]));
    assert_has(told[0]["text"].as_str().unwrap(), &["assignee=None note=kept address={'floor': None}"]);
}

#[test]
#[ignore = "needs the MCP SDK"]
fn a_step_sends_a_written_null_but_not_an_input_that_nobody_gave() {
    let folder = on_sdk(Folder::with_flow(
        "inputs: {who: {type: object, required: false}}
steps:
  - {id: written, type: tool, toolType: desk/update, inputs: {assignee: null, note: null}}
  - {id: unset, type: tool, toolType: desk/update, inputs: {assignee: '{{ inputs.who.name }}'}}
outputs: {written: '{{ written.text }}', unset: '{{ unset.text }}'}",
    ));
    assert_eq!(
        folder.outputs(json!({"who": {"name": null}})),
        json!({"written": "assignee=None note=kept address=None", "unset": "assignee=kept note=kept address=None"})
    );
}

fn at(url: &str, more: &str) -> Folder {
    Folder::with_flow(PING).file("leat.toml", format!("[mcp.desk]\nurl = '{url}'\n{more}"))
}

#[test]
fn a_redirect_is_followed_and_credentials_stay_with_their_origin() {
    let other = Server::start(|request, reply| match &*request.path {
        "/closed" => reply.text(401, ""),
        _ => mcp::answer(request, reply),
    });
    let other_url = other.url.clone();
    let server = Server::start(move |request, reply| match &*request.path {
        "/old" => reply.send(307, &[("location", "/mcp")], ""),
        "/loop" => reply.send(307, &[("location", "/loop")], ""),
        "/private" => reply.send(307, &[("location", &other_url.replace("127.0.0.1", "localhost"))], ""),
        "/mcp" => mcp::answer(request, reply),
        path => reply.send(308, &[("location", &format!("{other_url}{path}"))], ""),
    });
    let folder = |path: &str| at(&format!("${{DESK}}{path}"), "headers = {X-Key = 'k3y'}").env("DESK", &server.url);
    for path in ["/old", "/away"] {
        assert_eq!(folder(path).outputs(json!({}))["said"], "pong");
    }
    assert_has(&folder("/closed").error(json!({})), &[&format!("redirects to {}", other.url), "make `url` the final"]);
    assert_has(&folder("/loop").error(json!({})), &["more than 10 redirects"]);
    assert_has(&folder("/private").error(json!({})), &["`localhost` is a private address"]);
    assert!(server.requests().iter().all(|request| request.headers["x-key"] == "k3y"));
    assert!(other.requests().iter().all(|request| !request.headers.contains_key("x-key")));
}

const CLIENT: &str = "[mcp.desk.oauth]\nclient_id = 'leat'\nclient_secret = '${DESK_SECRET}'\n";
const SECRET: &str = "s3cret&more";

/// An authorization server at `/tenant`, which numbers its tokens by the requests that it has had.
fn issuer(life_seconds: Value) -> Server {
    Server::start(move |request, reply| {
        let issuer = format!("http://{}/tenant", request.headers["host"]);
        match &*request.path {
            "/tenant/.well-known/openid-configuration" => {
                reply.json(&json!({"issuer": issuer, "token_endpoint": format!("{issuer}/token")}));
            }
            "/tenant/token" => {
                reply.json(&json!({"access_token": format!("token-{}", request.index), "expires_in": life_seconds}));
            }
            _ => reply.text(404, ""),
        }
    })
}

#[test]
#[ignore = "needs the MCP SDK"]
fn the_token_endpoint_is_discovered_and_a_token_is_kept_until_it_is_refused() {
    let issuer = issuer(json!(3600));
    let server = ProtectedServer::start(&format!("{}/tenant", issuer.url));
    // The SDK answers the final slash with a 307.
    let folder = at(&format!("{}/", server.url), CLIENT).env("DESK_SECRET", SECRET).file(
        "flow.yaml",
        "kind: workflow
name: test
steps:
  - {id: a, type: tool, toolType: desk/whoami}
  - {id: b, type: tool, toolType: desk/whoami, inputs: {revoke: true}}
  - {id: c, type: tool, toolType: desk/whoami}
outputs: {tokens: '{{ a.text }} {{ b.text }} {{ c.text }}'}",
    );
    assert_eq!(folder.outputs(json!({}))["tokens"], "token-3 token-3 token-4");
    let places = ["/.well-known/oauth-authorization-server/tenant", "/.well-known/openid-configuration/tenant"];
    assert_eq!(issuer.paths()[..2], places);
    let asked = &issuer.requests()[3];
    let resource = server.url.replace(':', "%3A").replace('/', "%2F");
    assert_eq!(asked.body, format!("grant_type=client_credentials&scope=read&resource={resource}"));
    // `leat:s3cret%26more`
    assert_eq!(asked.headers["authorization"], "Basic bGVhdDpzM2NyZXQlMjZtb3Jl");
}

fn with_token_url(server: &Server, token_url: &str) -> Folder {
    at(&server.url, &format!("{CLIENT}token_url = '{token_url}'")).env("DESK_SECRET", SECRET)
}

#[test]
fn a_token_is_renewed_before_it_expires() {
    let issuer = issuer(json!("1"));
    let server = Server::start(|request, reply| {
        if request.body.contains("tools/list") {
            std::thread::sleep(Duration::from_millis(600));
        }
        mcp::answer(request, reply);
    });
    assert_eq!(with_token_url(&server, &format!("{}/tenant/token", issuer.url)).outputs(json!({}))["said"], "pong");
    let token_of = |method| {
        server.requests().iter().find(|request| request.body.contains(method)).unwrap().headers["authorization"].clone()
    };
    assert_ne!(token_of("tools/list"), token_of("tools/call"));
}

#[test]
fn the_secret_goes_in_the_body_if_need_be_and_is_never_shown() {
    let issuer = Server::start(|request, reply| match &*request.path {
        "/moved" => reply.send(307, &[("location", "/token")], ""),
        "/token" if request.body.ends_with("&client_id=leat&client_secret=s3cret%26more") => {
            reply.json(&json!({"access_token": "t0ken"}))
        }
        _ => reply.text(401, &json!({"error": "invalid_client", "error_description": request.body}).to_string()),
    });
    let server = Server::start(mcp::answer);
    let folder = |path: &str| with_token_url(&server, &format!("{}{path}", issuer.url));
    assert_has(&folder("/moved").error(json!({})), &["answered 307", "redirects are not followed"]);
    assert!(issuer.paths().iter().all(|path| path == "/moved"));
    assert_eq!(folder("/token").outputs(json!({}))["said"], "pong");
    let refused = folder("/other").error(json!({}));
    assert_has(
        &refused,
        &["401: invalid_client", "client_secret=[secret:mcp.desk.client_secret]", "check `client_id`"],
    );

    let closed = Server::start(|request, reply| reply.text(401, &request.headers["authorization"]));
    let refused = with_token_url(&closed, &format!("{}/token", issuer.url)).error(json!({}));
    assert_has(&refused, &["refused access", "Bearer ***", "`oauth`"]);
}

#[test]
fn discovery_does_not_let_a_server_misdirect_the_secret_or_the_token() {
    let issuer = issuer(json!(3600));
    let tenant = format!("{}/tenant", issuer.url);
    let protected = |resource: &'static str, issuer: String| {
        Server::start(move |request: &Request, reply: Reply| match &*request.path {
            "/.well-known/oauth-protected-resource" => {
                let resource = format!("http://{}{resource}", request.headers["host"]);
                reply.json(&json!({"resource": resource, "authorization_servers": [issuer]}));
            }
            _ if request.headers.contains_key("authorization") => mcp::answer(request, reply),
            _ => reply.text(401, ""),
        })
    };
    let folder = |server: &Server, more: &str| {
        at(&format!("{}/mcp", server.url), &format!("{CLIENT}{more}")).env("DESK_SECRET", SECRET)
    };
    let by_another_name = protected("/mcp", tenant.replace("127.0.0.1", "localhost"));
    assert_has(&folder(&by_another_name, "").error(json!({})), &["`localhost` is a private address"]);
    assert_has(&folder(&protected("/payroll", tenant.clone()), "").error(json!({})), &["for another resource"]);
    assert_has(&folder(&protected("", "ftp://127.0.0.1".into()), "").error(json!({})), &["`https://`"]);
    assert!(issuer.requests().is_empty());
    assert_has(&folder(&protected("", issuer.url.clone()), "").error(json!({})), &["no OAuth metadata", "`token_url`"]);
    assert_eq!(folder(&by_another_name, &format!("issuer = '{tenant}'")).outputs(json!({}))["said"], "pong");
}
