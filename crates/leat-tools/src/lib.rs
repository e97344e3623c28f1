//! The built-in tools, and those of MCP servers. A built-in tool is one module, and one line in [`BUILT_IN`].

mod atomic_write;
mod calculator;
mod code_interpreter;
mod command;
mod datetime;
mod group;
mod json;
mod mcp;
#[cfg(test)]
mod testing;
mod url_reader;
mod web_search;
mod workspace;

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use leat_core::effect::Failure;
use leat_core::tool::{ToolSpec, is_remote};
use leat_core::types::Fields;
use leat_core::{Map, Value};
use leat_documents::Reader;
use leat_net::Net;
use leat_sandbox::{Sandbox, Tenant};
use leat_settings::ToolSettings;
use leat_store::Files;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use crate::atomic_write::replace_file;
pub use crate::command::run_command;
pub use crate::mcp::Mcp;
pub use crate::workspace::Workspace;

pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn::of::<code_interpreter::CodeInterpreter>(),
    BuiltIn::of::<calculator::Calculator>(),
    BuiltIn::of::<datetime::Datetime>(),
    BuiltIn::of::<json::Json>(),
    BuiltIn::of::<url_reader::UrlReader>(),
    BuiltIn::of::<web_search::WebSearch>(),
];

/// What a tool may use.
pub struct Context<'a> {
    pub net: &'a Net,
    pub files: &'a Files,
    pub sandbox: &'a Sandbox,
    pub documents: &'a Reader,
    pub tenant: &'a Tenant,
    pub settings: &'a ToolSettings,
    /// An IANA name, if the settings have one.
    pub timezone: Option<&'a str>,
    /// The environment, with `.env`.
    pub variables: &'a BTreeMap<String, String>,
}

impl<'a> Context<'a> {
    /// An environment variable, trimmed. A blank one counts as unset.
    fn variable(&self, name: &str) -> Option<&'a str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

trait Tool {
    const NAME: &str;
    /// Written for a model that has to choose among tools.
    const DESCRIPTION: &str;
    /// Its schema is the tool's, and its doc comments are read by models.
    type Input: DeserializeOwned + JsonSchema + Send;

    fn fields() -> Fields;

    /// Rules between inputs. They stay out of the schema, which has to be plain enough for every provider's models.
    fn check(_inputs: &Map) -> Result<(), String> {
        Ok(())
    }

    fn call(input: Self::Input, context: &Context<'_>) -> impl Future<Output = Result<Map, Failure>> + Send;
}

pub struct BuiltIn {
    pub name: &'static str,
    pub spec: fn() -> ToolSpec,
    check: fn(&Map) -> Result<(), String>,
    /// Takes inputs that [`accept`] has passed.
    pub call: for<'a> fn(Map, &'a Context<'a>) -> BoxFuture<'a, Result<Map, Failure>>,
}

/// The inputs as a tool takes them, or how they break its schema or, if it is built in, its other rules.
pub fn accept(spec: &ToolSpec, inputs: &Map) -> Result<Map, String> {
    if is_remote(&spec.name) {
        return spec.accept_with_nulls(inputs);
    }
    let inputs = spec.accept(inputs)?;
    BUILT_IN.iter().filter(|tool| tool.name == &*spec.name).try_for_each(|tool| (tool.check)(&inputs))?;
    Ok(inputs)
}

impl BuiltIn {
    const fn of<T: Tool>() -> BuiltIn {
        BuiltIn {
            name: T::NAME,
            spec: || ToolSpec {
                name: T::NAME.into(),
                description: T::DESCRIPTION.into(),
                schema: leat_core::schema::of_type::<T::Input>(),
                fields: Some(T::fields()),
            },
            check: T::check,
            call: |inputs, context| {
                Box::pin(async move {
                    let input = Value::from(inputs).to_record().map_err(|error| Failure::fatal(error.to_string()))?;
                    T::call(input, context).await
                })
            },
        }
    }
}
