use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::client::Response;
use crate::support::serving::assert_like;

const DESK: &str = "/api/agents/desk";

#[test]
fn apps_are_listed_with_their_diagnostics() {
    let folder = Folder::with_flow(PARROT).file("more/broken.yaml", "kind: chatflow\nname: b\nanswer: '{{ a.b }}'");
    let served = folder.file("compose.yaml", "services: {}").file("flow.test.yaml", "cases: []").serve();
    let admin = served.admin();
    admin.send("PUT", DESK, json!({})).ok();
    let apps = json!([
        {"name": "broken", "file": "more/broken.yaml", "mode": null, "diagnostics": [{"line": 3}]},
        {"name": "flow", "mode": "advanced-chat", "diagnostics": []},
        {"name": "desk", "file": null, "mode": "agent-chat"},
    ]);
    assert_like(&admin.get("/api/apps").ok()["apps"], apps);
    admin.get("/api/apps/compose").refused(404, "not_found");
}

#[test]
fn a_run_is_started_stopped_resumed_and_followed() {
    let world = World::new();
    let served = world.folder(SLOW).serve();
    let admin = served.admin();
    let id = admin.post("/api/apps/flow/runs", json!({"wait": false, "user": "ann"})).is(202)["run_id"].clone();
    let run = format!("/api/runs/{}", text(&id));
    world.arrived.wait();
    assert_like(
        &admin.get(&run).ok(),
        json!({"status": "running", "steps": [{"status": "succeeded"}, {"node": "slow"}]}),
    );
    admin.post(&format!("{run}/resume"), json!({})).refused(409, "conflict");
    assert_eq!(admin.post(&format!("{run}/stop"), json!({})).ok()["status"], "stopped");
    admin.post(&format!("{run}/resume?wait=false"), json!({})).is(202);
    let following = admin.get(&format!("{run}/events"));
    world.release.open();
    assert_like(following.events().last().unwrap(), json!({"status": "succeeded", "outputs": {"got": "at last"}}));
    assert_eq!(world.server.paths(), ["/first", "/slow", "/slow"]);
    admin.post(&format!("{run}/resume"), json!({})).refused(409, "conflict");
    assert_eq!(admin.get(&format!("{run}/test")).ok()["passes"], true);

    let second = admin.post("/api/apps/flow/runs", json!({})).ok()["run_id"].clone();
    let list = |query: &str| admin.get(&format!("/api/runs?{query}")).ok();
    assert_like(&list("limit=1"), json!({"has_more": true, "runs": [{"run_id": second, "app": "flow"}]}));
    assert_like(&list(&format!("before={}", text(&second))), json!({"has_more": false, "runs": [{"run_id": id}]}));
    assert_eq!(column(&list("user=ann&status=succeeded&app=flow")["runs"], "run_id"), json!([id]));
}

#[test]
fn an_admin_answers_any_approval() {
    let served = Folder::with_flow("steps: [{id: ok, type: approval, prompt: Go?}]\nanswer: '{{ ok.action }}'").serve();
    let admin = served.admin();
    let paused = served.folder.run(json!({}));
    served.app("flow").post(CHAT, ask(json!({}))).ok();
    let waiting = admin.get("/api/approvals").ok()["approvals"].clone();
    assert_like(&waiting, json!([{"run_id": paused["run_id"], "prompt": "Go?"}, {"app": "flow", "user": "ann"}]));
    for token in column(&waiting, "token").as_array().unwrap() {
        assert_eq!(
            admin.post(&format!("/api/approvals/{}", text(token)), json!({"action": "reject"})).ok()["answer"],
            "reject"
        );
    }
    admin.post("/api/approvals/made-up", json!({"action": "reject"})).refused(404, "not_found");
}

#[test]
fn an_agents_revision_is_its_etag() {
    let served = Folder::new().serve();
    let admin = served.admin();
    let at = |tag: &str| admin.with("if-match", tag);
    let etag = |response: Response| response.headers["etag"].clone();
    admin.get(DESK).refused(404, "not_found");
    admin.send("PATCH", DESK, json!({"soul": "Mira"})).refused(404, "not_found");
    at("*").send("PUT", DESK, json!({})).refused(412, "precondition_failed");
    assert_eq!(
        etag(admin.send("PUT", DESK, json!({"soul": "Mira", "greeting": "Hi", "tools": ["datetime"]}))),
        r#""1""#
    );

    let patched = at(r#""1""#).send("PATCH", DESK, json!({"tools_add": ["calculator"], "greeting": null})).ok();
    assert_like(
        &patched,
        json!({"revision": 2, "soul": "Mira", "greeting": null, "tools": ["datetime", "calculator"]}),
    );
    assert_eq!(patched, served.folder.json(&["agent", "get", "desk"]));
    for method in ["PATCH", "PUT", "DELETE"] {
        at(r#""1""#).send(method, DESK, json!({"soul": "Ada"})).refused(412, "precondition_failed");
    }
    assert_has(
        &admin.send("PATCH", DESK, json!({"task": "x", "sool": "x"})).refused(400, "invalid_param"),
        &["`soul`"],
    );
    admin.send("PATCH", DESK, json!({"tools_add": ["nothing"]})).refused(400, "invalid_param");
    assert_eq!(etag(at(r#""7", "2""#).send("PUT", DESK, patched)), r#""2""#);

    assert_like(
        &admin.send("PUT", DESK, json!({"task": "Sell"})).ok(),
        json!({"revision": 3, "soul": "", "tools": []}),
    );
    at(&etag(admin.get(DESK))).send("DELETE", DESK, "").is(204);
    assert_eq!(admin.get("/api/agents").ok(), json!({"agents": []}));
    assert_eq!(admin.post(&format!("{DESK}/rollback"), json!({"revision": 1})).ok()["greeting"], "Hi");
    assert_eq!(column(&admin.get(&format!("{DESK}/revisions")).ok()["revisions"], "revision"), json!([5, 4, 3, 2, 1]));
}

#[test]
fn of_patches_to_one_revision_one_is_taken() {
    let served = Folder::new().file("desk.yaml", "kind: agent\nname: desk").serve();
    let admin = served.admin().with("if-match", r#""1""#);
    let sent = ["a", "b", "c", "d"].map(|soul| admin.dispatch("PATCH", DESK, json!({"soul": soul})));
    let mut statuses = sent.map(|socket| Response::read(socket).status);
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412]);
}

#[test]
fn an_upload_is_told_from_a_file_of_its_name() {
    let folder = Folder::new().file("leat.toml", "").file("faq.md", "Parcels from the file.");
    folder.leat(&["kb", "add", "shop", "faq.md"]).exits(0);
    let served = folder.serve();
    let admin = served.admin();
    let shop = "/api/knowledge/shop";
    admin.upload(&format!("{shop}/documents"), "", "faq.md", "Parcels from the upload.").ok();
    let listed = admin.get(shop).ok();
    let upload = listed["documents"].as_array().unwrap().iter().find(|name| *name != "faq.md").unwrap();
    admin.send("DELETE", &format!("{shop}?document={}", upload.as_str().unwrap()), "").ok();
    let found = admin.get(&format!("{shop}/search?query=parcels")).ok();
    assert_eq!(column(&found["results"], "content"), json!(["Parcels from the file."]));
}

#[test]
fn knowledge_is_added_searched_and_removed() {
    let served =
        Folder::new().file("leat.toml", "[knowledge.fixed]\npaths = ['docs']").file("docs/a.md", "Fixed.").serve();
    let admin = served.admin();
    let shop = "/api/knowledge/shop";
    let add = |name: &str, content: &str| admin.upload(&format!("{shop}/documents"), "", name, content);
    let search = || column(&admin.get(&format!("{shop}/search?query=parcels")).ok()["results"], "content");
    assert_eq!(add("post.md", "Parcels leave on Mondays.").ok()["added"], 1);
    assert_eq!(add("post.md", "Parcels leave daily.").ok()["updated"], 1);
    add("returns.md", "Goods come back.").ok();
    add("photo.png", "\0\0").refused(415, "unsupported_file_type");
    assert_eq!(search(), json!(["Parcels leave daily."]));
    assert_eq!(admin.get(&format!("{shop}/search?query=parcels")).ok()["results"][0]["document"], "post.md");
    assert_eq!(admin.get(shop).ok()["documents"], json!(["post.md", "returns.md"]));
    assert_eq!(admin.send("DELETE", &format!("{shop}?document=post.md"), "").ok()["removed"], 1);
    assert_eq!(search(), json!([]));
    admin.send("DELETE", &format!("{shop}?doc=returns.md"), "").refused(400, "invalid_param");
    assert_eq!(admin.send("DELETE", &format!("{shop}?document=returns.md"), "").ok()["removed"], 1);
    admin.send("DELETE", shop, "").ok();
    admin.get(shop).refused(404, "not_found");
    assert_eq!(admin.get("/api/knowledge/fixed/search?query=fixed").ok()["results"][0]["content"], "Fixed.");
    assert_has(
        &admin.upload("/api/knowledge/fixed/documents", "", "b.md", "b").refused(400, "invalid_param"),
        &["leat.toml"],
    );
    assert_eq!(column(&admin.get("/api/knowledge").ok()["bases"], "name"), json!(["fixed"]));
}
