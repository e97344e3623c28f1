//! An HTTP client with enough control over the socket to stall, hang up and read a stream event by event.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::server::TIMEOUT;

#[derive(Clone)]
pub struct Client {
    address: String,
    headers: Vec<(String, String)>,
}

pub struct Response {
    pub status: u16,
    pub headers: HashMap<String, String>,
    body: BufReader<Body>,
}

struct Body {
    socket: BufReader<TcpStream>,
    /// What is left of the current chunk. `None` if the body ends with the connection.
    chunk: Option<usize>,
}

impl Client {
    pub fn new(address: &str) -> Client {
        Client { address: address.into(), headers: Vec::new() }.with("content-type", "application/json")
    }

    /// The same client, with a header set.
    pub fn with(&self, name: &str, value: &str) -> Client {
        let others = self.headers.iter().filter(|(other, _)| other != name).cloned();
        Client { address: self.address.clone(), headers: others.chain([(name.into(), value.into())]).collect() }
    }

    pub fn with_key(&self, key: &str) -> Client {
        self.with("authorization", &format!("Bearer {key}"))
    }

    /// Sends a request's head, and leaves the rest to the caller.
    pub fn begin(&self, method: &str, path: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{method} {path} HTTP/1.1\r\nhost: {}\r\nconnection: close\r\n{headers}\r\n", self.address);
        socket.write_all(head.as_bytes()).unwrap();
        socket
    }

    /// Does not wait for the response.
    pub fn dispatch(&self, method: &str, path: &str, body: impl ToString) -> TcpStream {
        let body = body.to_string();
        let mut socket = self.with("content-length", &body.len().to_string()).begin(method, path);
        // A refusal may come before all of it is sent.
        let _ = socket.write_all(body.as_bytes());
        socket
    }

    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> Response {
        Response::read(self.dispatch(method, path, body))
    }

    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Response {
        self.send("POST", path, body)
    }

    pub fn upload(&self, path: &str, user: &str, name: &str, content: &str) -> Response {
        let part =
            |about: &str, content| format!("--part\r\ncontent-disposition: form-data; {about}\r\n\r\n{content}\r\n");
        let form = part(r#"name="user""#, user) + &part(&format!(r#"name="file"; filename="{name}""#), content);
        self.with("content-type", "multipart/form-data; boundary=part").send("POST", path, form + "--part--\r\n")
    }
}

impl Response {
    pub fn read(socket: TcpStream) -> Response {
        let mut socket = BufReader::new(socket);
        let head: Vec<_> = socket.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("a response").split(' ').nth(1).unwrap().parse().unwrap();
        let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = head[1..].iter().filter_map(header).collect();
        let chunk = headers.contains_key("transfer-encoding").then_some(0);
        Response { status, headers, body: BufReader::new(Body { socket, chunk }) }
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        // A connection is reset if it is closed with part of the request unread.
        let read = self.body.read_to_string(&mut text);
        assert!(read.is_ok() || self.status >= 400, "{read:?}");
        text
    }

    /// The JSON of a response that must have this status. Null if it is empty.
    #[track_caller]
    pub fn is(self, wanted: u16) -> Value {
        let status = self.status;
        let text = self.text();
        assert_eq!(status, wanted, "{text}");
        if text.is_empty() { Value::Null } else { serde_json::from_str(&text).expect(&text) }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.is(200)
    }

    /// The message and hint of an error, which must have Dify's shape.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> String {
        let error = self.is(status);
        assert!(error["code"] == code && error["status"] == status, "{error}");
        format!("{} ({})", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap_or_default())
    }

    /// The data of the next server-sent event. What is not JSON is given as a string.
    pub fn event(&mut self) -> Option<Value> {
        assert_eq!(self.headers["content-type"], "text/event-stream", "status {}", self.status);
        let data =
            self.body.by_ref().lines().find_map(|line| line.unwrap().strip_prefix("data: ").map(str::to_owned))?;
        Some(serde_json::from_str(&data).unwrap_or(data.into()))
    }

    /// Passes over the events before the next of this name.
    pub fn until(&mut self, name: &str) -> Value {
        std::iter::from_fn(|| self.event()).find(|event| event["event"] == name).expect(name)
    }

    /// Those that are left.
    pub fn events(mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.event()).collect()
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let Some(left) = &mut self.chunk else { return self.socket.read(buffer) };
        if *left == 0 {
            let size =
                self.socket.by_ref().lines().find(|line| !line.as_ref().is_ok_and(String::is_empty)).transpose()?;
            *left = size.map_or(0, |size| usize::from_str_radix(&size, 16).unwrap());
        }
        let read = self.socket.by_ref().take(*left as u64).read(buffer)?;
        *left -= read;
        Ok(read)
    }
}
