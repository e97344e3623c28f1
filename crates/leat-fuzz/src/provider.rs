//! A provider on loopback that streams whatever it is told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

pub const PROTOCOLS: [&str; 5] = ["openai", "openai_responses", "anthropic", "gemini", "ollama"];

pub static REPLY: Mutex<String> = Mutex::new(String::new());

/// Gives the settings for a provider named after each protocol.
pub fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|it| drop(std::thread::spawn(move || answer(it))))
    });
    PROTOCOLS
        .map(|name| format!("[providers.own_{name}]\nprotocol = '{name}'\nbase_url = 'http://{address}'\n"))
        .concat()
}

fn answer(socket: TcpStream) -> Option<()> {
    let mut requests = BufReader::new(&socket);
    loop {
        let head: Vec<_> =
            requests.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
        requests.read_exact(&mut vec![0; length]).ok()?;
        let body = REPLY.lock().ok()?.clone();
        let reply = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        (&socket).write_all(reply.as_bytes()).ok()?;
    }
}
