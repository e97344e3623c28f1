//! What `leat.toml` may say. It is plain data, so that a project can be read without the services that it sets up.

mod code;
pub mod mcp;
mod serve;
mod tables;
mod temporal;

use indexmap::IndexMap;
use leat_core::effect::ModelName;
use leat_core::{Code, Diagnostic, Limits, Map, Source, Value};
use schemars::JsonSchema;
use serde::Deserialize;

pub use crate::code::{Ceilings, CodeSettings};
pub use crate::mcp::McpServer;
pub use crate::serve::ServeSettings;
pub use crate::tables::{BaseSettings, DocumentSettings, Dollars, PlanSettings, Plugin, Price, Provider, ToolSettings};
pub use crate::temporal::TemporalSettings;

pub const FILE_NAME: &str = "leat.toml";

/// Each may be written in either case.
pub const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"];
pub const CERTIFICATE_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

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
    /// Prices by `provider/model` or `provider/*`. They come before leat's own table.
    pub prices: IndexMap<Model, Price>,
    /// The values of `env.NAME`.
    #[schemars(with = "IndexMap<String, serde_json::Value>")]
    pub env: toml::Table,
    /// Knowledge bases, by name.
    pub knowledge: IndexMap<String, BaseSettings>,
    /// The cross-encoder for `reranking_enable`: `hf:org/name`, `./folder` or `provider/model`.
    pub reranker: Option<String>,
    pub documents: DocumentSettings,
    /// What is called in place of Dify's plugins, by `provider/tool` or `provider/*`.
    pub plugins: IndexMap<String, Plugin>,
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
    pub temporal: Option<TemporalSettings>,
    pub plan: PlanSettings,
    pub code: CodeSettings,
    pub limits: Limits,
}

/// `provider/model`
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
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
fn value_of(toml: &toml::Value) -> Value {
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

    /// The values under `[env]`.
    pub fn env_values(&self) -> impl Iterator<Item = (leat_core::Name, Value)> {
        self.env.iter().map(|(name, value)| (name.as_str().into(), value_of(value)))
    }

    pub fn json_schema() -> Value {
        schemars::schema_for!(Settings).to_value().into()
    }
}
