//! Agents, judged by what a scripted model receives and by what the user gets back.

mod settings;
mod stored;
mod turns;

use serde_json::{Value, json};

use crate::support::{Folder, Server};

const SKILL: &str =
    "---\nname: refunds\ndescription: Use for refunds.\nallowed-tools: datetime\n---\nRefund within 7 days.\n";

/// An agent in a small shop.
struct Desk {
    folder: Folder,
    model: Server,
}

impl Desk {
    fn new(settings: &str, replies: &[Value]) -> Desk {
        let model = Server::scripted_model(replies);
        let folder = Folder::new()
            .served_by(&model)
            .env("LEAT_MODEL", "")
            .file(
                "leat.toml",
                "model = 'openai/usual'\n[knowledge.shop]\npaths = ['docs']\ninstructions = 'From the handbook.'",
            )
            .file("docs/returns.md", "# Returns\n\nGoods can be returned within seven days.")
            .file("docs/shipping.md", "# Shipping\n\nParcels leave on weekdays.")
            .file("skills/refunds/SKILL.md", SKILL)
            .file("desk.yaml", format!("kind: agent\nname: desk\n{settings}"));
        Desk { folder, model }
    }

    #[track_caller]
    fn run(&self, flags: &[&str]) -> Value {
        self.folder.leat(&[&["run", "desk.yaml", "--json", "--conversation", "c"], flags].concat()).exits(0).json()
    }

    #[track_caller]
    fn ask(&self, query: &str) -> Value {
        self.run(&["--query", query])
    }

    fn calls(&self) -> usize {
        self.model.requests().len()
    }

    fn sent(&self, call: usize) -> Value {
        self.model.requests()[call].json()
    }

    /// `role: text` for each message.
    fn messages(&self, call: usize) -> Vec<String> {
        let line =
            |it: &Value| format!("{}: {}", it["role"].as_str().unwrap(), it["content"].as_str().unwrap_or_default());
        self.sent(call)["messages"].as_array().unwrap().iter().map(line).collect()
    }

    fn prompt(&self, call: usize) -> String {
        self.messages(call).join("\n")
    }

    fn offered(&self, call: usize) -> Vec<String> {
        let sent = self.sent(call);
        sent["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| it["function"]["name"].as_str().unwrap().into())
            .collect()
    }
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({"calls": [[tool, arguments]]})
}

fn sum() -> Value {
    call("calculator", json!({"expression": "6*7"}))
}
