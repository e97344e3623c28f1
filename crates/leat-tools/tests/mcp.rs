//! The MCP client against `mcp_server.py`, run by the Python in LEAT_TEST_MCP_PYTHON, which needs `pip install mcp`.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use leat_core::Value;
use leat_core::effect::Failure;
use leat_core::effect::FailureKind::{Fault, Final, Transient, Unsent};
use leat_net::Net;
use leat_store::Files;
use leat_tools::Mcp;
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

fn python() -> String {
    std::env::var("LEAT_TEST_MCP_PYTHON").expect("LEAT_TEST_MCP_PYTHON names a Python with `mcp`")
}

fn client(server: Json) -> Mcp {
    let servers = serde_json::from_value(json!({ "s": server })).unwrap();
    let variables = [("TOKEN", "s3cret"), ("no_proxy", "inside.test")].map(|(name, value)| (name.into(), value.into()));
    Mcp::new(servers, ROOT.into(), Arc::new(variables.into()), Arc::new(Net::new(Vec::new(), 1 << 20)))
}

async fn call(mcp: &Mcp, tool: &str, inputs: Json) -> Result<Json, Failure> {
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    sendable(mcp.tools("s")).await?;
    let inputs = Value::from(inputs).as_object().unwrap().clone();
    let home = tempfile::tempdir().unwrap();
    Ok(Value::from(sendable(mcp.call("s", tool, inputs, &Files::new(home.path()))).await?).to_json())
}

async fn data(mcp: &Mcp, tool: &str) -> Json {
    call(mcp, tool, json!({})).await.unwrap()["data"].take()
}

/// What holds on either transport. It leaves the server dead.
async fn exercise(mcp: &Mcp) {
    assert!(mcp.has("s") && !mcp.has("t"));
    let (one, other) = tokio::join!(data(mcp, "about"), data(mcp, "about"));
    assert_eq!(one["pid"].as_u64().unwrap(), other["pid"]);
    let tools = mcp.tools("s").await.unwrap();
    assert!(Arc::ptr_eq(&tools, &mcp.tools("s").await.unwrap()));
    assert_eq!((&*tools[0].name, &*tools[0].description), ("add", "Adds two numbers."));
    assert!(tools[0].properties().unwrap().contains_key("b"));

    assert_eq!(call(mcp, "add", json!({ "a": 2, "b": 3 })).await.unwrap()["data"], json!({ "sum": 5 }));
    let said = call(mcp, "say", json!({ "parts": ["a", "b"] })).await.unwrap();
    assert_eq!((&said["text"], &said["data"]), (&json!("a\nb"), &Json::Null));
    assert_eq!(said["content"][2], json!({ "type": "image", "data": "UE5H", "mimeType": "image/png" }));
    assert_eq!([&said["files"][0]["mime_type"], &said["files"][0]["size"]], [&json!("image/png"), &json!(3)]);
    assert_eq!(call(mcp, "say", json!({ "parts": ["[1]"] })).await.unwrap()["data"], json!([1]));

    for (tool, kind, expected) in
        [("fail", Fault, "out of stock"), ("absent", Fault, "absent"), ("crash", Transient, "")]
    {
        let failure = call(mcp, tool, json!({})).await.unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(expected), "{tool}: {failure:?}");
        assert!(!failure.message.contains("timed out"), "{tool}: {failure:?}");
    }
}

#[tokio::test]
#[ignore = "needs the MCP SDK"]
async fn over_stdio() {
    let python = python();
    let mcp = client(json!({ "command": python, "args": ["mcp_server.py"], "env": { "KEY": "<${TOKEN}> $HOME" } }));
    exercise(&mcp).await;
    let about = data(&mcp, "about").await;
    assert_eq!(Path::new(about["folder"].as_str().unwrap()), Path::new(ROOT).canonicalize().unwrap());
    assert_eq!(about["env"]["KEY"], "<s3cret> $HOME");
    assert_eq!(about["env"]["no_proxy"], "inside.test");
    assert!(about["env"]["PATH"].is_string() && about["env"]["LEAT_TEST_MCP_PYTHON"].is_null());

    let processes = [about["pid"].clone(), data(&mcp, "start_helper").await["pid"].take()];
    let is_alive = |id: &Json| std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
    assert!(processes.iter().all(is_alive) || !cfg!(target_os = "linux"));
    drop(mcp);
    let ended = async {
        while processes.iter().any(is_alive) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), ended).await.expect("the server and its helper end");
}

async fn serve(python: &str, port: &str) -> (Child, String) {
    let mut command = Command::new(python);
    command.args(["mcp_server.py", port]).current_dir(ROOT).stdout(Stdio::piped()).kill_on_drop(true);
    let mut server = command.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    (server, port)
}

#[tokio::test]
#[ignore = "needs the MCP SDK"]
async fn over_http() {
    let python = python();
    let (mut server, port) = serve(&python, "0").await;
    let mut settings = json!({ "url": format!("http://127.0.0.1:{port}/mcp"), "timeout_seconds": 30 });
    let refused = client(settings.clone()).tools("s").await.unwrap_err();
    assert!(refused.kind == Final && refused.hint.as_ref().unwrap().contains("credentials"), "{refused:?}");

    settings["headers"] = json!({ "Authorization": "Bearer ${TOKEN}" });
    let mcp = client(settings.clone());
    settings["timeout_seconds"] = 2.into();
    let slow = call(&client(settings), "hang", json!({})).await.unwrap_err();
    assert!(slow.kind == Transient && slow.message.contains("timed out after 2 s"), "{slow:?}");

    exercise(&mcp).await;
    server.wait().await.unwrap();
    let down = call(&mcp, "about", json!({})).await.unwrap_err();
    assert_eq!(down.kind, Unsent, "{down:?}");
    let (server, _) = serve(&python, &port).await;
    assert_eq!(data(&mcp, "about").await["pid"], server.id().unwrap());
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    for (server, kind, expected) in [
        (json!({}), Final, "either a command or a URL"),
        (json!({ "command": "true", "url": "x" }), Final, "either a command or a URL"),
        (json!({ "url": "nowhere" }), Final, "not an HTTP address"),
        (json!({ "url": "${UNSET}/mcp" }), Final, "`url` needs UNSET"),
        (json!({ "command": "true", "oauth": { "client_id": "a", "client_secret": "b" } }), Final, "either a command"),
        (json!({ "command": "true", "env": { "KEY": "${UNSET}" } }), Final, "`KEY` needs UNSET"),
        (json!({ "command": "true", "env": { "KEY": "${TOKEN" } }), Final, "not closed"),
        (json!({ "command": "echo hello" }), Unsent, "`echo hello` cannot be started"),
        (json!({ "command": "sh", "args": ["-c", "echo no licence >&2"] }), Unsent, "it said:\nno licence"),
        (json!({ "command": "sleep", "args": ["60"], "timeout_seconds": 1 }), Unsent, "timed out"),
    ] {
        let failure = client(server).tools("s").await.unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(expected), "{failure:?}");
    }
}
