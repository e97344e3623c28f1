//! MCP servers: a scripted one, and those on the official SDK.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::server::Reply;
use super::{Request, repository};

/// Answers as a server whose one tool, `ping`, says `pong`.
pub fn answer(request: &Request, reply: Reply) {
    if request.method != "POST" {
        return reply.text(405, "");
    }
    let message = request.json();
    let result = match message["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": message["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        }),
        "tools/list" => json!({"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]}),
        "tools/call" => json!({"content": [{"type": "text", "text": "pong"}]}),
        _ => return reply.text(if message["id"].is_null() { 202 } else { 400 }, ""),
    };
    reply.json(&json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
}

pub fn python() -> String {
    super::required("LEAT_TEST_MCP_PYTHON")
}

pub fn script(name: &str) -> PathBuf {
    repository().join("crates/leat-tools/tests").join(name)
}

/// It wants tokens of an issuer, and ends when it is dropped.
pub struct ProtectedServer {
    pub url: String,
    process: Child,
}

impl ProtectedServer {
    pub fn start(issuer: &str) -> ProtectedServer {
        let mut command = Command::new(python());
        let mut process =
            command.arg(script("mcp_oauth_server.py")).arg(issuer).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        ProtectedServer { url, process }
    }
}

impl Drop for ProtectedServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
