//! Loads `leat serve` on loopback, with history on: `cargo bench -p leat --bench load`. `LEAT_BIN` names another
//! binary.
#![allow(clippy::print_stdout)]

mod serving;

use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::task::JoinSet;

use crate::serving::chat::{Clients, FIVE_STEPS, percentile};
use crate::serving::{Project, Server, read_message, start_mock};

const CLIENTS: usize = 64;
const BUSY_FOR: Duration = Duration::from_secs(10);
const MOST_WAITING_RUNS: u64 = 10_000;
const TIMEOUT: Duration = Duration::from_secs(600);

const ONE_MODEL: &str = r#"
kind: chatflow
name: wait
steps: [{id: ask, type: llm, prompt: "{{ sys.query }}"}]
answer: "{{ ask.text }}"
"#;

/// `VmRSS` is the memory in use, and `VmHWM` its peak.
fn megabytes(server: &Server, field: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id().unwrap())).unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok());
    kibibytes.map_or("unknown".into(), |it| format!("{:.0} MB", it * 1024.0 / 1e6))
}

/// Each run begins a conversation, and each answer is checked.
async fn many_short_runs(mock: &str) {
    let server = Project::new(FIVE_STEPS, mock, Vec::new()).serve().await;
    println!("idle: {}", megabytes(&server, "VmRSS"));
    let began = Instant::now();
    let times = Clients::start(&[&server], CLIENTS).stop_after(tokio::time::sleep(BUSY_FOR)).await;
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    assert_eq!(server.runs_stored_as("succeeded").await, times.len());
    let [median, slow] = [50, 99].map(|percent| percentile(&times, percent).as_millis());
    println!(
        "chat-5, {CLIENTS} clients: {rate:.0} runs a second; median {median} ms, 99th percentile {slow} ms; peak {}",
        megabytes(&server, "VmHWM")
    );
}

fn question(number: usize) -> String {
    json!({"query": format!("run {number}"), "user": format!("user-{number}"), "response_mode": "streaming"})
        .to_string()
}

/// Each run's client holds its stream open, or else hangs up once the run has begun.
async fn many_waiting_runs(mock: &str, waiting: usize, streams_held: bool) {
    let server = Project::new(ONE_MODEL, mock, Vec::new()).serve().await;
    let mut clients = JoinSet::new();
    for number in 0..waiting {
        let mut connection = server.connect().await;
        let mut events = String::new();
        // In HTTP/1.0 the stream is not cut into chunks, and ends with the connection.
        server.send(&mut connection, "POST /v1/chat-messages HTTP/1.0", &question(number)).await;
        if !streams_held {
            assert!(read_message(&mut connection).await.expect("a reply").0.contains(" 200 "));
            continue;
        }
        clients.spawn(async move {
            connection.read_to_string(&mut events).await.unwrap();
            let last = events.trim_end().rsplit("data: ").next().and_then(|it| serde_json::from_str::<Value>(it).ok());
            assert_eq!(last.unwrap_or_default()["data"]["outputs"]["answer"], format!("run {number}"), "{events}");
        });
    }
    clients.join_all().await;
    while server.runs_stored_as("running").await != 0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    assert_eq!(server.runs_stored_as("succeeded").await, waiting);
    let clients = if streams_held { "each with an open stream" } else { "whose clients have hung up" };
    println!("{waiting} runs waiting on a model, {clients}: none lost; peak {}", megabytes(&server, "VmHWM"));
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let files = getrlimit(Resource::Nofile);
    // A server admits two runs for every five files that it may open.
    let waiting = files.maximum.map_or(MOST_WAITING_RUNS, |most| MOST_WAITING_RUNS.min(most * 3 / 8)) as usize;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let mock = start_mock(waiting);
    let all = async {
        many_short_runs(&mock).await;
        many_waiting_runs(&mock, waiting, false).await;
        many_waiting_runs(&mock, waiting, true).await;
    };
    tokio::time::timeout(TIMEOUT, all).await.expect("every run is answered");
}
