use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::http::call;
use crate::secrets::{SECRET, USES, assert_hidden, telltale};
use crate::support::{Folder, Server, assert_has, finish};

fn stored_bytes(folder: &Folder) -> Vec<u8> {
    ["leat.db", "leat.db-wal"]
        .iter()
        .flat_map(|name| fs::read(folder.path("home").join(name)).unwrap_or_default())
        .collect()
}

#[test]
fn show_has_what_each_step_did() {
    let server = Server::start(|request, reply| {
        if request.index == 0 {
            return reply.text(503, "busy");
        }
        let mut stream = reply.stream();
        stream.say("Hello");
        stream.finish();
    });
    let flow = "steps:
  - {id: ask, type: llm, prompt: Hi, retry: {interval: 0}}
  - {id: loud, type: code, language: javascript, variables: {a: '{{ ask.text }}'}, outputs: {b: {type: string}},
     code: 'function main({a}) { console.log(1); return {b: a + a} }'}
answer: '{{ loud.b }}'";
    let folder = Folder::with_flow(flow).served_by(&server);
    folder.leat(&["run", "flow.yaml"]).exits(0);
    folder.leat(&["run", "flow.yaml", "--no-history"]).exits(0);
    let steps = folder.json(&["runs", "show", "last"])["steps"].clone();
    assert_eq!(steps[0]["attempts"], 2);
    assert_eq!(
        (&steps[0]["inputs"]["messages"][0]["text"], &steps[0]["usage"]["total_tokens"]),
        (&json!("Hi"), &json!(10))
    );
    assert_eq!(
        (&steps[1]["inputs"], &steps[1]["outputs"], &steps[1]["log"]),
        (&json!({"a": "Hello"}), &json!({"b": "HelloHello"}), &json!("1"))
    );
    assert_has(&folder.leat(&["runs", "show", "last"]).stdout, &["succeeded", "10 tokens", "answer: HelloHello"]);
}

#[test]
fn list_is_newest_first_and_prune_spares_paused_runs() {
    let folder = Folder::with_flow("steps: [{id: ok, type: approval, prompt: Go?}]\nanswer: done")
        .file("plain.yaml", "kind: chatflow\nname: plain\ninputs: {v: {type: string}}\nanswer: '{{ inputs.v }}'")
        .file("in.json", json!({"v": "x".repeat(2_000_000)}).to_string());
    folder.leat(&["run", "flow.yaml"]).exits(4);
    folder.leat(&["run", "plain.yaml", "--inputs", "@in.json"]).exits(0);
    let statuses = || {
        Value::from_iter(
            folder.json(&["runs", "list"])["runs"].as_array().unwrap().iter().map(|run| run["status"].clone()),
        )
    };
    assert_eq!(statuses(), json!(["succeeded", "paused"]));
    assert_eq!(folder.json(&["runs", "prune"])["removed"], 0);
    assert_eq!(folder.json(&["runs", "prune", "--all"])["removed"], 1);
    assert_eq!(statuses(), json!(["paused"]));
    assert!(stored_bytes(&folder).len() < 500_000);
}

#[test]
fn a_large_value_is_stored_once() {
    let server = Server::start(|request, reply| reply.text(200, &request.body));
    let step = |n: usize| {
        let before = if n == 0 {
            "inputs.v".to_owned()
        } else {
            format!("s{}.{}", n - 1, if n % 2 == 1 { "output" } else { "body" })
        };
        match n % 2 {
            0 => format!(
                "  - {{id: s{n}, type: template-transform, template: '{{{{ v }}}}', variables: {{v: '{{{{ {before} }}}}'}}}}\n"
            ),
            _ => format!(
                "  - {{id: s{n}, type: http, method: PUT, url: '{{{{ env.API }}}}', body: {{type: raw-text, data: '{{{{ {before} }}}}'}}}}\n"
            ),
        }
    };
    let flow = format!(
        "inputs: {{v: {{type: string}}}}\nsteps:\n{}outputs: {{v: '{{{{ s9.body }}}}'}}",
        String::from_iter((0..10).map(step))
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let value = json!({"v": String::from_iter((0..5_000_000).map(|_| rng.alphanumeric()))});
    let folder = Folder::with_flow(&flow).served_by(&server).file("in.json", value.to_string()).on_sqlite();
    assert!(folder.json(&["run", "flow.yaml", "--inputs", "@in.json"])["outputs"] == value);
    let size = stored_bytes(&folder).len();
    assert!((5_000_000..6_000_000).contains(&size), "{size}");
}

#[test]
fn the_store_is_private_and_holds_no_secret() {
    let server = telltale(200);

    let flow = format!(
        "conversation: {{seen: {{type: string, default: ''}}}}
steps:
  - {{id: call, type: http, {USES}}}
  - {{id: keep, type: assign, set: {{seen: '{{{{ call.body }}}}'}}}}
  - {{id: ok, type: approval, prompt: '{{{{ call.body }}}}'}}
  - {{id: again, type: http, method: POST, url: '{{{{ env.API }}}}', headers: {{X-Key: '{{{{ call.data[1] }}}}', Authorization: '-'}}}}
answer: '{{{{ again.body }}}}'"
    );
    let folder = Folder::with_flow(&flow).served_by(&server).env("LEAT_SECRET_KEY", SECRET).on_sqlite();
    let paused = folder.json(&["run", "flow.yaml", "--conversation", "c", "-q", SECRET]);
    folder.leat(&["runs", "answer", paused["pending"][0]["token"].as_str().unwrap(), "--action", "approve"]).exits(0);
    assert_eq!(server.requests()[1].headers["x-key"], SECRET, "a resumed run has the real value");
    assert_hidden(&String::from_utf8_lossy(&stored_bytes(&folder)));
    ["show", "to-test"]
        .iter()
        .for_each(|command| assert_hidden(&folder.leat(&["runs", command, "last", "--json"]).exits(0).stdout));
    for name in ["home", "home/leat.db", "home/processes"] {
        assert_eq!(fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let folder = Folder::with_flow("answer: done").on_sqlite();
    folder.leat(&["run", "flow.yaml"]).exits(0);
    rusqlite::Connection::open(folder.path("home/leat.db")).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = stored_bytes(&folder);
    assert_has(&folder.leat(&["run", "flow.yaml"]).exits(1).stderr, &["newer leat", "upgrade"]);
    assert!(stored_bytes(&folder) == before);
}

#[test]
fn a_run_waits_for_another_process_that_is_writing() {
    let folder = Folder::with_flow("steps: [{id: a, type: http, method: GET, url: '{{ env.API }}'}]\nanswer: done");
    let database = folder.path("home/leat.db");
    let server = Server::start(move |_, reply| {
        let writer = rusqlite::Connection::open(&database).unwrap();
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        reply.text(200, "");
        std::thread::sleep(std::time::Duration::from_millis(500));
    });
    let folder = folder.served_by(&server).on_sqlite();
    assert_eq!(folder.run(json!({}))["answer"], "done");
    assert_eq!(folder.json(&["runs", "list"])["runs"][0]["status"], "succeeded");
}

#[test]
fn a_folder_that_cannot_be_written_is_named_before_anything_runs() {
    let server = Server::echo();
    let folder = call(&server, "method: POST, url: '{{ env.API }}'").file("home", "a file in the way").on_sqlite();
    assert_has(&folder.error(json!({})), &["leat.db", "LEAT_HOME", "--no-history"]);
    assert!(server.requests().is_empty());
}

#[test]
fn a_full_disk_stops_the_run_where_it_can_be_resumed() {
    let server = Server::start(|request, reply| {
        reply.text(200, &"x".repeat(if request.path == "/big" { 3_000_000 } else { 1 }))
    });
    let steps = ["small", "big", "last"]
        .map(|id| format!("{{id: {id}, type: http, method: GET, url: '{{{{ env.API }}}}/{id}'}}"));
    let folder =
        Folder::with_flow(&format!("steps: [{}]\nanswer: done", steps.join(", "))).served_by(&server).on_sqlite();
    let leat = folder.command(&[]);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$0\" run flow.yaml"])
        .arg(leat.get_program())
        .current_dir(folder.path(""));
    limited.envs(leat.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let done =
        finish(limited.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap());
    assert_has(&done.exits(1).stderr, &["leat.db", "full"]);
    assert_eq!(folder.json(&["runs", "resume", "last"])["answer"], "done");
    assert_eq!(server.paths(), ["/small", "/big", "/big", "/last"]);
}
