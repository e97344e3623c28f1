//! The pages: who may see them, and their main paths in a browser.

use std::sync::atomic::{AtomicBool, Ordering};

use super::clients::run_script;
use super::*;
use crate::support::serving::Served;
use crate::support::{assert_has, required};

const MARKUP: &str = "<img src=planted>";

const REFUND: &str = "kind: workflow
name: refund
inputs: {reason: {type: string}}
steps:
  - {id: judge, type: llm, prompt: '{{ inputs.reason }}'}
  - {id: pay, type: http, method: GET, url: '{{ env.BANK }}/pay'}
  - {id: ok, type: approval, prompt: '{{ judge.text }}', fields: {note: {type: string}}}
outputs: {note: '{{ ok.note }}'}";

const CANCEL: &str = "kind: chatflow
name: cancel
steps:
  - {id: sure, type: approval, by: user, prompt: Sure?, actions: [confirm], fields: {why: {type: string}}}
  - {id: ok, type: approval, by: sales, prompt: '{{ sure.why }}', waiting: A colleague is on it.}
answer: They {{ ok.action }}";

const TITLED: &str = "kind: app
app: {name: titled, mode: workflow}
workflow:
  graph:
    nodes:
      - {id: start, data: {type: start, title: '<img src=planted>', variables: []}}
      - {id: end, data: {type: end, title: End, outputs: []}}
    edges: [{source: start, target: end}]";

const OPERATORS_PAGES: [&str; 10] = [
    "/",
    "/apps/flow",
    "/runs",
    "/approvals",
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
#[ignore = "needs Chromium and Node"]
fn the_main_paths_work_in_a_browser_and_markup_does_nothing() {
    let chromium = required("LEAT_TEST_CHROMIUM");
    let world = World::new();
    let asked = AtomicBool::new(false);
    let bank = Server::start(move |_, reply| {
        if asked.swap(true, Ordering::Relaxed) { reply.text(200, "paid") } else { reply.text(402, "not yet") }
    });
    let served = shop(&world)
        .env("LEAT_ENV_BANK", &bank.url)
        .file("refund.yaml", REFUND)
        .file("titled.yml", TITLED)
        .file("cancel.yaml", CANCEL)
        .serve();
    let link = served.folder.leat(&["keys", "create", "--link", "cancel"]).stdout.trim().to_owned();
    let approver = served.key(&["--approver", "sales"]);
    let folder = served.folder.path("").display().to_string();
    run_script(
        "pages.js",
        &served,
        &[
            ("CHROMIUM", chromium),
            ("FOLDER", folder),
            ("MARKUP", MARKUP.into()),
            ("LINK", link),
            ("APPROVER_KEY", approver),
        ],
    );
    let judged = world.server.requests().iter().filter(|request| request.prompt().contains("it leaks")).count();
    assert_eq!((judged, bank.requests().len()), (1, 2), "resuming repeats only the failed step");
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

    let run = page.split("data-follow=\"").nth(1).unwrap().split('"').next().unwrap();
    let following = ann.get(&format!("{path}/runs/{run}"));
    assert_eq!(visit(&served, "flow").1.get(&format!("{path}/runs/{run}")).status, 404);
    let token = served.admin().get(&format!("/api/runs/{run}")).ok()["pending"][0]["token"].clone();
    served.admin().post(&format!("/api/approvals/{}", text(&token)), json!({"action": "approve"})).ok();
    assert_has(text(&following.events().pop().unwrap()["html"]), &["They approve"]);
}

#[test]
fn a_deleted_agents_link_does_not_open_its_namesake() {
    let served = Folder::new().file("desk.yaml", "kind: agent\nname: desk\npublished: true").serve();
    let (path, ann) = visit(&served, "desk");
    served.folder.leat(&["agent", "delete", "desk"]).exits(0);
    served.folder.leat(&["agent", "apply", "desk.yaml"]).exits(0);
    assert_eq!(ann.get(&path).status, 401);
}
