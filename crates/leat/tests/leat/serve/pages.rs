//! The pages: who may see them, and what their scripts may ask.

use super::*;
use crate::support::assert_has;
use crate::support::serving::Served;

const OPERATORS_PAGES: [&str; 13] = [
    "/",
    "/apps/flow",
    "/runs",
    "/approvals",
    "/conversations",
    "/evals",
    "/cost",
    "/agents",
    "/agents/desk",
    "/knowledge",
    "/plans",
    "/chat/@flow",
    "/chat/@desk",
];

fn shop(world: &World) -> Folder {
    let flow = format!("inputs: {{doc: {{type: file, required: false}}}}\n{PARROT}");
    world.folder(&flow).file("desk.yaml", "kind: agent\nname: desk\nmenu_items: [Opening hours]")
}

fn as_a_page(client: &Client) -> Client {
    client.with("x-leat-page", "1")
}

/// The same client, with the cookie that a response set.
fn keeping(client: &Client, headers: &std::collections::HashMap<String, String>) -> Client {
    assert_has(&headers["set-cookie"], &["HttpOnly", "SameSite=Lax"]);
    client.with("cookie", headers["set-cookie"].split(';').next().unwrap())
}

fn signed_in(served: &Served, key: &str) -> Client {
    keeping(&served.stranger(), &as_a_page(&served.stranger()).post("/signin", json!({ "key": key })).headers)
}

#[test]
fn operators_pages_need_a_session_which_ends_with_its_key() {
    let served = shop(&World::new()).serve();
    let admin_key = served.key(&["--admin"]);
    let app_key = served.key(&["--app", "flow"]);
    as_a_page(&served.stranger()).post("/signin", json!({ "key": app_key })).refused(401, "unauthorized");
    let operator = signed_in(&served, &admin_key);
    for path in OPERATORS_PAGES {
        let page = operator.get(path);
        assert_eq!(page.status, 200, "{path}");
        assert_has(&page.headers["content-security-policy"], &["default-src 'none'", "frame-ancestors 'none'"]);
        for other in [served.stranger(), served.stranger().with_key(&app_key)] {
            assert_eq!(other.get(path).status, 401, "{path}");
        }
    }
    assert_eq!(served.stranger().get(&format!("/signin?code={admin_key}")).status, 401, "a key is no code");
    served.folder.leat(&["keys", "revoke", &admin_key]).exits(0);
    assert_eq!(operator.get("/").status, 401);
}

#[test]
fn a_session_changes_nothing_for_another_site() {
    let served = shop(&World::new()).serve();
    let operator = signed_in(&served, &served.key(&["--admin"]));
    let patch = |client: &Client| client.send("PATCH", "/api/agents/desk", json!({"task": "Sell."}));
    patch(&operator).refused(403, "forbidden");
    patch(&as_a_page(&operator).with("sec-fetch-site", "same-site")).refused(403, "forbidden");
    assert_eq!(patch(&as_a_page(&operator)).status, 200);
}

#[test]
fn a_link_reaches_its_chat_alone_and_a_visitor_only_their_own_conversations() {
    let world = World::new();
    let served = shop(&world).serve();
    let admin = served.admin();
    assert_eq!(admin.post("/api/apps/desk/links", json!({})).status, 404, "the agent is not published");
    let link = admin.post("/api/apps/flow/links", json!({})).is(201);
    let path = text(&link["path"]);
    let visitor = || as_a_page(&keeping(&served.stranger(), &served.stranger().get(path).headers));
    let ann = visitor();
    let bob = visitor();
    let messages = format!("{path}/messages");

    let last = ann.post(&messages, json!({"query": "private"})).events().pop().unwrap();
    assert_has(text(&last["html"]), &["Heard private"]);
    let earlier = format!("{path}?c={}", text(&last["conversation"]));
    assert_has(&ann.get(&earlier).text(), &["Heard private"]);
    assert!(!bob.get(&earlier).text().contains("private"));
    assert_eq!(bob.post(&messages, json!({"query": "and?", "conversation": last["conversation"]})).status, 404);

    let failed = ann.post(&messages, json!({"query": "fail"})).events().pop().unwrap();
    assert!(failed["status"] == "failed" && !text(&failed["html"]).contains("refuses"), "{failed}");

    let secret = path.strip_prefix("/chat/").unwrap();
    for other in ["/v1/info", "/api/runs", "/runs", "/chat/@flow"] {
        assert_eq!(ann.with_key(secret).get(other).status, 401, "{other}");
    }
    admin.send("DELETE", &format!("/api/links/{}", text(&link["id"])), "").is(204);
    assert_eq!(served.stranger().get(path).status, 401);
    assert_has(&ann.post(&messages, json!({"query": "hi"})).refused(401, "unauthorized"), &["no longer"]);
}

/// The path of a new link, and a visitor who has opened it.
fn visit(served: &Served, app: &str) -> (String, Client) {
    let path = text(&served.admin().post(&format!("/api/apps/{app}/links"), json!({})).is(201)["path"]).to_owned();
    let visitor = as_a_page(&keeping(&served.stranger(), &served.stranger().get(&path).headers));
    (path, visitor)
}

#[test]
fn a_visitor_can_send_only_what_the_page_could_and_only_so_often() {
    let world = World::new();
    let flow = "inputs: {_tier: {type: string, default: free}, name: {type: string}}
steps: [{id: a, type: template-transform, template: '{{ it }}', variables: {it: '{{ inputs.name }}'}}]
answer: '{{ a.output }} is {{ inputs._tier }}'";
    let folder = world.folder(flow).env("LEAT_ALLOW_HOSTS", &world.server.url["http://".len()..]);
    let served = folder.file("leat.toml", "[serve]\nlink_requests_per_minute = 6").serve();
    let (path, ann) = visit(&served, "flow");
    let send = |body| ann.post(&format!("{path}/messages"), body);
    let last = send(json!({"query": "hi", "inputs": {"_tier": "gold", "name": "Ann"}})).events().pop().unwrap();
    assert_has(text(&last["html"]), &["Ann is free"]);
    send(json!({"query": "hi", "inputs": {"name": "Ann"}, "files": [{"url": world.server.url}]})).is(400);
    assert!(world.server.requests().is_empty());
    ann.upload(&format!("{path}/files"), "", "a.txt", "a").is(400);
    assert!((0..50).any(|_| ann.get(&path).status == 429));
}

#[test]
fn a_chat_that_waits_for_an_approval_survives_a_reload() {
    let served =
        Folder::with_flow("steps: [{id: ok, type: approval, prompt: May I}]\nanswer: 'They {{ ok.action }}'").serve();
    let (path, ann) = visit(&served, "flow");
    let mut first = ann.post(&format!("{path}/messages"), json!({"query": "Refund me"}));
    let paused = std::iter::from_fn(|| first.event()).find(|frame| frame["status"] == "paused").unwrap();
    let page = ann.get(&format!("{path}?c={}", text(&paused["conversation"]))).text();
    assert_has(&page, &["<article class=\"query\">Refund me"]);

    let run = text(&paused["run"]);
    let version = || ann.get(&format!("{path}/waiting?runs={run}")).ok()[run].clone();
    assert_eq!(version(), paused["version"]);
    let bob = visit(&served, "flow").1;
    assert_eq!(bob.get(&format!("{path}/waiting?runs={run}")).ok(), json!({}));
    for theirs in ["", "/files/a.txt"] {
        assert_eq!(bob.get(&format!("{path}/runs/{run}{theirs}")).status, 404);
    }
    for action in ["stop", "retry", "rating"] {
        assert_eq!(bob.post(&format!("{path}/runs/{run}/{action}"), json!({"rating": "like"})).status, 404);
    }
    let token = served.admin().get(&format!("/api/runs/{run}")).ok()["pending"][0]["token"].clone();
    served.admin().post(&format!("/api/approvals/{}", text(&token)), json!({"action": "approve"})).ok();
    assert_ne!(version(), paused["version"]);
    assert_has(text(&ann.get(&format!("{path}/runs/{run}")).events().pop().unwrap()["html"]), &["They approve"]);
}

#[test]
fn a_deleted_agents_link_does_not_open_its_namesake() {
    let served = Folder::new().file("desk.yaml", "kind: agent\nname: desk\npublished: true").serve();
    let (path, ann) = visit(&served, "desk");
    served.folder.leat(&["agent", "delete", "desk"]).exits(0);
    served.folder.leat(&["agent", "apply", "desk.yaml"]).exits(0);
    assert_eq!(ann.get(&path).status, 401);
}
