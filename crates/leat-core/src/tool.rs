//! What is known of a tool before it is called.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::agent::Skill;
use crate::effect::Failure;
use crate::expr::Bindings;
use crate::graph::Graph;
use crate::plugin::PluginCall;
use crate::schema::Schema;
use crate::source::Source;
use crate::types::{Fields, Type};
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: Name,
    /// Written for a model that has to choose among tools.
    pub description: Name,
    /// A JSON Schema of its inputs.
    pub schema: Value,
    /// Its outputs; `None` if they are not known.
    #[serde(skip)]
    pub fields: Option<Fields>,
}

/// Whether the name is `server/tool`: a tool of an MCP server or an endpoint, whose side effects are unknown.
pub fn is_remote(name: &str) -> bool {
    name.contains('/')
}

/// The tools and skills that a file may name.
pub trait Catalog {
    fn tool(&self, name: &str) -> Lookup;

    /// What stands in for a call of one of Dify's plugins, which is named as `provider/tool`.
    fn plugin_call(&self, name: &str, parameters: Bindings) -> PluginCall;

    /// With warnings about it.
    fn skill(&self, name: &str) -> Result<(Skill, Vec<String>), Failure>;

    /// A file of the project, by its path from the folder of the file `from`.
    fn file(&self, from: &Source, path: &str) -> Result<Source, Failure>;

    /// A flow, by its name or by such a path. `None` if flows are not looked at.
    fn flow(&self, from: &Source, named: &str) -> Result<Option<Arc<Graph>>, Failure>;
}

impl ToolSpec {
    /// A tool of which nothing is known but its name.
    pub fn unknown(name: Name) -> ToolSpec {
        ToolSpec { description: name.clone(), name, schema: crate::map! { "type" => "object" }.into(), fields: None }
    }
}

pub enum Lookup {
    Known(ToolSpec),
    /// A remote tool. Its inputs are unknown, since checking does not contact servers.
    Remote,
    Unknown {
        message: String,
        hint: String,
    },
}

impl ToolSpec {
    pub fn properties(&self) -> Option<&Map> {
        self.schema.get("properties")?.as_object()
    }

    /// Converts the inputs to the types in the tool's schema, or says how they break it.
    ///
    /// References give text, so text is parsed where a number or a boolean is wanted, and a number is printed where
    /// text is wanted. A null input is left out.
    pub fn accept(&self, inputs: &Map) -> Result<Map, String> {
        let given = inputs.iter().filter(|(_, value)| !value.is_null());
        let accepted: Map = given.map(|(name, value)| (name.clone(), self.coerce(name, value))).collect();
        Schema::compile(self.schema.clone())?.validate(&accepted.clone().into()).map(|()| accepted)
    }

    /// As [`ToolSpec::accept`], for a remote tool, to which null may mean something. It is left out only where the
    /// schema forbids it.
    pub fn accept_with_nulls(&self, inputs: &Map) -> Result<Map, String> {
        let schema = Schema::compile(self.schema.clone())?;
        let coerced: Map = inputs.iter().map(|(name, value)| (name.clone(), self.coerce(name, value))).collect();
        let accepted = schema.without_forbidden_nulls(&coerced.into());
        schema.validate(&accepted)?;
        Ok(accepted.as_object().cloned().unwrap_or_default())
    }

    pub fn requires(&self, input: &str) -> bool {
        let required = self.schema.get("required").and_then(Value::as_array).unwrap_or_default();
        required.iter().any(|name| name.as_str() == Some(input))
    }

    /// The tool as it looks once some of its inputs are given.
    pub fn without(self, given: &Map) -> ToolSpec {
        let mut schema = self.schema.as_object().cloned().unwrap_or_default();
        let is_left = |name: &str| !given.contains_key(name);
        for (key, value) in &mut schema {
            *value = match (&**key, &*value) {
                ("properties", Value::Object(all)) => {
                    Map::from_iter((**all).clone().into_iter().filter(|(name, _)| is_left(name))).into()
                }
                ("required", Value::Array(all)) => {
                    all.iter().filter(|name| name.as_str().is_some_and(is_left)).cloned().collect()
                }
                _ => continue,
            };
        }
        ToolSpec { schema: schema.into(), ..self }
    }

    pub fn coerce(&self, name: &str, value: &Value) -> Value {
        match (self.properties().and_then(|it| it.get(name)).map(Type::of_schema), value) {
            (Some(Type::String), Value::Number(_) | Value::LongInteger(_) | Value::Bool(_)) => {
                crate::print::text(value).into()
            }
            (Some(ty), _) => match ty.accept(value).unwrap_or_else(|_| value.clone()) {
                // JSON Schema takes 5.0 for an integer, and so must the tool.
                whole if whole.as_f64().is_some_and(|it| it.fract() == 0.0 && it.abs() < 1e15) => {
                    (whole.as_f64().unwrap_or(0.0) as i64).into()
                }
                other => other,
            },
            (None, _) => value.clone(),
        }
    }
}

/// Names that every provider and client takes for a tool, all different: at most 64 ASCII letters, digits, `_` and `-`.
pub fn plain_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Name> {
    let mut plain = Vec::<Name>::new();
    for name in names {
        let words: Vec<_> =
            name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty()).collect();
        let mut stem = if words.is_empty() { "tool".to_owned() } else { words.join("_") };
        stem.truncate(60);
        let mut candidates = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        plain.push(candidates.find(|it| !plain.iter().any(|taken| **taken == **it)).unwrap_or_default().into());
    }
    plain
}

/// Whether an entry of a list of tools stands for this tool. `server/*` stands for all of a server's.
pub fn covers(listed: &str, tool: &str) -> bool {
    listed == tool || listed.strip_suffix('*').is_some_and(|server| server.ends_with('/') && tool.starts_with(server))
}
