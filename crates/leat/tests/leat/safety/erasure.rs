use std::path::Path;

use super::*;
use crate::support::serving::{assert_like, eventually};
use crate::support::{Folder, assert_has};

const NOTES: &str = "inputs: {doc: {type: file, required: false}}
conversation: {said: {type: string, default: ''}}
steps:
  - {id: keep, type: assign, append: {said: '{{ sys.query }}'}}
  - id: route
    branch: {when: {left: '{{ sys.query }}', op: contains, right: wait}, then: [{id: ok, type: approval, prompt: '{{ sys.query }}'}]}
answer: 'You said {{ sys.query }}'";

fn holds(path: &Path, word: &str) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), word)),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(word),
    }
}

/// A turn with an upload, a value that is large, and a rating with a comment.
fn talk(app: &Client, user: &str, word: &str, content: &str) -> Value {
    let upload = app.upload("/v1/files/upload", user, "note.txt", content).is(201);
    let inputs = json!({"doc": {"upload_file_id": upload["id"]}});
    let turn = app.post(CHAT, json!({"user": user, "query": format!("{word} ").repeat(2000), "inputs": inputs})).ok();
    let rating = json!({"user": user, "rating": "dislike", "content": format!("Not my {word}")});
    app.post(&format!("/v1/messages/{}/feedbacks", text(&turn["id"])), rating).ok();
    turn
}

#[test]
fn a_deleted_user_leaves_nothing_and_takes_nothing_of_anothers() {
    let served = Folder::with_flow(NOTES).serve();
    let app = served.app("flow");
    for round in 0..8 {
        talk(&app, "ann", "quokka", &format!("quokka {round}"));
        talk(&app, "bob", "wombat", &format!("wombat {round}"));
    }
    talk(&app, "ann", "quokka", "both have this");
    let bobs = talk(&app, "bob", "wombat", "both have this");
    app.post(CHAT, said("quokka, wait")).ok();
    app.upload("/v1/files/upload", "ann", "unused.txt", "quokka, never used").is(201);

    assert_like(
        &served.admin().send("DELETE", "/api/users/ann?app=other", "").ok(),
        json!({"deleted": {"runs": 0, "uploads": 0}}),
    );
    let deleted = served.admin().send("DELETE", "/api/users/ann", "").ok();
    assert_eq!(deleted, json!({"deleted": {"runs": 10, "conversations": 10, "uploads": 10}}));
    assert!(!holds(&served.folder.path("home"), "quokka"));
    assert!(waiting(&served.admin()).is_empty());
    assert_eq!(app.get("/v1/conversations?user=ann").ok()["data"], json!([]));

    let run = served.admin().get(&format!("/api/runs/{}", text(&bobs["id"]))).ok();
    assert_eq!(run["rating_comment"], "Not my wombat");
    assert_eq!(served.admin().get(text(&run["inputs"]["doc"]["url"])).text(), "both have this");
    let messages = app.get(&format!("/v1/messages?user=bob&conversation_id={}", text(&bobs["conversation_id"]))).ok();
    assert_eq!(messages["data"][0]["feedback"], json!({"rating": "dislike", "content": "Not my wombat"}));
}

#[test]
fn a_misspelt_parameter_deletes_no_user() {
    let served = Folder::with_flow(NOTES).serve();
    talk(&served.app("flow"), "ann", "quokka", "a note");
    let refusal = served.admin().send("DELETE", "/api/users/ann?ap=x", "").is(400);
    assert!(refusal.to_string().contains("`ap`"), "{refusal}");
    let deleted = served.admin().send("DELETE", "/api/users/ann", "").ok();
    assert_eq!(deleted, json!({"deleted": {"runs": 1, "conversations": 1, "uploads": 1}}));
}

#[test]
fn a_deleted_run_takes_its_turn_its_upload_and_a_conversation_that_is_then_empty() {
    let served = Folder::with_flow(NOTES).on_sqlite().serve();
    let app = served.app("flow");
    let home = served.folder.path("home");
    let alone = talk(&app, "ann", "quokka", "quokka");
    talk(&app, "ann", "wombat", "wombat");
    assert!(holds(&home, "quokka"));
    let deleted = served.folder.json(&["runs", "delete", text(&alone["id"])]);
    assert_eq!(deleted, json!({"deleted": {"runs": 1, "conversations": 1, "uploads": 1}}));
    assert!(!holds(&home, "quokka") && holds(&home, "wombat"));

    let first = app.post(CHAT, said("first")).ok();
    app.post(CHAT, json!({"user": "ann", "query": "second", "conversation_id": first["conversation_id"]})).ok();
    served.admin().send("DELETE", &format!("/api/runs/{}", text(&first["id"])), "").ok();
    let messages = app.get(&format!("/v1/messages?user=ann&conversation_id={}", text(&first["conversation_id"]))).ok();
    assert_like(&messages["data"], json!([{"query": "second"}]));
    assert_eq!(app.get("/v1/conversations?user=ann").ok()["data"][0]["name"], "second");
    let last = json!({"user": "ann", "query": "numbat", "conversation_id": first["conversation_id"]});
    let last = app.post(CHAT, last).ok();
    served.folder.leat(&["runs", "delete", text(&last["id"])]).exits(0);
    assert!(!holds(&home, "numbat"));
    assert_has(&served.folder.leat(&["runs", "delete", text(&first["id"])]).exits(3).stderr, &["no run"]);
}

#[test]
fn keep_days_removes_idle_conversations_but_not_one_that_waits() {
    let mut served = Folder::with_flow(NOTES).serve();
    for query in ["hello", "please wait"] {
        served.app("flow").post(CHAT, said(query)).ok();
    }
    served.folder.write("leat.toml", "[serve]\nkeep_days = 1e-9");
    served.restart();
    let app = served.app("flow");
    let left = eventually("one goes", || {
        Some(app.get("/v1/conversations?user=ann").ok()["data"].clone()).filter(|it| it[1].is_null())
    });
    assert_like(&left, json!([{"name": "please wait"}]));
}
