//! Bounds on what a file or a reply may cost. Each error names its setting.

use schemars::JsonSchema;
use serde::Deserialize;

const MIB: usize = 1 << 20;

/// Bounds on what a file or a reply may cost.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The size of one flow file.
    pub file_bytes: usize,
    /// How deep YAML may nest. At most 1,000 takes effect.
    pub nesting: usize,
    /// How much YAML aliases may add to a file when they are expanded.
    pub alias_bytes: usize,
    /// The work of one template: about one unit for each operation, or for each 64 bytes handled.
    pub template_fuel: u64,
    /// The size of the text that one template or one string with references gives.
    pub text_bytes: usize,
    /// The size of one HTTP or model reply.
    pub response_bytes: usize,
    /// The size of one file that is given as an input or indexed. A JSONL file may be any size.
    pub document_bytes: usize,
    /// How long reading one document or page may take.
    pub document_seconds: u64,
    /// The memory that reading one document or page may take.
    pub document_memory_bytes: u64,
    /// How many items one `iterate` step may go through in a run.
    pub iterate_items: usize,
    /// How deep flows and agents may call each other.
    pub call_depth: usize,
    /// How many times in one turn an agent may call tools before it has to answer.
    pub tool_rounds: usize,
    /// How many tools an agent may call at once.
    pub tool_calls: usize,
    /// How much of one tool's result an agent's model is shown.
    pub tool_result_chars: usize,
    /// How long a model may stay silent.
    pub model_timeout_seconds: u64,
    /// The longest wait that a `Retry-After` header can ask for.
    pub retry_after_seconds: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            file_bytes: 16 * MIB,
            nesting: 400,
            alias_bytes: 16 * MIB,
            template_fuel: 5_000_000,
            text_bytes: 32 * MIB,
            response_bytes: 32 * MIB,
            document_bytes: 256 * MIB,
            document_seconds: 120,
            document_memory_bytes: 2 << 30,
            iterate_items: 100_000,
            call_depth: 8,
            tool_rounds: 16,
            tool_calls: 32,
            tool_result_chars: 100_000,
            model_timeout_seconds: 300,
            retry_after_seconds: 60,
        }
    }
}

/// The cure for passing a limit.
pub fn raise(setting: &str) -> String {
    format!("to allow more, raise `{setting}` under [limits] in leat.toml")
}
