//! What a server keeps besides runs: keys, conversations, links, agents, schedules and knowledge.

use std::time::UNIX_EPOCH;

use serde_json::json;

use super::{REPLY, Store};
use crate::support::assert_has;
use crate::support::serving::{assert_like, eventually};

pub fn keys_open_what_they_opened(store: Store) {
    let served = store.folder.clone().serve();
    let app = served.stranger().with_key(store.kept("app_key"));
    let admin = served.stranger().with_key(store.kept("admin_key"));
    assert_eq!(app.get("/v1/info").ok()["name"], "notes");
    app.get("/api/runs").refused(403, "forbidden");
    assert_eq!(admin.get(&format!("/api/runs/{}", store.run_id("finished"))).ok()["status"], "succeeded");
    assert_has(&store.folder.leat(&["keys", "list"]).exits(0).stdout, &["website"]);
}

pub fn a_conversation_keeps_its_turns_variables_and_file(store: Store) {
    let served = store.folder.clone().serve();
    let app = served.stranger().with_key(store.kept("app_key"));
    let id = store.kept("conversation");
    assert_like(&app.get("/v1/conversations?user=ann").ok(), json!({"data": [{"id": id, "name": "rent"}]}));

    let turn = app.post("/v1/chat-messages", json!({"query": "deposit", "user": "ann", "conversation_id": id}));
    assert_eq!(turn.ok()["answer"], REPLY);
    let messages = json!([
        {"role": "user", "content": "rent"},
        {"role": "assistant", "content": "An old reply."},
        {"role": "user", "content": r#"Topics: ["rent", "deposit"] Papers: ["The rent is 900."]"#},
    ]);
    assert_like(&store.model_request()["messages"], messages);
    let turns = json!([{"query": "rent", "answer": "An old reply."}, {"query": "deposit", "answer": REPLY}]);
    assert_like(&app.get(&format!("/v1/messages?user=ann&conversation_id={id}")).ok()["data"], turns);
}

pub fn a_runs_file_has_an_address_wherever_the_store_has_gone(store: Store) {
    let served = store.folder.clone().serve();
    let admin = served.admin();
    let runs = admin.get("/api/runs").ok()["runs"].as_array().unwrap().clone();
    let shown: String =
        runs.iter().map(|run| admin.get(&format!("/api/runs/{}", run["run_id"].as_str().unwrap())).text()).collect();
    assert!(!shown.contains("file://"), "{shown}");
    let link = shown.split('"').find(|text| text.starts_with("/api/runs/")).expect("a run holds a file");
    assert_eq!(admin.get(link).text(), "The rent is 900.");
}

pub fn an_upload_can_be_fetched(store: Store) {
    let served = store.folder.clone().serve();
    let app = served.stranger().with_key(store.kept("app_key"));
    assert_eq!(app.get(&format!("/v1/files/{}/preview?user=ann", store.kept("upload"))).text(), "The rent is 900.");
}

pub fn a_link_knows_its_visitor(store: Store) {
    let served = store.folder.clone().serve();
    let visitor = served.stranger().with("cookie", store.kept("visitor_cookie")).with("x-leat-page", "1");
    let link = store.kept("link");
    let id = store.kept("visitor_conversation");
    assert_has(&visitor.get(&format!("{link}?c={id}")).text(), &["parking", "An old reply."]);

    let events = visitor.post(&format!("{link}/messages"), json!({"query": "bikes", "conversation": id})).events();
    assert_has(events.last().unwrap()["html"].as_str().unwrap(), &[REPLY]);
    assert_eq!(store.model_request()["messages"][0]["content"], "parking");
}

pub fn an_agent_keeps_its_patch_and_revisions(store: Store) {
    // A server applies an agent's file only if it has changed, so starting one does not undo the patch.
    let served = store.folder.clone().serve();
    let admin = served.stranger().with_key(store.kept("admin_key"));
    let patched = json!({"revision": 2, "task": "Answer in rhyme.", "tools": ["calculator"]});
    assert_like(&admin.get("/api/agents/desk").ok(), patched);

    assert_eq!(admin.post("/api/apps/desk/runs", json!({"query": "Hello"})).ok()["answer"], REPLY);
    let request = store.model_request();
    assert_has(&request["messages"][0].to_string(), &["You work at a help desk.", "Answer in rhyme."]);
    assert_like(&request["tools"], json!([{"function": {"name": "calculator"}}]));

    let rolled_back = json!({"revision": 3, "task": "Answer briefly.", "tools": []});
    assert_like(&store.folder.json(&["agent", "rollback", "desk"]), rolled_back);
}

pub fn a_server_resumes_its_interrupted_run(store: Store) {
    let _served = store.folder.clone().serve();
    let run = eventually("it succeeds", || Some(store.show("served")).filter(|run| run["status"] == "succeeded"));
    assert_eq!(run["outputs"]["reserved"], "old /reserve/served");
    assert_eq!(store.shop.paths(), ["/track/served", "/confirm/served"]);
}

/// A schedule that the store had lost would count as new, and wait for its next due time.
pub fn a_schedule_makes_up_for_missed_times(store: Store) {
    let began = UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let _served = store.folder.clone().serve();
    let run_id = eventually("it fires", || {
        let listed = store.folder.json(&["runs", "list", "--app", "report", "--status", "succeeded"]);
        let newest = &listed["runs"][0];
        (newest["started_at_ms"].as_u64()? >= began).then(|| newest["run_id"].clone())
    });
    assert_eq!(store.folder.json(&["runs", "show", run_id.as_str().unwrap()])["answer"], "Started by schedule");
}

pub fn a_base_is_searched_by_its_stored_vectors_and_words(store: Store) {
    let search = |query: &str, mode: &str| {
        store.folder.json(&["kb", "search", "handbook", query, "--mode", mode, "--top-k", "1"])["results"].clone()
    };
    // No document holds these words. The stored vector is (0.6, 0.8, 0), and the query's is (1, 0, 0).
    let found = search("money back", "vector");
    assert_like(&found, json!([{"title": "Returns"}]));
    assert!((found[0]["score"].as_f64().unwrap() - 0.6).abs() < 0.01, "{found}");
    // The base is read again, and none of its passages is embedded again. The first request measures its noise.
    let requests: Vec<_> = store.models.requests().iter().map(|request| request.json()).collect();
    assert_eq!((requests.len(), requests[0]["input"].as_array().unwrap().len()), (2, 9));
    assert_like(&requests[1], json!({"model": "embed", "input": ["money back"]}));

    assert_like(&search("parcels", "keyword"), json!([{"title": "Shipping"}]));
}

pub fn a_paused_run_is_for_staff_to_answer(store: Store) {
    let served = store.folder.clone().serve();
    let answer = |scope: &[&str]| {
        let path = format!("/api/approvals/{}", store.token("paused"));
        served
            .stranger()
            .with_key(&served.key(scope))
            .post(&path, json!({"action": "approve", "inputs": {"note": "fine"}}))
    };
    answer(&["--app", "refund"]).refused(403, "forbidden");
    answer(&["--approver", "legal"]).refused(404, "not_found");
    assert_eq!(answer(&["--approver"]).ok()["status"], "succeeded");
    assert!(store.shop.paths().contains(&"/pay/paused".to_owned()));
}
