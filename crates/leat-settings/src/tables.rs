//! The small tables: providers, prices, knowledge bases, tools, plugins and plans.

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

/// A service that runs models.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    /// The API that it speaks: `openai` (Chat Completions, the default), `openai_responses`, `anthropic`, `gemini`,
    /// `ollama`, or that of another built-in provider, by its name.
    pub protocol: Option<String>,
    /// Where it is, such as `http://localhost:8080/v1`.
    pub base_url: Option<String>,
    /// The name of the environment variable that holds its key. A provider of your own may have none.
    pub key_env: Option<String>,
    /// Whether a request may carry a JSON Schema. If not, the schema goes into a system message.
    pub json_schema: Option<bool>,
    /// The most requests that one process sends it in a minute. They are spaced evenly.
    pub requests_per_minute: Option<NonZeroU32>,
    /// The most requests that one process has open to it at once.
    pub concurrency: Option<NonZeroU32>,
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Dollars,
    /// Reasoning counts as output.
    pub output: Dollars,
    /// For input that the provider reads from its cache. By default, the same as `input`.
    pub cached_input: Option<Dollars>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(with = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Dollars, &'static str> {
        (amount.is_finite() && amount >= 0.0).then_some(Dollars(amount)).ok_or("an amount of dollars is 0 or more")
    }
}

/// A knowledge base that is indexed on first use, and kept up to date with its files.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BaseSettings {
    /// Files and folders, from this file's folder. With none, the base is filled by `leat kb add`.
    pub paths: Vec<PathBuf>,
    /// An embedding model: `hf:org/name`, `./folder` or `provider/model`. Without one, search is by keyword.
    pub model: Option<String>,
    /// What an agent is told about this base, beside its passages.
    pub instructions: Option<String>,
    /// The score below which an agent takes a passage to be beside the point. Default 0.3.
    pub min_score: Option<f64>,
}

/// How documents are read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DocumentSettings {
    /// A vision model that reads scanned pages and pictures, as `provider/model`.
    pub ocr_model: Option<crate::Model>,
    /// How many pages of one file it is sent. Default 100.
    pub ocr_pages: Option<usize>,
}

/// The services behind the built-in tools.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    /// The base URL of a SearXNG instance, which `web_search` then uses in place of Tavily.
    pub searxng_url: Option<String>,
    /// Runs `code_interpreter` on E2B, with E2B_API_KEY, in place of the local sandbox.
    pub e2b: bool,
}

/// What is called in place of a Dify plugin: an endpoint, or a tool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "give `url`, and perhaps `key_secret`; or `tool`, and perhaps `inputs`"
)]
pub enum Plugin {
    Endpoint {
        /// It is sent the parameters as JSON, by POST. `{tool}` stands for the tool's name.
        url: String,
        /// The name of the secret to send as a bearer token.
        key_secret: Option<String>,
    },
    Tool {
        /// A built-in tool, a published flow or `server/tool`. `{tool}` stands for the plugin tool's name.
        tool: String,
        /// Each input of the tool, and the plugin's parameter that it is given. By default they go by the same names.
        #[serde(default)]
        inputs: IndexMap<String, String>,
    },
}

/// The settings of `leat plan run`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlanSettings {
    /// For the tasks that name none: `agent`, `codex`, one of `executors`, or a command.
    pub executor: Option<String>,
    /// Commands by name. Each is given a task's prompt on stdin.
    pub executors: IndexMap<String, String>,
}
