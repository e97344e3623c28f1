//! Mocks of the providers. Each refuses what its provider refuses, and otherwise follows a script.
//!
//! There are two models: `modern` reasons by an effort and takes no sampling parameters, and `classic` is the reverse.

mod rules;
mod streams;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

pub use self::Provider::*;
use crate::support::server::Reply;
use crate::support::{Folder, Request, Server};

/// The reasoning of every reply, and its signature where the protocol has one.
pub const THOUGHT: &str = "Let me think.";
pub const SIGNATURE: &str = "c2lnbmVk";

pub const CONTEXT_BYTES: usize = 6000;
pub const MOST_TOKENS: u64 = 65_535;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    OpenAi,
    OpenAiResponses,
    Azure,
    DeepSeek,
    Groq,
    Mistral,
    OpenRouter,
    Anthropic,
    VertexClaude,
    Gemini,
    Vertex,
    Ollama,
    Bedrock,
}

pub const ALL: [Provider; 13] = [
    OpenAi,
    OpenAiResponses,
    Azure,
    DeepSeek,
    Groq,
    Mistral,
    OpenRouter,
    Anthropic,
    VertexClaude,
    Gemini,
    Vertex,
    Ollama,
    Bedrock,
];

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Chat,
    Responses,
    Messages,
    GenerateContent,
    OllamaChat,
    Converse,
}

impl Provider {
    /// Its name, and the variables of its address and its key.
    fn settings(self) -> [&'static str; 3] {
        match self {
            OpenAi => ["openai", "OPENAI_BASE_URL", "OPENAI_API_KEY"],
            OpenAiResponses => ["openai_responses", "OPENAI_RESPONSES_BASE_URL", "OPENAI_API_KEY"],
            Azure => ["azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"],
            DeepSeek => ["deepseek", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY"],
            Groq => ["groq", "GROQ_BASE_URL", "GROQ_API_KEY"],
            Mistral => ["mistral", "MISTRAL_BASE_URL", "MISTRAL_API_KEY"],
            OpenRouter => ["openrouter", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"],
            Anthropic => ["anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
            Gemini => ["gemini", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"],
            Vertex | VertexClaude => ["vertex", "VERTEX_BASE_URL", "VERTEX_API_KEY"],
            Ollama => ["ollama", "OLLAMA_HOST", "OLLAMA_API_KEY"],
            Bedrock => ["bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK"],
        }
    }

    pub fn name(self) -> &'static str {
        self.settings()[0]
    }

    /// Its `modern` or `classic` model, as `provider/model`.
    pub fn model(self, kind: &str) -> String {
        match self {
            Bedrock => format!("bedrock/anthropic.claude-{kind}-v1:0"),
            VertexClaude => format!("vertex/claude-{kind}"),
            _ => format!("{}/{kind}", self.name()),
        }
    }

    /// `None` for a path that it does not serve.
    fn protocol(self, path: &str) -> Option<Protocol> {
        let path = path.replace("modern", "M").replace("classic", "M");
        let under_project = path.strip_prefix("/v1/projects/shop/locations/").and_then(|rest| rest.split_once('/'));
        Some(match (self, under_project.map_or(&*path, |(_, rest)| rest)) {
            (OpenAi | DeepSeek | Groq | Mistral | OpenRouter, "/chat/completions") => Protocol::Chat,
            (OpenAi | OpenAiResponses, "/responses") => Protocol::Responses,
            (Azure, "/openai/v1/chat/completions") => Protocol::Chat,
            (Azure, "/openai/v1/responses") => Protocol::Responses,
            (Anthropic, "/v1/messages") => Protocol::Messages,
            (VertexClaude, "publishers/anthropic/models/claude-M:streamRawPredict") => Protocol::Messages,
            (Gemini, "/v1beta/models/M:streamGenerateContent?alt=sse") => Protocol::GenerateContent,
            (Vertex, "publishers/google/models/M:streamGenerateContent?alt=sse") => Protocol::GenerateContent,
            (Ollama, "/api/chat") => Protocol::OllamaChat,
            (Bedrock, path) if path.starts_with("/model/") && path.ends_with("%3A0/converse-stream") => {
                Protocol::Converse
            }
            _ => return None,
        })
    }
}

pub struct Mock {
    provider: Provider,
    pub server: Server,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    taken: Vec<(Request, Instant)>,
    refusals: Vec<String>,
}

impl Mock {
    /// Gives these replies in turn to the requests that it takes, and the last one from then on.
    ///
    /// A reply is a text, or has some of `text`, `call` (a tool's name and arguments) and `finish` (in the provider's
    /// word). With `breaks` its stream ends in an error, and with `cut` it just ends. Or it has a `status`, a `body` and
    /// perhaps a `header`.
    pub fn start(provider: Provider, script: &[Value]) -> Mock {
        let log = Arc::<Mutex<Log>>::default();
        let script = script.to_vec();
        let shared = log.clone();
        let server = Server::start(move |request, reply| {
            let mut log = shared.lock().unwrap();
            let Some(protocol) = provider.protocol(&request.path) else { return reply.text(404, "no such path") };
            if let Err(refusal) = rules::check(provider, protocol, request) {
                let body = refusal.body(provider, protocol);
                log.refusals.push(refusal.message);
                return reply.send(refusal.status, &[("content-type", "application/json")], body.to_string());
            }
            let next = &script[log.taken.len().min(script.len() - 1)];
            log.taken.push((request.clone(), Instant::now()));
            match next["status"].as_u64() {
                Some(status) => send_as_written(status as u16, next, reply),
                None => streams::send(provider, protocol, next, reply),
            }
        });
        Mock { provider, server, log }
    }

    pub fn saying(provider: Provider, text: &str) -> Mock {
        Mock::start(provider, &[json!(text)])
    }

    /// Makes its `modern` model take every call. No cloud's credentials or metadata are looked for elsewhere.
    pub fn serves(&self, folder: Folder) -> Folder {
        let [_, address, key] = self.provider.settings();
        let url = &self.server.url;
        let path = if address == "VERTEX_BASE_URL" { "/v1/projects/{project}/locations/{location}" } else { "" };
        let home = folder.path("user");
        folder
            .env(address, &format!("{url}{path}"))
            .env(key, "test-key")
            .env("LEAT_MODEL", &self.provider.model("modern"))
            .env("HOME", home.to_str().unwrap())
            .env("GOOGLE_CLOUD_PROJECT", "shop")
            .env("GCE_METADATA_HOST", &url.replace("http://", ""))
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
            .env("AWS_EC2_METADATA_DISABLED", "true")
    }

    pub fn serves_classic(&self, folder: Folder) -> Folder {
        self.serves(folder).env("LEAT_MODEL", &self.provider.model("classic"))
    }

    /// The requests that it did not refuse.
    pub fn taken(&self) -> Vec<Request> {
        self.log.lock().unwrap().taken.iter().map(|(request, _)| request.clone()).collect()
    }

    pub fn last(&self) -> Request {
        self.taken().pop().unwrap_or_else(|| panic!("{:?} took no request: {:?}", self.provider, self.refusals()))
    }

    /// The time between the first two requests that it took.
    pub fn pause_ms(&self) -> u128 {
        let taken = &self.log.lock().unwrap().taken;
        (taken[1].1 - taken[0].1).as_millis()
    }

    pub fn refusals(&self) -> Vec<String> {
        self.log.lock().unwrap().refusals.clone()
    }

    /// leat mends many a refused request by itself, so that a run succeeds does not show that its request was right.
    #[track_caller]
    pub fn assert_refused_nothing(&self) {
        assert_eq!(self.refusals(), [""; 0], "{:?}", self.provider);
    }
}

fn send_as_written(status: u16, script: &Value, reply: Reply) {
    let header = script["header"].as_str().and_then(|header| header.split_once(": "));
    let body = script["body"].as_str().map_or_else(|| script["body"].to_string(), str::to_owned);
    reply.send(status, header.as_slice(), body);
}
