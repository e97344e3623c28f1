//! `leat serve`, through its sockets.

mod access;
mod browser;
mod chats;
mod clients;
mod datasets;
mod files;
mod forms;
mod independence;
mod lifecycle;
mod limits;
mod management;
mod openai;
mod operations;
mod pages;
mod traces;
mod triggers;
mod workflows;

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::server::Gate;
use crate::support::serving::eventually;
use crate::support::{Folder, Server};

const CHAT: &str = "/v1/chat-messages";
const RUN: &str = "/v1/workflows/run";

/// A chatflow whose model repeats the query.
const PARROT: &str = "steps: [{id: say, type: llm, prompt: '{{ sys.query }}', memory: 5}]\nanswer: '{{ say.text }}'";

/// A workflow whose second step waits for [`World::release`].
const SLOW: &str = "steps:
  - {id: first, type: http, method: GET, url: '{{ env.API }}/first'}
  - {id: slow, type: http, method: GET, url: '{{ env.API }}/slow'}
outputs: {got: '{{ slow.body }}'}";

/// What flows call. Its model answers `Heard PROMPT`, and refuses the prompt `fail`. Other paths give themselves.
struct World {
    server: Server,
    /// Opened by each request for `/slow`, which then waits for `release`.
    arrived: Gate,
    release: Gate,
}

impl World {
    fn new() -> World {
        let arrived = Gate::default();
        let release = Gate::default();
        let gates = (arrived.clone(), release.clone());
        let server = Server::start(move |request, reply| match &*request.path {
            "/v1/chat/completions" => {
                let prompt = &last_message(&request.json());
                if prompt == "fail" {
                    return reply.text(400, "the model refuses");
                }
                let mut stream = reply.stream();
                stream.say("Heard ");
                stream.say(prompt);
                stream.finish();
            }
            "/slow" => {
                gates.0.open();
                gates.1.wait();
                reply.text(200, "at last");
            }
            "/busy" => reply.text(503, "busy"),
            path => reply.text(200, path),
        });
        World { server, arrived, release }
    }

    /// With the app `flow`.
    fn folder(&self, flow: &str) -> Folder {
        Folder::with_flow(flow).served_by(&self.server)
    }
}

/// Its text, in a request to a model.
fn last_message(request: &Value) -> String {
    let last = &request["messages"].as_array().unwrap().last().unwrap()["content"];
    last.as_str().or(last[0]["text"].as_str()).unwrap_or_default().into()
}

/// A request of Ann's, with more fields or other ones.
fn ask(more: Value) -> Value {
    let mut body = json!({"inputs": {}, "query": "hi", "user": "ann"});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

fn streaming(mut more: Value) -> Value {
    more["response_mode"] = "streaming".into();
    ask(more)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("text")
}

/// The events' names, each with its node if it has one. A name that repeats is given once.
fn outline(events: &[Value]) -> String {
    let name = |it: &Value| {
        text(&it["event"]).to_owned() + &it["data"]["node_id"].as_str().map_or(String::new(), |id| format!(":{id}"))
    };
    let mut names: Vec<_> = events.iter().map(name).collect();
    names.dedup();
    names.join(" ")
}

/// The texts at one place in each of the events that have it.
fn joined(events: &[Value], pointer: &str) -> String {
    events.iter().filter_map(|event| event.pointer(pointer)?.as_str()).collect()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// Waits until a run has this status, and gives its record.
#[track_caller]
fn run_when(admin: &Client, id: &Value, status: &str) -> Value {
    let found = || Some(admin.get(&format!("/api/runs/{}", text(id))).ok()).filter(|run| run["status"] == status);
    eventually(&format!("the run is {status}"), found)
}

fn database(folder: &Folder) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.path("home/leat.db")).unwrap()
}
