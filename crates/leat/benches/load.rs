//! Loads `leat serve` on loopback, with history on: `cargo bench -p leat --bench load`. `LEAT_BIN` names another binary.
//!
//! The clients and the mock share the machine with the server, so they speak only as much HTTP as they must.
#![allow(clippy::print_stdout)]

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{Child, Command};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

const CLIENTS: usize = 64;
const BUSY_FOR: Duration = Duration::from_secs(10);
const WAITING_RUNS: usize = 5000;
const PATIENCE: Duration = Duration::from_secs(600);

const FIVE_STEPS: &str = r#"
kind: chatflow
name: chat-5
inputs: {text: {type: string}}
steps:
  - {id: tidy, type: template-transform, template: "{{ text | trim | lower }}", variables: {text: "{{ inputs.text }}"}}
  - id: sort
    branch:
      when: {left: "{{ tidy.output }}", op: contains, right: parcel}
      then: [{id: track, type: http, method: GET, url: "{{ env.API }}/track", query: {q: "{{ tidy.output }}"}}]
      else: [{id: help, type: http, method: GET, url: "{{ env.API }}/help", query: {q: "{{ tidy.output }}"}}]
  - id: either
    type: template-transform
    template: "{{ tracked or helped }}"
    variables: {tracked: "{{ track.body }}", helped: "{{ help.body }}"}
  - id: words
    type: template-transform
    template: "{% for word in text.split('?q=') %}<{{ word }}>{% endfor %}"
    variables: {text: "{{ either.output }}"}
answer: "Found {{ words.output }}"
"#;

const ONE_MODEL: &str = r#"
kind: chatflow
name: wait
steps: [{id: ask, type: llm, prompt: "{{ sys.query }}"}]
answer: "{{ ask.text }}"
"#;

struct Server {
    process: Child,
    address: String,
    key: String,
    _folder: TempDir,
}

type Connection = BufReader<TcpStream>;

/// The first line and the body of a request or a reply that states its length.
async fn read_message(connection: &mut Connection) -> Option<(String, Vec<u8>)> {
    let (mut first, mut line, mut length) = (String::new(), String::new(), 0);
    connection.read_line(&mut first).await.ok().filter(|read| *read > 0)?;
    while connection.read_line(&mut line).await.ok()? > 2 {
        length = line.strip_prefix("content-length:").map_or(Some(length), |it| it.trim().parse().ok())?;
        line.clear();
    }
    let mut body = vec![0; length];
    connection.read_exact(&mut body).await.ok().map(|_| (first, body))
}

/// Answers a GET at once with its path. Repeats a model's prompt, but only when all the runs are waiting for it.
fn start_mock() -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (listener, all_waiting) = (socket.listen(4096).unwrap(), Arc::new(Barrier::new(WAITING_RUNS)));
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let (mut connection, all_waiting) =
                (BufReader::new(listener.accept().await.unwrap().0), all_waiting.clone());
            tokio::spawn(async move {
                while let Some((first, body)) = read_message(&mut connection).await {
                    let (kind, text) = if let Ok(call) = serde_json::from_slice::<Value>(&body) {
                        all_waiting.wait().await;
                        let said =
                            json!({"choices": [{"index": 0, "delta": {"content": call["messages"][0]["content"]}}]});
                        ("event-stream", format!("data: {said}\n\ndata: [DONE]\n\n"))
                    } else {
                        ("plain", first.split(' ').nth(1).unwrap().to_owned())
                    };
                    let reply = format!(
                        "HTTP/1.1 200 OK\r\ncontent-type: text/{kind}\r\ncontent-length: {}\r\n\r\n{text}",
                        text.len()
                    );
                    connection.write_all(reply.as_bytes()).await.unwrap();
                }
            });
        }
    });
    url
}

impl Server {
    async fn start(flow: &str, mock: &str) -> Arc<Server> {
        let binary = std::env::var("LEAT_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_leat").into());
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("app.yaml"), flow).unwrap();
        let leat = |args: &[&str]| {
            let mut command = Command::new(Path::new(&binary).canonicalize().expect("LEAT_BIN is a file's whole path"));
            command.args(args).current_dir(folder.path()).env_clear().env("LEAT_HOME", folder.path().join("home"));
            command.env("LEAT_ENV_API", mock).env("LEAT_MODEL", "openai/mock");
            command.env("OPENAI_BASE_URL", format!("{mock}/v1")).env("OPENAI_API_KEY", "mock");
            command.stdout(Stdio::piped()).kill_on_drop(true);
            command
        };
        let key = String::from_utf8(leat(&["keys", "create", "--app", "app"]).output().await.unwrap().stdout).unwrap();
        let log = fs::File::create(folder.path().join("log")).unwrap();
        let (mut process, mut url) =
            (leat(&["serve", "--listen", "127.0.0.1:0"]).stderr(log).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).await.unwrap();
        let address = url.trim().strip_prefix("http://").expect("the server starts").to_owned();
        Arc::new(Server { process, address, key: key.trim().into(), _folder: folder })
    }

    async fn connect(&self) -> Connection {
        BufReader::new(TcpStream::connect(&self.address).await.unwrap())
    }

    /// `line` is all of a request's first line.
    async fn send(&self, connection: &mut Connection, line: &str, body: &str) {
        let (key, length) = (&self.key, body.len());
        let request = format!(
            "{line}\r\nhost: leat\r\nauthorization: Bearer {key}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        connection.write_all(request.as_bytes()).await.unwrap();
    }

    async fn call(&self, connection: &mut Connection, line: &str, body: &str) -> Value {
        self.send(connection, line, body).await;
        serde_json::from_slice(&read_message(connection).await.expect("a reply").1).unwrap()
    }

    async fn runs_stored_as(&self, status: &str) -> Value {
        let line = format!("GET /v1/workflows/logs?status={status}&limit=1 HTTP/1.1");
        self.call(&mut self.connect().await, &line, "").await["total"].take()
    }

    /// `VmRSS` is the memory in use, and `VmHWM` its peak.
    fn megabytes(&self, field: &str) -> String {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id().unwrap())).unwrap_or_default();
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok());
        kibibytes.map_or("unknown".into(), |it| format!("{:.0} MB", it * 1024.0 / 1e6))
    }
}

/// Each run begins a conversation, and each answer is checked.
async fn many_short_runs(mock: &str) {
    let (server, mut clients) = (Server::start(FIVE_STEPS, mock).await, JoinSet::new());
    println!("idle: {}", server.megabytes("VmRSS"));
    let began = Instant::now();
    for client in 0..CLIENTS {
        let server = server.clone();
        clients.spawn(async move {
            let (mut connection, mut times) = (server.connect().await, Vec::new());
            while began.elapsed() < BUSY_FOR {
                let (number, sent) = (times.len() * CLIENTS + client, Instant::now());
                let (word, path) = [("Parcel", "track"), ("Hours", "help")][times.len() % 2];
                let ask = json!({"inputs": {"text": format!(" {word}{number} ")}, "query": "?", "user": format!("user-{client}")});
                let reply = server.call(&mut connection, "POST /v1/chat-messages HTTP/1.1", &ask.to_string()).await;
                assert_eq!(reply["answer"], format!("Found </{path}><{}{number}>", word.to_lowercase()), "{reply}");
                times.push(sent.elapsed());
            }
            times
        });
    }
    let mut times = clients.join_all().await.concat();
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    assert_eq!(server.runs_stored_as("succeeded").await, times.len());
    times.sort();
    let [median, slow] = [50, 99].map(|percent| times[times.len() * percent / 100].as_millis());
    println!(
        "chat-5, {CLIENTS} clients: {rate:.0} runs a second; median {median} ms, 99th percentile {slow} ms; peak {}",
        server.megabytes("VmHWM")
    );
}

fn question(number: usize) -> String {
    json!({"query": format!("run {number}"), "user": format!("user-{number}"), "response_mode": "streaming"})
        .to_string()
}

/// Each run's client holds its stream open, or else hangs up once the run has begun.
async fn many_waiting_runs(mock: &str, streams_held: bool) {
    let (server, mut clients) = (Server::start(ONE_MODEL, mock).await, JoinSet::new());
    for number in 0..WAITING_RUNS {
        let (mut connection, mut events) = (server.connect().await, String::new());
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
    assert_eq!(server.runs_stored_as("succeeded").await, WAITING_RUNS);
    let clients = if streams_held { "each with an open stream" } else { "whose clients have hung up" };
    println!("{WAITING_RUNS} runs waiting on a model, {clients}: none lost; peak {}", server.megabytes("VmHWM"));
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let files = getrlimit(Resource::Nofile);
    assert!(files.maximum.is_none_or(|most| most > 2 * WAITING_RUNS as u64 + 500), "raise `ulimit -Hn`");
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let mock = start_mock();
    let all = async {
        many_short_runs(&mock).await;
        many_waiting_runs(&mock, false).await;
        many_waiting_runs(&mock, true).await;
    };
    tokio::time::timeout(PATIENCE, all).await.expect("every run is answered");
}
