//! What is safe by default: who may approve, what is revoked, what is erased and what stays apart.

mod agent_files;
mod agent_turns;
mod answers;
mod approvals;
mod erasure;
mod separation;

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::serving::Served;

const CHAT: &str = "/v1/chat-messages";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

fn said(query: &str) -> Value {
    json!({"query": query, "user": "ann"})
}

fn client(served: &Served, scope: &[&str]) -> Client {
    served.stranger().with_key(&served.key(scope))
}

/// A new visitor, and the path of the link.
fn visitor(served: &Served, scope: &[&str]) -> (Client, String) {
    let link = text(&served.folder.json(&[&["keys", "create", "--link"], scope].concat())["path"]).to_owned();
    let cookie = served.stranger().get(&link).headers["set-cookie"].split(';').next().unwrap().to_owned();
    (served.stranger().with("cookie", &cookie).with("x-leat-page", "1"), link)
}

fn waiting(client: &Client) -> Vec<Value> {
    client.get("/api/approvals").ok()["approvals"].as_array().unwrap().clone()
}
