//! Clients that each run a five-step chatflow, again and again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::task::JoinSet;

use super::Server;

pub const FIVE_STEPS: &str = r#"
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

pub struct Clients {
    tasks: JoinSet<Vec<Duration>>,
    done: Arc<AtomicBool>,
}

impl Clients {
    /// They are shared out among the servers. Each run begins a conversation, and each answer is checked.
    pub fn start(servers: &[&Arc<Server>], count: usize) -> Clients {
        let mut clients = Clients { tasks: JoinSet::new(), done: Arc::default() };
        for client in 0..count {
            let server = servers[client % servers.len()].clone();
            let done = clients.done.clone();
            clients.tasks.spawn(async move {
                let mut connection = server.connect().await;
                let mut times = Vec::new();
                while !done.load(Ordering::Relaxed) {
                    let number = times.len() * count + client;
                    let sent = Instant::now();
                    let (word, path) = [("Parcel", "track"), ("Hours", "help")][times.len() % 2];
                    let inputs = json!({"text": format!(" {word}{number} ")});
                    let ask = json!({"inputs": inputs, "query": "?", "user": format!("user-{client}")});
                    let reply = server.call(&mut connection, "POST /v1/chat-messages HTTP/1.1", &ask.to_string()).await;
                    assert_eq!(reply["answer"], format!("Found </{path}><{}{number}>", word.to_lowercase()), "{reply}");
                    times.push(sent.elapsed());
                }
                times
            });
        }
        clients
    }

    /// How long each run took, from the shortest.
    pub async fn stop_after(self, wait: impl Future<Output = ()>) -> Vec<Duration> {
        wait.await;
        self.done.store(true, Ordering::Relaxed);
        let mut times = self.tasks.join_all().await.concat();
        times.sort();
        times
    }
}

pub fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    sorted[sorted.len() * percent / 100]
}
