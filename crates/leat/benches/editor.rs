//! The wait for diagnostics after a keystroke in a 500-step flow, among 200 flows, beside `leat check` of that file:
//! `cargo bench -p leat --bench editor`. `LEAT_BIN` names another binary.

#![expect(clippy::print_stdout)]

use std::io::BufReader;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

const ROUNDS: i32 = 51;

/// Each step reads the one before, and the last calls a flow by its name, which needs the project's index.
fn flow(name: &str, steps: usize, callee: Option<&str>) -> String {
    let step =
        |n: usize| format!("  - {{id: s{n}, type: llm, prompt: \"Go on from {{{{ s{}.text | trim }}}}\"}}\n", n - 1);
    let call = callee.map(|name| format!("  - {{id: call, type: flow, flow: {name}}}\n")).unwrap_or_default();
    let middle: String = (1..steps).map(step).collect();
    let first = "  - {id: s0, type: llm, prompt: Begin}";
    format!("kind: chatflow\nname: {name}\nsteps:\n{first}\n{middle}{call}answer: \"{{{{ s{}.text }}}}\"\n", steps - 1)
}

fn median(mut measure: impl FnMut(i32)) -> Duration {
    let time = |round| {
        // As between two keys.
        std::thread::sleep(Duration::from_millis(100));
        let start = Instant::now();
        measure(round);
        start.elapsed()
    };
    let mut times = Vec::from_iter((1..=ROUNDS).map(time));
    times.sort();
    times[times.len() / 2]
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let big = flow("big", 500, Some("small1"));
    write("leat.toml", "");
    write("big.yaml", &big);
    (1..200).for_each(|n| write(&format!("small{n}.yaml"), &flow(&format!("small{n}"), 20, None)));
    let binary = std::env::var("LEAT_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_leat").into());
    let leat = |args: &[&str]| {
        Command::new(&binary)
            .args(args)
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let check = median(|_| assert!(leat(&["check", "big.yaml"]).wait().unwrap().success()));

    let mut server = leat(&["lsp"]);
    let mut stdin = server.stdin.take().unwrap();
    let mut stdout = BufReader::new(server.stdout.take().unwrap());
    Message::from(Request::new(1.into(), "initialize".into(), json!({"capabilities": {}}))).write(&mut stdin).unwrap();
    let mut tell = |method: &str, params: Value| {
        Message::from(Notification::new(method.into(), params)).write(&mut stdin).unwrap()
    };
    let uri = format!("file://{}/big.yaml", folder.path().display());
    tell("initialized", json!({}));
    tell(
        "textDocument/didOpen",
        json!({"textDocument": {"uri": uri, "version": 0, "languageId": "yaml", "text": big}}),
    );
    let keystroke = median(|version| {
        let text = big.replace("s250.text", &format!("s250.text{version}"));
        tell(
            "textDocument/didChange",
            json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]}),
        );
        loop {
            match Message::read(&mut stdout).unwrap().unwrap() {
                Message::Notification(it) if it.params["version"] == version => {
                    break assert_eq!(it.params["diagnostics"][0]["code"], "unknown-field");
                }
                _ => {}
            }
        }
    });
    drop(stdin);
    server.wait().unwrap();
    println!("leat check: {check:.1?}\na keystroke: {keystroke:.1?}");
    assert!(keystroke <= check);
}
