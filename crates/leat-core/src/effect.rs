//! The one seam to the outside world: what a machine asks for, and what it is told.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::file::File;
use crate::input::Input;
use crate::map;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Http(HttpRequest),
    Model(ModelRequest),
    Code(CodeRequest),
    Search(SearchRequest),
    Tool(ToolRequest),
    Extract(Vec<File>),
    Approval(ApprovalRequest),
    Timer { ms: u64 },
}

impl Request {
    /// Whether it can be made again when nobody knows if it was made before.
    pub fn is_safe_to_repeat(&self) -> bool {
        match self {
            Request::Http(request) => request.method.is_idempotent(),
            // Nothing is known of what an MCP server's tool does.
            Request::Tool(tool) => !tool.name.contains('/'),
            _ => true,
        }
    }

    /// The request as traces and dry runs show it.
    pub fn shown(&self) -> Value {
        let pairs =
            |pairs: &[(Name, Arc<str>)]| pairs.iter().map(|(k, v)| (k.clone(), v.clone().into())).collect::<Map>();
        let mut shown = match self {
            Request::Http(HttpRequest { method, url, headers, body, .. }) => {
                let body = body.as_ref().map(|body| match body {
                    HttpBody::Text(text) => text.clone().into(),
                    HttpBody::Json(json) => json.clone(),
                    HttpBody::Form(form) => Value::from(pairs(form)),
                    HttpBody::Multipart(parts) => parts.iter().cloned().collect::<Map>().into(),
                    HttpBody::Bytes { bytes, .. } => format!("{} bytes", bytes.len()).into(),
                });
                map! { "method" => method.name(), "url" => url.as_str(), "headers" => pairs(headers), "body" => body }
            }
            Request::Model(ModelRequest { model, messages, params, schema }) => map! {
                "model" => model.as_ref().map(ModelName::to_string),
                "params" => (!params.is_empty()).then(|| params.clone()),
                "schema" => schema.clone(),
                "messages" => messages.iter().map(Message::shown).collect::<Value>(),
            },
            Request::Code(code) if code.has_main => return code.input.clone(),
            Request::Code(code) => map! { "input" => code.input.clone() },
            Request::Search(search) => map! {
                "query" => search.query.clone(),
                "dataset_ids" => search.bases.iter().cloned().map(Value::from).collect::<Value>(),
            },
            Request::Tool(tool) => tool.inputs.clone(),
            Request::Extract(files) => map! { "files" => File::names(files) },
            Request::Approval(approval) => map! { "prompt" => approval.prompt.clone() },
            Request::Timer { ms } => map! { "ms" => *ms },
        };
        shown.retain(|_, value| !value.is_null());
        shown.into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Http(HttpResponse),
    Model(ModelReply),
    Code {
        result: Value,
        /// What it printed.
        log: Option<Arc<str>>,
    },
    /// The result of a search, or the texts of files.
    Value(Value),
    Elapsed,
    Failed(Failure),
    /// The step's fields, given directly: by a person, or by a mock.
    Outputs(Map),
    /// No answer, in a dry run: the step gives stand-ins.
    Placeholder,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub hint: Option<String>,
    /// How long the other side asked us to wait.
    pub retry_after_ms: Option<u64>,
    /// The line of the step's code or template that is at fault, then the lines of its callers.
    pub lines: Vec<usize>,
    /// What the step's code printed before it failed.
    pub log: Option<Arc<str>>,
}

/// Failures, from the safest to try again to the most hopeless.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The call surely did nothing: there was no connection, or a 429.
    Unsent,
    /// The call may have been acted on, and may work next time: a lost reply, a timeout, a 5xx.
    Transient,
    /// The call was made and its result was wrong: code threw, or a reply did not fit its schema.
    Fault,
    /// Trying again cannot help, or would repeat text that the client already has.
    #[default]
    Final,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), ..Failure::default() }
    }

    pub fn fatal(message: impl Into<String>) -> Failure {
        Failure::new(FailureKind::Final, message)
    }

    pub fn hint(self, hint: impl Into<String>) -> Failure {
        Failure { hint: Some(hint.into()), ..self }
    }
}

impl FailureKind {
    pub fn of_status(status: u16) -> FailureKind {
        match status {
            429 => FailureKind::Unsent,
            408 | 500.. => FailureKind::Transient,
            _ => FailureKind::Final,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    Get,
    Post,
    Put,
    Patch,
    Delete,
    Head,
}

impl Method {
    pub const ALL: [Method; 6] = [Method::Get, Method::Post, Method::Put, Method::Patch, Method::Delete, Method::Head];

    pub fn name(self) -> &'static str {
        match self {
            Method::Get => "GET",
            Method::Post => "POST",
            Method::Put => "PUT",
            Method::Patch => "PATCH",
            Method::Delete => "DELETE",
            Method::Head => "HEAD",
        }
    }

    /// Whether sending it twice does no more than sending it once.
    pub fn is_idempotent(self) -> bool {
        !matches!(self, Method::Post | Method::Patch)
    }
}

/// In seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    pub connect: u64,
    pub read: u64,
    pub write: u64,
}

impl Timeouts {
    /// A timeout that is left out is the usual one, and 0 asks for a long one.
    pub fn from_seconds(connect: Option<u64>, read: Option<u64>, write: Option<u64>) -> Timeouts {
        const YEAR: u64 = 365 * 24 * 3600;
        let choose =
            |given: Option<u64>, usual, long| given.map_or(usual, |it| if it == 0 { long } else { it.min(YEAR) });
        Timeouts { connect: choose(connect, 10, 300), read: choose(read, 60, 600), write: choose(write, 20, 600) }
    }
}

impl Default for Timeouts {
    fn default() -> Timeouts {
        Timeouts::from_seconds(None, None, None)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HttpRequest {
    pub method: Method,
    pub url: String,
    pub headers: Vec<(Name, Arc<str>)>,
    pub body: Option<HttpBody>,
    #[serde(skip)]
    pub timeouts: Timeouts,
    /// The host was written by the flow's author, so it may be a private one.
    #[serde(skip)]
    pub trusted_host: bool,
}

/// `GET https://host/path`, without the query, which is often long and sometimes private.
impl std::fmt::Display for HttpRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method.name(), self.url.split('?').next().unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HttpBody {
    Text(Arc<str>),
    Json(Value),
    Form(Vec<(Name, Arc<str>)>),
    /// Each value is text or a file. The runtime makes `Bytes` of it.
    Multipart(Vec<(Name, Value)>),
    Bytes {
        media_type: Name,
        bytes: Arc<[u8]>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HttpResponse {
    pub status: u16,
    /// By lower-case name.
    pub headers: Map,
    pub body: Arc<str>,
    /// In place of `body`, where that is not text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Value>,
    pub retry_after_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelName {
    pub provider: Name,
    pub model: Name,
}

impl ModelName {
    /// Reads `provider/model`. The model may have slashes of its own, and so may Dify's name for a provider.
    pub fn parse(text: &str) -> Option<ModelName> {
        let slashes = if text.starts_with("langgenius/") { 2 } else { 0 };
        let (at, _) = text.match_indices('/').nth(slashes)?;
        let (provider, model) = (text[..at].trim(), text[at + 1..].trim());
        (!provider.is_empty() && !model.is_empty())
            .then(|| ModelName { provider: provider.into(), model: model.into() })
    }
}

impl std::fmt::Display for ModelName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.provider, self.model)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
}

impl Role {
    pub const SPELLINGS: &[(&str, Role)] =
        &[("system", Role::System), ("user", Role::User), ("assistant", Role::Assistant)];

    pub fn name(self) -> &'static str {
        Role::SPELLINGS.iter().find(|(_, role)| *role == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<Arc<str>>) -> Message {
        Message { role, text: text.into(), ..Message::default() }
    }

    fn shown(&self) -> Value {
        let mut shown = map! { "role" => self.role.name(), "text" => self.text.clone() };
        shown.extend((!self.files.is_empty()).then(|| ("files".into(), File::names(&self.files))));
        shown.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ModelRequest {
    pub model: Option<ModelName>,
    pub messages: Vec<Message>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub params: Map,
    /// The JSON Schema that the reply should fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelReply {
    pub text: Arc<str>,
    /// Reasoning that the provider sent apart from the text.
    pub reasoning: Arc<str>,
    pub usage: Usage,
    /// The reply stopped at the token limit.
    pub cut_off: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.prompt_tokens += other.prompt_tokens;
        self.completion_tokens += other.completion_tokens;
        self.total_tokens += other.total_tokens;
    }
}

impl From<Usage> for Value {
    fn from(usage: Usage) -> Value {
        let Usage { prompt_tokens, completion_tokens, total_tokens } = usage;
        map! {
            "prompt_tokens" => prompt_tokens,
            "completion_tokens" => completion_tokens,
            "total_tokens" => total_tokens,
        }
        .into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    JavaScript,
    Python,
}

/// Limits that one call asks for. Those left out, and those above the ceiling, are the ceiling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CodeLimits {
    pub timeout_ms: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub max_output_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CodeRequest {
    pub language: Language,
    pub code: Arc<str>,
    /// The code defines `main`; otherwise it is a function's body.
    pub has_main: bool,
    pub input: Value,
    #[serde(skip)]
    pub limits: CodeLimits,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SearchRequest {
    pub query: Arc<str>,
    pub bases: Vec<Name>,
    pub top_k: usize,
    pub score_threshold: Option<f64>,
    pub rerank: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApprovalRequest {
    pub prompt: Arc<str>,
    pub actions: Vec<Name>,
    pub fields: Vec<Input>,
    #[serde(skip)]
    pub timeout_seconds: Option<u64>,
}

/// One exchange of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub query: Arc<str>,
    pub answer: Arc<str>,
}

impl Turn {
    /// Its messages, less any that is empty.
    pub fn messages(&self) -> impl Iterator<Item = Message> {
        let both = [Message::new(Role::User, self.query.clone()), Message::new(Role::Assistant, self.answer.clone())];
        both.into_iter().filter(|message| !message.text.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolRequest {
    /// A built-in tool, a published flow, or `server/tool`.
    pub name: Name,
    pub inputs: Map,
}
