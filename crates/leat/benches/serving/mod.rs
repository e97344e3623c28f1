//! Servers to load, with their clients and a mock. These share one machine, so they speak only as much HTTP as they
//! must.
#![allow(dead_code, reason = "each benchmark uses some of it")]

pub mod chat;

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{Child, Command};
use tokio::sync::Barrier;

pub struct Server {
    pub process: Child,
    address: String,
    key: String,
    _project: Arc<Project>,
}

pub type Connection = BufReader<TcpStream>;

/// The first line and the body of a request or a reply that states its length.
pub async fn read_message(connection: &mut Connection) -> Option<(String, Vec<u8>)> {
    let mut first = String::new();
    let mut line = String::new();
    let mut length = 0;
    connection.read_line(&mut first).await.ok().filter(|read| *read > 0)?;
    while connection.read_line(&mut line).await.ok()? > 2 {
        length = line.strip_prefix("content-length:").map_or(Some(length), |it| it.trim().parse().ok())?;
        line.clear();
    }
    let mut body = vec![0; length];
    connection.read_exact(&mut body).await.ok().map(|_| (first, body))
}

/// Answers a GET at once with its path. Repeats a model's prompt, but only when that many runs are `waiting` for it.
pub fn start_mock(waiting: usize) -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    let all_waiting = Arc::new(Barrier::new(waiting));
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let mut connection = BufReader::new(listener.accept().await.unwrap().0);
            let all_waiting = all_waiting.clone();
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

/// A folder with the app `app`.
pub struct Project {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Project {
    pub fn new(flow: &str, mock: &str, mut variables: Vec<(&'static str, String)>) -> Arc<Project> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("app.yaml"), flow).unwrap();
        variables.extend([("LEAT_ENV_API", mock.into()), ("LEAT_MODEL", "openai/mock".into())]);
        variables.extend([("OPENAI_BASE_URL", format!("{mock}/v1")), ("OPENAI_API_KEY", "mock".into())]);
        Arc::new(Project { folder, variables })
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    pub async fn key(&self, app: &str) -> String {
        let key = self.leat(&["keys", "create", "--app", app]).output().await.unwrap().stdout;
        String::from_utf8(key).unwrap().trim().into()
    }

    pub fn leat(&self, args: &[&str]) -> Command {
        let binary = std::env::var("LEAT_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_leat").into());
        let mut command = Command::new(Path::new(&binary).canonicalize().expect("LEAT_BIN is a file's whole path"));
        let folder = self.folder.path();
        let log = fs::File::options().append(true).create(true).clone();
        command.args(args).current_dir(folder).env_clear().env("LEAT_HOME", folder.join("home"));
        command.envs(self.variables.clone()).stdout(Stdio::piped()).stderr(log.open(folder.join("log")).unwrap());
        command.kill_on_drop(true);
        command
    }

    pub async fn serve(self: &Arc<Self>) -> Arc<Server> {
        let key = self.key("app").await;
        let mut process = self.leat(&["serve", "--listen", "127.0.0.1:0"]).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).await.unwrap();
        let address = url.trim().strip_prefix("http://").expect("the server starts").to_owned();
        Arc::new(Server { process, address, key, _project: self.clone() })
    }
}

impl Server {
    pub async fn connect(&self) -> Connection {
        BufReader::new(TcpStream::connect(&self.address).await.unwrap())
    }

    /// `line` is all of a request's first line.
    pub async fn send(&self, connection: &mut Connection, line: &str, body: &str) {
        self.send_as(&self.key, "application/json", connection, line, body).await;
    }

    pub async fn send_as(&self, key: &str, media_type: &str, connection: &mut Connection, line: &str, body: &str) {
        let length = body.len();
        let request = format!(
            "{line}\r\nhost: leat\r\nauthorization: Bearer {key}\r\ncontent-type: {media_type}\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        // A refusal may come before all of it is sent.
        let _ = connection.write_all(request.as_bytes()).await;
    }

    pub async fn call(&self, connection: &mut Connection, line: &str, body: &str) -> Value {
        self.send(connection, line, body).await;
        serde_json::from_slice(&read_message(connection).await.expect("a reply").1).unwrap()
    }

    pub async fn runs_stored_as(&self, status: &str) -> Value {
        let line = format!("GET /v1/workflows/logs?status={status}&limit=1 HTTP/1.1");
        self.call(&mut self.connect().await, &line, "").await["total"].take()
    }
}
