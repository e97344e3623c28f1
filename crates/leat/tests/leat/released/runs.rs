//! Runs of flows, in each state that a release can leave them in.

use serde_json::json;

use super::Store;
use crate::support::assert_has;
use crate::support::serving::assert_like;

pub fn every_run_is_listed_as_it_was_left(store: Store) {
    let listed = store.folder.json(&["runs", "list"]);
    for (status, runs) in [
        ("succeeded", &["finished"][..]),
        ("failed", &["failed", "failed_after_model", "unconfirmed"]),
        ("interrupted", &["interrupted", "in_flight", "served"]),
        ("paused", &["paused", "paused_in_call", "anthropic", "gemini", "deepseek"]),
    ] {
        for run in runs {
            let row = listed["runs"].as_array().unwrap().iter().find(|row| row["run_id"] == store.run_id(run));
            assert_eq!(row.expect(run)["status"], status, "{run}");
            assert_eq!(store.show(run)["status"], status, "{run}");
        }
    }
}

pub fn a_finished_run_shows_its_steps_and_outputs(store: Store) {
    let large = "far ".repeat(1100);
    let wanted = json!({
        "outputs": {"reserved": "old /reserve/finished", "tracked": large, "confirmed": "old /confirm/finished"},
        "steps": [
            {"node": "reserve", "outputs": {"status_code": 200}},
            {"node": "track", "outputs": {"body": large}},
            {"node": "confirm", "outputs": {"body": "old /confirm/finished"}},
            {"node": "outputs"},
        ],
    });
    assert_like(&store.show("finished"), wanted);
}

pub fn a_failed_run_goes_on_from_its_failed_step(store: Store) {
    assert_like(&store.show("failed"), json!({"error": {"node": "track"}}));

    let outputs = json!({"reserved": "old /reserve/failed", "tracked": "new /track/failed"});
    assert_like(&store.resume("failed"), json!({"status": "succeeded", "outputs": outputs}));
    assert_eq!(store.shop.paths(), ["/track/failed", "/confirm/failed"]);
    let confirm = &store.shop.requests()[1];
    assert_eq!(confirm.json(), json!({"reservation": "old /reserve/failed"}));
    assert_eq!(confirm.headers["x-key"], "new-shop-key");
}

pub fn an_interrupted_run_repeats_no_finished_call(store: Store) {
    let outputs = json!({"reserved": "old /reserve/interrupted", "tracked": "new /track/interrupted"});
    assert_like(&store.resume("interrupted"), json!({"status": "succeeded", "outputs": outputs}));
    assert_eq!(store.shop.paths(), ["/track/interrupted", "/confirm/interrupted"]);
}

pub fn a_post_that_was_in_flight_fails_before_it_is_sent_again(store: Store) {
    assert_like(&store.resume("in_flight"), json!({"status": "failed", "error": {"node": "confirm"}}));
    assert!(store.shop.paths().is_empty());

    assert_like(&store.resume("in_flight"), json!({"outputs": {"confirmed": "new /confirm/in_flight"}}));
    assert_eq!(store.shop.paths(), ["/confirm/in_flight"]);
}

pub fn a_post_that_may_have_been_sent_is_sent_again_on_resume(store: Store) {
    assert_has(store.show("unconfirmed")["error"]["message"].as_str().unwrap(), &["may have been acted on"]);

    let outputs = json!({"tracked": "old /track/unconfirmed", "confirmed": "new /confirm/unconfirmed"});
    assert_like(&store.resume("unconfirmed"), json!({"status": "succeeded", "outputs": outputs}));
    assert_eq!(store.shop.paths(), ["/confirm/unconfirmed"]);
}

/// An outcome is reused by its request's hash, so this fails if an unchanged request is serialized in a new way.
pub fn a_corrected_file_reuses_the_models_replies(store: Store) {
    let flow = std::fs::read_to_string(store.folder.path("summary.yaml")).unwrap();
    store.folder.write("summary.yaml", flow.replace("/misspelled", "/save"));

    let result = store.folder.json(&["runs", "resume", store.run_id("failed_after_model"), "--file", "summary.yaml"]);
    assert!(store.models.requests().is_empty(), "a model was asked again: {:#?}", store.models.requests());
    assert_like(&result, json!({"status": "succeeded", "outputs": {"saved": "new /save"}}));
    assert_eq!(store.shop.paths(), ["/save"]);
    assert_eq!(store.shop.requests()[0].json(), json!({"text": "An old reply.", "stars": 4}));
}

pub fn a_paused_run_takes_its_token_once(store: Store) {
    let question = json!({"token": store.token("paused"), "prompt": "Refund paused?"});
    assert_like(&store.show("paused"), json!({"pending": [question]}));

    assert_like(&store.approve("paused"), json!({"status": "succeeded", "outputs": {"paid": "new /pay/paused"}}));
    store.folder.leat(&["runs", "answer", store.token("paused"), "--action", "approve"]).exits(3);
    assert_eq!(store.shop.paths(), ["/pay/paused"]);
    let payment = json!({"price": "old /price/paused", "action": "approve", "note": "fine"});
    assert_eq!(store.shop.requests()[0].json(), payment);
}

pub fn a_run_paused_in_a_called_flow_goes_on_in_both(store: Store) {
    // The run keeps the version of the flow that it called.
    let flow = std::fs::read_to_string(store.folder.path("refund.yaml")).unwrap();
    store.folder.write("refund.yaml", flow.replace("/pay/", "/edited/"));

    let outputs = json!({"opened": "old /open", "paid": "new /pay/claimed"});
    assert_like(&store.approve("paused_in_call"), json!({"status": "succeeded", "outputs": outputs}));
    assert_eq!(store.shop.paths(), ["/pay/claimed"]);
    assert_eq!(store.shop.requests()[0].json()["price"], "old /price/claimed");
}
