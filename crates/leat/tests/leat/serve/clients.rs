//! Other people's clients, which `.ci/run` installs. The scripts are in `tests/clients/`, and hold the assertions.

use std::process::{Command, Stdio};

use serde_json::json;

use super::*;
use crate::support::serving::Served;
use crate::support::{copy_folder, finish, repository, required};

const CHATFLOW: &str = "inputs: {doc: {type: file, required: false}}
publish: {asTool: true}
triggers: {webhook: true}
steps: [{id: say, type: llm, prompt: '{{ sys.query }}'}]
answer: '{{ say.text }} ({{ sys.turn }}){{ sys.files[0].name }}'";

const WORKFLOW: &str = "kind: workflow
name: job
inputs: {name: {type: string, default: nobody}}
steps: [{id: say, type: llm, prompt: '{{ inputs.name }}'}]
outputs: {text: '{{ say.text }}'}";

fn shop(world: &World) -> Served {
    let folder = world.folder(CHATFLOW).env("LEAT_ALLOW_HOSTS", &world.server.url["http://".len()..]);
    folder.file("job.yaml", WORKFLOW).file("desk.yaml", "kind: agent\nname: desk\npublished: true").serve()
}

/// With no proxy and no key of this machine's.
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(["PATH", "HOME"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Gives what it printed. It runs from a copy of the scripts, beside the packages that are installed.
pub fn run_script(script: &str, served: &Served, variables: &[(&str, String)]) -> String {
    let scripts = Folder::new();
    copy_folder(&repository().join("crates/leat/tests/clients"), &scripts.path(""));
    let installed = format!("{}/node_modules", required("LEAT_TEST_NODE_CLIENTS"));
    std::os::unix::fs::symlink(installed, scripts.path("node_modules")).unwrap();
    let mut node = command("node");
    node.args(["--test-reporter=tap", script]).current_dir(scripts.path("")).envs(variables.iter().cloned());
    node.env("LEAT_URL", format!("http://{}", served.address)).env("ADMIN_KEY", served.key(&["--admin"]));
    let done = finish(node.spawn().unwrap());
    assert_eq!(done.code, 0, "{}{}", done.stdout, done.stderr);
    done.stdout
}

fn node(script: &str) {
    let served = shop(&World::new());
    let keys = [("FLOW_KEY", "flow"), ("JOB_KEY", "job"), ("DESK_KEY", "desk")];
    let printed = run_script(script, &served, &keys.map(|(variable, app)| (variable, served.key(&["--app", app]))));
    assert!(printed.ends_with("done\n"), "{printed}");
}

#[test]
#[ignore = "needs Node"]
fn dify_client() {
    node("dify-client.js");
}

#[test]
#[ignore = "needs Node"]
fn dify_ai_provider() {
    node("dify-ai-provider.js");
}

#[test]
#[ignore = "needs Node"]
fn openai() {
    node("openai.js");
}

#[test]
#[ignore = "needs Node"]
fn mcp_over_streamable_http() {
    node("mcp.js");
}

fn fuzz(scope: &[&str], paths: &str) {
    let program = required("LEAT_TEST_SCHEMATHESIS");
    let world = World::new();
    let served = shop(&world);
    let app = served.app("flow");
    let outside = tempfile::tempdir().unwrap();
    let turn = app.post(CHAT, ask(json!({}))).ok();
    let upload = app.upload("/v1/files/upload", "ann", "a.txt", "a").is(201);
    let mut real = json!({"apps": "flow", "hooks": "flow", "models": "flow", "agents": "desk", "knowledge": "shop",
        "conversations": turn["conversation_id"], "files": upload["id"]});
    for before in ["run", "runs", "workflow", "tasks", "messages", "chat-messages", "completion-messages"] {
        real[before] = turn["id"].clone();
    }
    let mut schemathesis = command(&program);
    schemathesis
        .args(["run", &format!("http://{}/openapi.json", served.address), "--include-path-regex", paths])
        .args(["--header", &format!("Authorization: Bearer {}", served.key(scope))])
        .args(["--checks", "not_a_server_error", "--phases", "coverage,fuzzing", "--max-examples", "25"])
        .args(["--generation-deterministic", "--suppress-health-check", "all", "--max-redirects", "0", "--no-color"])
        .env("SCHEMATHESIS_HOOKS", repository().join("crates/leat/tests/clients/schemathesis_hooks.py"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("MOCK_URL", &world.server.url)
        .env("REAL_IDS", real.to_string())
        .current_dir(outside.path());
    let done = finish(schemathesis.spawn().unwrap());
    assert_eq!(done.code, 0, "{}{}", done.stdout, done.stderr);
    assert!(world.server.requests().len() > 5, "hardly a request got as far as a run: {}", done.stdout);
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error_with_an_admin_key() {
    fuzz(&["--admin"], "^/(api|hooks|metrics|healthz|v1/models|v1/chat/)");
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error_with_an_apps_key() {
    fuzz(&["--app", "flow"], "^/(v1|hooks)/");
}
