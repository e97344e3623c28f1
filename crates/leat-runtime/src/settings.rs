//! `leat.toml`.

use indexmap::IndexMap;
use leat_core::effect::ModelName;
use leat_core::{Code, Diagnostic, Limits, Map, Source, Value};
use leat_knowledge::Declared;
use leat_model::Provider;
use leat_sandbox::CodeSettings;
use leat_tools::{McpServer, ToolSettings};
use schemars::JsonSchema;
use serde::Deserialize;

pub const FILE_NAME: &str = "leat.toml";

/// The settings of a leat project. All are optional.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The model of steps that name none, as `provider/model`.
    pub model: Option<Model>,
    /// Private hosts that data may name, with or without a port.
    pub allow_hosts: Vec<String>,
    /// Model services of your own, and changes to the built-in ones.
    pub providers: IndexMap<String, Provider>,
    /// Sends the calls for `provider/model` or `provider/*` to another model.
    pub remap: IndexMap<String, Model>,
    /// The values of `env.NAME`.
    #[schemars(with = "IndexMap<String, serde_json::Value>")]
    pub env: toml::Table,
    /// Knowledge bases, by name.
    pub knowledge: IndexMap<String, Declared>,
    /// The cross-encoder for `reranking_enable`: `hf:org/name`, `./folder` or `provider/model`.
    pub reranker: Option<String>,
    /// What is called in place of Dify's plugins, by `provider/tool` or `provider/*`.
    pub plugins: IndexMap<String, crate::bindings::Plugin>,
    /// The knowledge base for each of Dify's datasets, by its id.
    pub datasets: IndexMap<String, String>,
    /// The folders that hold agents' skills. Default `["skills"]`.
    pub skill_paths: Option<Vec<std::path::PathBuf>>,
    /// MCP servers, by name. Their tools are called `name/tool`.
    pub mcp: IndexMap<String, McpServer>,
    pub tools: ToolSettings,
    /// The IANA time zone of dates that name none. Default UTC.
    pub timezone: Option<String>,
    /// A PostgreSQL database, in place of SQLite. LEAT_DATABASE_URL wins, and keeps a password out of this file.
    pub database_url: Option<String>,
    /// Waits for the disk at each commit, so that history survives a power cut as well as a crash.
    pub fsync: bool,
    pub serve: ServeSettings,
    pub temporal: Option<crate::cluster::TemporalSettings>,
    pub plan: crate::plans::PlanSettings,
    pub code: CodeSettings,
    pub limits: Limits,
}

/// The settings of `leat serve`. They are read when it starts.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// The size of a request's body, an upload too.
    pub body_bytes: usize,
    /// For each key.
    pub requests_per_minute: u32,
    /// For each shared chat link, all its visitors together.
    pub link_requests_per_minute: u32,
    /// How many runs may be under way at once. Paused ones do not count.
    pub max_runs: u32,
    /// How long a client may send nothing of a request, or take nothing of a reply.
    pub client_timeout_seconds: u32,
    /// How long runs may go on after SIGTERM.
    pub drain_seconds: u64,
    /// Remove runs that are older than this. By default all are kept.
    pub keep_days: Option<f64>,
    /// The origins whose pages may call the APIs, or `*`.
    pub cors_origins: Vec<String>,
}

impl Default for ServeSettings {
    fn default() -> ServeSettings {
        ServeSettings {
            body_bytes: 32 << 20,
            requests_per_minute: 600_000,
            link_requests_per_minute: 120,
            max_runs: 10_000,
            client_timeout_seconds: 60,
            drain_seconds: 25,
            keep_days: None,
            cors_origins: Vec::new(),
        }
    }
}

/// `provider/model`
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Model(pub ModelName);

impl TryFrom<String> for Model {
    type Error = String;

    fn try_from(text: String) -> Result<Model, String> {
        let name = ModelName::parse(&text).map(Model);
        name.ok_or_else(|| format!("`{text}` is not of the form `provider/model`, such as `openai/gpt-6-luna`"))
    }
}

/// A date or a time becomes its text.
pub(crate) fn value_of(toml: &toml::Value) -> Value {
    match toml {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.iter().map(value_of).collect(),
        toml::Value::Table(table) => {
            table.iter().map(|(name, value)| (name.as_str().into(), value_of(value))).collect::<Map>().into()
        }
        scalar => Value::of(scalar),
    }
}

impl Settings {
    pub fn parse(source: &Source) -> Result<Settings, Box<Diagnostic>> {
        toml::from_str(&source.text).map_err(|error| {
            let error =
                Diagnostic::error(Code::BadSetting, error.span().unwrap_or_default().into(), error.message().trim());
            error.hint("`leat schema config` describes every setting").into()
        })
    }

    pub fn json_schema() -> Value {
        schemars::schema_for!(Settings).to_value().into()
    }
}
