//! What leat adds to the time to a model's first token, with 500 streams open: `cargo bench -p leat --bench first_token`.
//! `LEAT_BIN` names another binary.
#![allow(clippy::print_stdout)]

mod serving;

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::serving::chat::percentile;
use crate::serving::{Connection, Project, read_message};

const OPEN_STREAMS: usize = 500;
const TOKEN_EVERY: Duration = Duration::from_millis(100);
const PROBES: usize = 1000;

const FLOW: &str = r#"
kind: chatflow
name: ask
steps: [{id: ask, type: llm, prompt: "{{ sys.query }}"}]
answer: "{{ ask.text }}"
"#;

/// A model that answers a probe with one token at once, and streams for ever to anyone else.
async fn start_model() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let answer = async |socket: TcpStream| {
        socket.set_nodelay(true).ok()?;
        let mut connection = BufReader::new(socket);
        let is_probe = String::from_utf8(read_message(&mut connection).await?.1).ok()?.contains("probe");
        let token = format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": {"content": "token "}}]}));
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        connection.write_all(format!("{head}{token}").as_bytes()).await.ok()?;
        if is_probe {
            return connection.write_all(b"data: [DONE]\n\n").await.ok();
        }
        loop {
            tokio::time::sleep(TOKEN_EVERY).await;
            connection.write_all(token.as_bytes()).await.ok()?;
        }
    };
    tokio::spawn(async move {
        loop {
            tokio::spawn(answer(listener.accept().await.unwrap().0));
        }
    });
    address
}

/// Whether a token came before the stream's end.
async fn next_token(connection: &mut Connection) -> bool {
    let mut line = String::new();
    while !line.contains("\"token") {
        line.clear();
        if connection.read_line(&mut line).await.unwrap_or(0) == 0 {
            return false;
        }
    }
    true
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let model = start_model().await;
    let server = Project::new(FLOW, &format!("http://{model}"), Vec::new()).serve().await;
    let first_token = async |mut connection: Connection, query: &str| {
        let body = json!({"query": query, "user": "bench", "response_mode": "streaming"}).to_string();
        server.send(&mut connection, "POST /v1/chat-messages HTTP/1.0", &body).await;
        assert!(next_token(&mut connection).await);
        connection
    };
    for _ in 0..OPEN_STREAMS {
        let mut stream = first_token(server.connect().await, "go on").await;
        tokio::spawn(async move { while next_token(&mut stream).await {} });
    }

    let mut bare = Vec::new();
    let mut served = Vec::new();
    for _ in 0..PROBES {
        let start = Instant::now();
        first_token(BufReader::new(TcpStream::connect(&model).await.unwrap()), "probe").await;
        bare.push(start.elapsed());
        let start = Instant::now();
        first_token(server.connect().await, "probe").await;
        served.push(start.elapsed());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    for (name, mut times) in [("the bare mock", bare), ("through leat", served)] {
        times.sort();
        println!("{name}: median {:.2?}, 99th percentile {:.2?}", percentile(&times, 50), percentile(&times, 99));
    }
}
