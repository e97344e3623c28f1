//! A scripted HTTP server, with enough control over the socket to stall, hang up and stream.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

/// Only a broken test waits this long.
pub const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    pub url: String,
    log: Arc<Mutex<Vec<Request>>>,
    arrivals: Gate,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query, still encoded.
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    /// The body as it came.
    pub bytes: Vec<u8>,
    /// How many came before it.
    pub index: usize,
}

/// Dropping it unused hangs up.
pub struct Reply(TcpStream);

impl Server {
    pub fn start(handler: impl Fn(&Request, Reply) + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server {
            url: format!("http://{}", listener.local_addr().unwrap()),
            log: Arc::default(),
            arrivals: Gate::default(),
        };
        let arrivals = server.arrivals.clone();
        let handler = move |request: &Request, reply| {
            arrivals.open();
            handler(request, reply);
        };
        let log = server.log.clone();
        let handler = Arc::new(handler);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let log = log.clone();
                let handler = handler.clone();
                std::thread::spawn(move || {
                    let Some(mut request) = read_request(&stream) else { return };
                    let mut log = log.lock().unwrap();
                    request.index = log.len();
                    log.push(request.clone());
                    drop(log);
                    handler(&request, Reply(stream));
                });
            }
        });
        server
    }

    /// Answers every request with its own path.
    pub fn echo() -> Server {
        Server::start(|request, reply| reply.text(200, &request.path))
    }

    /// A model that gives these replies in turn, a few characters at a time.
    pub fn model(replies: &[&str]) -> Server {
        Server::scripted_model(&replies.iter().map(|text| json!(text)).collect::<Vec<_>>())
    }

    /// A model whose reply follows from its request. Where that is `None`, it answers 400.
    pub fn model_that(answer: impl Fn(&Request) -> Option<String> + Send + Sync + 'static) -> Server {
        Server::start(move |request, reply| {
            let Some(text) = answer(request) else { return reply.text(400, "refused") };
            let mut stream = reply.stream();
            stream.say(&text);
            stream.finish();
        })
    }

    /// A reply is a text, or has some of `text`, `reasoning`, `calls` of `[name, arguments]`, `finish`, `status` and
    /// `stall`.
    pub fn scripted_model(replies: &[Value]) -> Server {
        let replies = replies.to_vec();
        Server::start(move |request, reply| {
            let script = &replies[request.index];
            if script["stall"] == true {
                return reply.stall();
            }
            if let Some(status) = script["status"].as_u64() {
                return reply.text(status as u16, "refused");
            }
            let mut stream = reply.stream();
            let text = script.as_str().or(script["text"].as_str()).unwrap_or_default();
            script.get("reasoning").inspect(|reasoning| stream.delta(json!({"reasoning_content": reasoning})));
            Vec::from_iter(text.chars()).chunks(3).for_each(|piece| stream.say(&String::from_iter(piece)));
            for (index, call) in script["calls"].as_array().into_iter().flatten().enumerate() {
                let id = format!("c{}-{index}", request.index);
                let arguments = call[1].as_str().map_or(call[1].to_string(), Into::into);
                stream.delta(
                    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": call[0], "arguments": ""}}]}),
                );
                stream.delta(json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}));
            }
            script.get("finish").inspect(|reason| {
                stream.event(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
            });
            stream.finish();
        })
    }

    pub fn wait_for_requests(&self, count: usize) {
        self.arrivals.wait_for(count);
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut first = head.first()?.split(' ').map(str::to_owned);
    let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: HashMap<_, _> = head[1..].iter().filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        method: first.next()?,
        path: first.next()?,
        headers,
        body: String::from_utf8_lossy(&body).into(),
        bytes: body,
        index: 0,
    })
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The last message of a model call.
    pub fn prompt(&self) -> String {
        self.json()["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
    }
}

impl Reply {
    pub fn send(mut self, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        let length = body.as_ref().len().to_string();
        self.head(status, &[headers, &[("content-length", &length)]].concat());
        let _ = self.0.write_all(body.as_ref());
    }

    fn head(&mut self, status: u16, headers: &[(&str, &str)]) {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let _ = self.0.write_all(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n").as_bytes());
    }

    pub fn text(self, status: u16, body: &str) {
        self.send(status, &[], body);
    }

    pub fn json(self, body: &Value) {
        self.send(200, &[("content-type", "application/json")], body.to_string());
    }

    /// Says nothing until the client hangs up.
    pub fn stall(mut self) {
        let _ = self.0.read(&mut [0]);
    }

    pub fn stream(mut self) -> Stream {
        self.head(200, &[("content-type", "text/event-stream")]);
        Stream(self.0)
    }
}

pub struct Stream(TcpStream);

impl Stream {
    pub fn raw(&mut self, text: &str) {
        let _ = self.0.write_all(text.as_bytes());
    }

    pub fn event(&mut self, data: &Value) {
        self.raw(&format!("data: {data}\n\n"));
    }

    /// One delta in OpenAI's protocol.
    pub fn say(&mut self, text: &str) {
        self.delta(json!({"content": text}));
    }

    fn delta(&mut self, delta: Value) {
        self.event(&json!({"choices": [{"index": 0, "delta": delta}]}));
    }

    /// Says no more until the client hangs up.
    pub fn stall(self) {
        Reply(self.0).stall();
    }

    pub fn finish(mut self) {
        self.event(&json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}}));
        self.raw("data: [DONE]\n\n");
    }
}

/// Lets one thread wait until others have got somewhere, so that tests need not sleep.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<usize>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() += 1;
        self.0.1.notify_all();
    }

    pub fn wait(&self) {
        self.wait_for(1);
    }

    /// Waits until it has been opened this many times.
    pub fn wait_for(&self, times: usize) {
        let waited = self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), TIMEOUT, |opened| *opened < times);
        assert!(!waited.unwrap().1.timed_out(), "the gate was never opened");
    }
}
