use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

const GUARDED: &str = "inputs: {doc: {type: file, required: false}}
publish: {asTool: true}
triggers: {webhook: true}
steps:
  - id: route
    branch: {when: {left: '{{ sys.query }}', op: contains, right: approve}, then: [{id: ok, type: approval, by: user, prompt: private}]}
answer: '{{ sys.query }}'";

/// The routes that name nothing of one user's. Any other under `/v1` must refuse another user with a 404.
const FOR_ANY_USER: [&str; 13] = [
    "/v1/workflows/run",
    "/v1/completion-messages",
    "/v1/workflows/logs",
    "/v1/parameters",
    "/v1/info",
    "/v1/meta",
    "/v1/site",
    "/v1/app/feedbacks",
    "/v1/files/upload",
    "/v1/conversations",
    "/v1/models",
    "/v1/models/{name}",
    "/v1/chat/completions",
];

#[test]
fn every_route_refuses_all_but_those_whose_it_is() {
    let served =
        Folder::with_flow(GUARDED).file("other.yaml", format!("kind: chatflow\nname: other\n{GUARDED}")).serve();
    let app = served.app("flow");
    let other_app = served.app("other");
    let admin = served.admin();
    let upload = app.upload("/v1/files/upload", "ann", "private.txt", "private").is(201);
    let turn =
        app.post(CHAT, ask(json!({"query": "private", "inputs": {"doc": {"upload_file_id": upload["id"]}}}))).ok();
    let paused = app.post(CHAT, ask(json!({"query": "approve"}))).ok();
    let record = admin.get(&format!("/api/runs/{}", text(&turn["id"]))).ok();
    let run = text(&turn["id"]);
    let conversation = text(&turn["conversation_id"]);
    let token = text(&paused["data"]["reasons"][0]["form_token"]);
    let file = text(&record["inputs"]["doc"]["url"]);
    // What is Ann's, by the part of a path that comes before it.
    let hers = |before: &str| match before {
        "run" | "runs" | "workflow" | "tasks" | "messages" | "chat-messages" | "completion-messages" => run,
        "conversations" => conversation,
        "human_input" | "approvals" => token,
        "files" => text(&upload["id"]),
        "apps" | "hooks" | "models" | "agents" | "knowledge" | "links" | "users" => "flow",
        "datasets" | "documents" => "flow",
        _ => panic!("say here what follows `{before}` in a path"),
    };
    let call = |client: &Client, method: &str, pattern: &str, user: &str| {
        let pattern = pattern.replace("/files/{name}", &file[file.find("/files/").unwrap()..]);
        let parts: Vec<_> = pattern.split('/').collect();
        let path: String =
            parts.windows(2).flat_map(|it| ["/", if it[1].starts_with('{') { hers(it[0]) } else { it[1] }]).collect();
        let body = json!({"user": user, "query": "hi", "conversation_id": conversation, "name": "x", "action": "approve",
            "model": "flow", "messages": [{"role": "user", "content": "hi"}]});
        let body = if method == "GET" { String::new() } else { body.to_string() };
        let response = client.send(method, &format!("{path}?user={user}&conversation_id={conversation}"), body);
        (response.status, response.text())
    };

    let document = admin.get("/openapi.json").ok();
    let mut routes = Vec::from(["GET", "POST", "DELETE"].map(|method| (method.to_owned(), "/mcp")));
    routes.push(("GET".into(), "/openapi.json"));
    for (path, item) in document["paths"].as_object().unwrap() {
        routes.extend(item.as_object().unwrap().keys().map(|method| (method.to_uppercase(), &**path)));
    }
    assert!(routes.len() > 50, "{routes:?}");
    let is_hers =
        |path: &str| path.starts_with("/v1/") && !path.starts_with("/v1/datasets") && !FOR_ANY_USER.contains(&path);
    for (method, path) in &routes {
        for client in [served.stranger(), served.stranger().with_key("leat-made-up")] {
            assert_eq!(
                call(&client, method, path, "ann").0,
                if *path == "/healthz" { 200 } else { 401 },
                "{method} {path}"
            );
        }
        for (client, user, is_its_app) in [(&other_app, "ann", false), (&app, "bob", true)] {
            let (status, seen) = call(client, method, path, user);
            let wanted = match *path {
                _ if path.starts_with("/api/") || path.starts_with("/v1/datasets") || *path == "/metrics" => 403..=403,
                _ if is_hers(path) => 404..=404,
                "/v1/models/{name}" | "/v1/chat/completions" if !is_its_app => 404..=404,
                "/hooks/{app}" if !is_its_app => 401..=401,
                "/hooks/{app}" | "/healthz" | "/openapi.json" | "/mcp" => 200..=499,
                _ if FOR_ANY_USER.contains(path) => 200..=499,
                _ => panic!("say here who may use {path}"),
            };
            assert!(wanted.contains(&status), "{method} {path} as {user}: {status} {seen}");
            assert!(
                ![run, conversation, token, "private"].iter().any(|it| seen.contains(it)),
                "{method} {path}: {seen}"
            );
        }
    }

    // No approver has this approval's role, and a link or its visitor's cookie is no key at all.
    let link = admin.post("/api/apps/flow/links", json!({})).is(201);
    let cookie = served.stranger().get(text(&link["path"])).headers["set-cookie"].split(';').next().unwrap().to_owned();
    let visitor = served.stranger().with("cookie", &cookie).with("x-leat-page", "1");
    let approvers =
        [&["--approver"][..], &["--approver", "legal"]].map(|scope| served.stranger().with_key(&served.key(scope)));
    for (method, path) in routes.iter().filter(|(_, path)| *path != "/healthz") {
        for visitor in [visitor.clone(), visitor.with_key(&text(&link["path"])["/chat/".len()..])] {
            assert_eq!(call(&visitor, method, path, "ann").0, 401, "{method} {path}");
        }
        for approver in &approvers {
            let (status, seen) = call(approver, method, path, "ann");
            let wanted = match (&**method, *path) {
                (_, "/api/approvals") => &[200][..],
                // The body is not one that these take. `safety::approvals` sends one that is.
                ("POST", path) if path.starts_with("/api/approvals/") => &[400, 404],
                (_, path) if path.starts_with("/api/approvals/") => &[404],
                (_, "/hooks/{app}") => &[401],
                _ => &[403],
            };
            assert!(wanted.contains(&status), "{method} {path}: {status} {seen}");
            assert!(![run, token, "private"].iter().any(|it| seen.contains(it)), "{method} {path}: {seen}");
        }
    }

    // The same requests work for Ann, so the refusals were not for a slip in them.
    routes.sort_by_key(|(method, _)| ["GET", "POST", "DELETE"].iter().position(|it| it == method));
    for (method, path) in routes.iter().filter(|(_, path)| is_hers(path)) {
        let (status, seen) = call(&app, method, path, "ann");
        assert!(status < 300, "{method} {path}: {status} {seen}");
    }
}

#[test]
fn a_key_is_stored_hashed_and_revoked_at_once() {
    let served = Folder::with_flow("answer: hi").on_sqlite().serve();
    assert_has(text(&served.logged(json!({"level": "WARN"}))["hint"]), &["leat keys create"]);
    let folder = &served.folder;
    let key = served.key(&["--app", "flow", "--label", "the shop"]);
    let app = served.stranger().with_key(&key);
    let kept = served.app("flow");
    app.get("/v1/info").ok();
    let keys = folder.json(&["keys", "list"])["keys"].clone();
    assert_like(&keys, json!([{"id": key[..13], "kind": "app", "app": "flow", "label": "the shop"}, {}]));
    let stored = ["home/leat.db", "home/leat.db-wal"].map(|name| std::fs::read(folder.path(name)).unwrap()).concat();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("the shop") && !stored.contains(&key[13..]));
    served.stranger().with_key(&key[..13]).get("/v1/info").refused(401, "unauthorized");

    folder.leat(&["keys", "revoke", text(&keys[0]["id"])]).exits(0);
    app.get("/v1/info").refused(401, "unauthorized");
    kept.get("/v1/info").ok();
    folder.leat(&["keys", "revoke", &key]).exits(3);
    folder.leat(&["keys", "create"]).exits(2);
    assert_has(&folder.leat(&["keys", "create", "--app", "flwo"]).exits(0).stderr, &["`flow`"]);
    assert_has(&served.admin().get("/v1/info").refused(401, "unauthorized"), &["an app's key"]);
}

#[test]
fn mcp_offers_what_the_key_may_use() {
    let desk = "kind: agent\nname: desk\npublished: true\ntask: Never give a discount.";
    let served = Folder::with_flow(GUARDED).file("desk.yaml", desk).serve();
    let call = |client: &Client, method: &str, params: Value| {
        let client = client.with("accept", "application/json, text/event-stream");
        client
            .post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            .events()
            .pop()
            .unwrap()
    };
    let app = served.app("flow");
    let tools = |client: &Client| column(&call(client, "tools/list", json!({}))["result"]["tools"], "name");
    assert_eq!(tools(&app), json!(["test"]));
    assert_eq!(
        tools(&served.admin()),
        json!(["check_flow", "list_agents", "get_agent", "update_agent", "desk", "test"])
    );
    let tells_task = |client: &Client| call(client, "tools/list", json!({})).to_string().contains("discount");
    assert!(tells_task(&served.admin()) && !tells_task(&served.app("desk")));
    for name in ["desk", "update_agent"] {
        let refused = call(&app, "tools/call", json!({"name": name, "arguments": {"name": "desk", "soul": "x"}}));
        assert_has(text(&refused["error"]["message"]), &["there is no tool"]);
    }
}

#[test]
fn cors_is_off_until_origins_are_named() {
    let mut served = Folder::with_flow("answer: hi").serve();
    let allowed = |client: Client, origin: &str, method: &str| {
        let client = client.with("origin", origin).with("access-control-request-method", "GET");
        client.send(method, "/v1/info", "").headers.remove("access-control-allow-origin")
    };
    let shop = "https://shop.example";
    assert_eq!([allowed(served.stranger(), shop, "OPTIONS"), allowed(served.app("flow"), shop, "GET")], [None, None]);
    served.folder.write("leat.toml", format!("[serve]\ncors_origins = ['{shop}/']"));
    served.restart();
    assert_eq!(allowed(served.stranger(), shop, "OPTIONS").unwrap(), shop);
    assert_eq!(allowed(served.app("flow"), shop, "GET").unwrap(), shop);
    assert_eq!(allowed(served.stranger(), "https://other.example", "OPTIONS"), None);
    served.stranger().with("origin", shop).get("/v1/info").refused(401, "unauthorized");
}
