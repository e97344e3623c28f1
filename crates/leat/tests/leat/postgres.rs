//! What only a shared database can show. The other tests run on it too, with `LEAT_TEST_STORE=postgres`.

use serde_json::{Value, json};

use crate::support::database::Schema;
use crate::support::server::Gate;
use crate::support::serving::eventually;
use crate::support::{Folder, Server, assert_has, repository};

const REFUND: &str = "inputs: {receipt: {type: file}}
steps:
  - {id: look, type: http, method: GET, url: '{{ env.API }}/look'}
  - {id: ok, type: approval, prompt: 'Refund?'}
  - {id: read, type: extract-text, file: '{{ inputs.receipt }}'}
outputs: {read: '{{ read.text }}'}";

fn pause(folder: &Folder) -> Value {
    folder.write("receipt.txt", "One kettle");
    let paused = folder.json(&["run", "flow.yaml", "-i", "receipt=@receipt.txt"]);
    assert_eq!(paused["status"], "paused", "{paused}");
    paused
}

fn approve(server: &crate::support::serving::Served, paused: &Value) -> Value {
    let path = format!("/api/approvals/{}", paused["pending"][0]["token"].as_str().unwrap());
    server.admin().post(&path, json!({"action": "approve"})).ok()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_paused_on_one_machine_goes_on_with_its_files_on_another() {
    let schema = Schema::create();
    let api = Server::echo();
    let [first, second] = [(); 2].map(|()| Folder::with_flow(REFUND).served_by(&api).on(&schema));
    let paused = pause(&first);
    assert!(!first.path("home/leat.db").exists());
    drop(first);
    let served = second.serve();
    assert_eq!(approve(&served, &paused)["outputs"], json!({"read": "One kettle"}));
    let run = served.admin().get(&format!("/api/runs/{}", paused["run_id"].as_str().unwrap())).ok();
    assert_eq!(served.admin().get(run["inputs"]["receipt"]["url"].as_str().unwrap()).text(), "One kettle");
    assert_eq!(api.paths(), ["/look"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_loses_its_connection_lets_go_of_its_run_and_no_finished_call_is_repeated() {
    let schema = Schema::create();
    let release = Gate::default();
    let held = release.clone();
    let api = Server::start(move |request, reply| {
        (request.path == "/slow").then(|| held.wait());
        reply.text(200, "done");
    });
    let step = |(method, id)| format!("{{id: {id}, type: http, method: {method}, url: '{{{{ env.API }}}}/{id}'}}");
    let steps = [("POST", "first"), ("GET", "slow"), ("POST", "pay")].map(step).join(", ");
    let served = Folder::with_flow(&format!("steps: [{steps}]\noutputs: {{}}")).served_by(&api).on(&schema).serve();
    let admin = served.admin();
    let run = admin.post("/api/apps/flow/runs", json!({"wait": false})).text();
    let run = format!("/api/runs/{}", serde_json::from_str::<Value>(&run).unwrap()["run_id"].as_str().unwrap());
    api.wait_for_requests(2);

    let others = format!("pg_stat_activity WHERE application_name = '{}' AND pid <> pg_backend_pid()", schema.name);
    assert!(schema.execute(&format!("SELECT pg_terminate_backend(pid, 10000) FROM {others}")) > 0);
    // It has been resumed, while its first task still waits for the same call.
    api.wait_for_requests(3);
    release.open();
    eventually("the first task gives up", || served.log().contains("no longer holds the run").then_some(()));
    eventually("the run succeeds", || (admin.get(&run).ok()["status"] == "succeeded").then_some(()));
    assert_eq!(api.paths(), ["/first", "/slow", "/slow", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_missing_schema_and_an_overlong_name_are_refused() {
    let schema = Schema::create();
    let folder = Folder::with_flow("answer: hi").on(&schema);
    assert_has(&folder.leat(&["run", "flow.yaml", "--user", &"u".repeat(1001)]).exits(3).stderr, &["1000 bytes"]);
    schema.execute(&format!("DROP SCHEMA {} CASCADE", schema.name));
    assert_has(&folder.leat(&["keys", "list"]).exits(1).stderr, &[&schema.name, "does not exist"]);
    assert_has(&folder.leat(&["doctor"]).stdout, &["database", "does not exist"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copied_store_has_the_same_runs_agents_keys_files_and_scores() {
    let schema = Schema::create();
    let api = Server::start(|request, reply| {
        let Some(texts) = (request.path == "/v1/embeddings").then(|| request.json()["input"].clone()) else {
            return reply.text(200, "\0");
        };
        let embed =
            |(index, text): (usize, &Value)| json!({"index": index, "embedding": [text.to_string().len() % 7, 3, 1]});
        reply.json(&json!({"data": texts.as_array().unwrap().iter().enumerate().map(embed).collect::<Value>()}));
    });
    let folder = Folder::with_flow(REFUND).served_by(&api).on_sqlite().file("desk.yaml", "kind: agent\nname: desk");
    let paused = pause(&folder);
    let handbook = repository().join("examples/handbook").display().to_string();
    let index =
        |folder: &Folder, base| folder.leat(&["kb", "add", base, &handbook, "--model", "openai/small"]).exits(0);
    index(&folder, "shop");
    folder.leat(&["agent", "apply", "desk.yaml"]).exits(0);
    folder.leat(&["keys", "create", "--admin", "--label", "before"]).exits(0);
    let scores = |folder: &Folder, base| {
        ["keyword", "vector", "hybrid"].map(|mode| {
            let found = folder.json(&["kb", "search", base, "returning damaged items", "--mode", mode]).to_string();
            assert_has(&found, &["score"]);
            found.replace(&format!("\"{base}\""), "")
        })
    };
    let contents = |folder: &Folder| {
        let run = paused["run_id"].as_str().unwrap();
        let shown: [&[&str]; 4] =
            [&["runs", "show", run], &["agent", "history", "desk"], &["keys", "list"], &["kb", "list"]];
        (shown.map(|command| folder.leat(&[command, &["--json"]].concat()).exits(0).json()), scores(folder, "shop"))
    };
    let before = contents(&folder);

    let folder = folder.on(&schema);
    assert_eq!(folder.json(&["store", "copy"])["copied"]["runs"], 1);
    assert_has(&folder.leat(&["store", "copy"]).exits(1).stderr, &["has rows already", "nothing was changed"]);
    std::fs::remove_dir_all(folder.path("home")).unwrap();
    assert_eq!(contents(&folder), before);
    index(&folder, "afresh");
    assert_eq!(scores(&folder, "afresh"), before.1);
    pause(&folder);
    assert_eq!(approve(&folder.serve(), &paused)["outputs"], json!({"read": "One kettle"}));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_format_is_refused() {
    let schema = Schema::create();
    let folder = Folder::new().on(&schema);
    folder.leat(&["keys", "list"]).exits(0);
    schema.execute("UPDATE leat_format SET version = 999");
    assert_has(&folder.leat(&["keys", "list"]).exits(1).stderr, &["newer leat", "999"]);
}

#[test]
fn a_wrong_address_is_explained_without_its_password() {
    // It is no database, so it hangs up or answers nonsense.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for (url, said) in [
        (format!("postgres://ann:hunter2@{address}/shop?sslmode=disable"), "check that it is running"),
        (format!("postgres://ann:x@{address}/hunter2@{address}/shop"), "more than one `@`"),
        (format!("mysql://ann:hunter2@{address}/shop"), "postgres://USER:PASSWORD@HOST/DATABASE"),
    ] {
        let done = Folder::new().env("LEAT_DATABASE_URL", &url).leat(&["keys", "list"]).exits(1);
        assert!(done.stderr.contains(said) && !done.stderr.contains("hunter2"), "{}", done.stderr);
    }
}
