//! What stands in for the plugins, datasets and model providers that a Dify app names.

use indexmap::IndexMap;
use leat_core::effect::{Failure, FailureKind, HttpBody, HttpRequest, Method, ModelName, ToolRequest};
use leat_core::step::Step;
use leat_core::tool::{Catalog, Lookup, ToolSpec};
use leat_core::{Code, Diagnostic, Graph, Map, Name, Value, map, print};
use leat_dify::{Binding, Bindings};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Project;

/// What is called in place of a Dify plugin: an endpoint, or a tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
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

impl Bindings for Project {
    fn plugin(&self, name: &str) -> Option<Binding> {
        Some(match self.bound_plugin(name)? {
            (Plugin::Endpoint { .. }, _) => Binding { tool: name.into(), inputs: Vec::new() },
            (Plugin::Tool { tool, inputs }, own_name) => Binding {
                tool: tool.replace("{tool}", own_name).into(),
                inputs: inputs.iter().map(|(input, from)| (input.as_str().into(), from.as_str().into())).collect(),
            },
        })
    }

    fn tool_spec(&self, name: &str) -> Option<ToolSpec> {
        if let Lookup::Known(spec) = self.tool(name) { Some(spec) } else { None }
    }

    fn dataset(&self, id: &str) -> Name {
        self.settings.datasets.get(id).map_or(id, String::as_str).into()
    }

    fn has_mcp_server(&self, name: &str) -> bool {
        self.mcp.has(name)
    }

    fn has_reranker(&self) -> bool {
        self.settings.reranker.is_some()
    }
}

/// Lets an app be read for what it is, whatever the project binds.
impl Bindings for crate::catalog::Unchecked {
    fn plugin(&self, _: &str) -> Option<Binding> {
        None
    }

    fn tool_spec(&self, _: &str) -> Option<ToolSpec> {
        None
    }

    fn dataset(&self, id: &str) -> Name {
        id.into()
    }

    fn has_mcp_server(&self, _: &str) -> bool {
        true
    }

    fn has_reranker(&self) -> bool {
        false
    }
}

impl Project {
    /// With the tool's own name.
    fn bound_plugin<'n>(&self, name: &'n str) -> Option<(&Plugin, &'n str)> {
        let (provider, tool) = name.split_once('/')?;
        Some((self.settings.plugins.get(name).or_else(|| self.settings.plugins.get(&format!("{provider}/*")))?, tool))
    }

    pub(crate) fn is_endpoint(&self, tool: &str) -> bool {
        matches!(self.bound_plugin(tool), Some((Plugin::Endpoint { .. }, _)))
    }

    /// A JSON object gives its keys as fields, and any other reply is the `text`.
    pub(crate) async fn call_endpoint(&self, ToolRequest { name, inputs, .. }: &ToolRequest) -> Result<Map, Failure> {
        let Some((Plugin::Endpoint { url, key_secret }, tool)) = self.bound_plugin(name) else {
            return Err(Failure::misdelivered());
        };
        let bearer = |secret: &String| match self.secrets.get(secret.as_str()) {
            Some(key) => Ok(("Authorization".into(), format!("Bearer {}", print::text(key)).into())),
            None => {
                Err(Failure::fatal(format!("secret `{secret}` is not set")).hint(format!("set LEAT_SECRET_{secret}")))
            }
        };
        let request = HttpRequest {
            method: Method::Post,
            url: url.replace("{tool}", &String::from_iter(print::url_encoded(tool))),
            headers: key_secret.iter().map(bearer).collect::<Result<_, _>>()?,
            body: Some(HttpBody::Json(inputs.clone().into())),
            trusted_host: true,
            ..HttpRequest::default()
        };
        let reply = self.http(&request).await?;
        if !(200..300).contains(&reply.status) {
            let message = format!("{request} answered {}: {}", reply.status, print::excerpt(&reply.body, 500));
            return Err(Failure::new(FailureKind::of_status(reply.status), message));
        }
        Ok(match Value::from_json(&reply.body) {
            Ok(Value::Object(fields)) => (*fields).clone(),
            _ if reply.files.is_empty() => map! { "text" => reply.body },
            _ => map! { "files" => reply.files },
        })
    }

    /// A warning for each dataset, provider and bound tool that is not here. The reader has warned of the plugins.
    pub(crate) async fn unbound(&self, graph: &Graph) -> Vec<Diagnostic> {
        let (mut found, mut seen, mut stored) = (Vec::new(), Vec::new(), None);
        for node in graph.nodes.iter().filter(|_| graph.dify_mode.is_some()) {
            let inline = if let Step::Agent(call) = &node.step {
                call.inline.as_ref().map(|it| &it.agent.settings)
            } else {
                None
            };
            let (model, bases, tools): (Option<Option<ModelName>>, &[Name], &[Name]) = match (&node.step, inline) {
                (Step::Llm(llm), _) => (Some(llm.model.clone()), &[], &[]),
                (Step::Retrieve(search), _) => (None, &search.bases, &[]),
                (Step::Tool(tool), _) => (None, &[], std::slice::from_ref(&tool.name)),
                (_, Some(agent)) => (Some(agent.model()), &agent.knowledge_bases, &agent.tools),
                _ => continue,
            };
            let mut lacks = Vec::from_iter(model.and_then(|model| self.models.routes.locate(model.as_ref()).err()));
            for base in bases.iter().filter(|base| !self.settings.knowledge.contains_key(&***base)) {
                if stored.is_none() {
                    stored = Some(self.stored_bases().await);
                }
                let (id, message) = (Value::from(base.clone()), format!("dataset `{base}` is not bound"));
                let hint =
                    format!("add to leat.toml:\n[datasets]\n{id} = \"docs\"\n[knowledge.docs]\npaths = [\"docs\"]");
                lacks.extend(
                    (!stored.iter().flatten().any(|it| **it == **base)).then(|| Failure::fatal(message).hint(hint)),
                );
            }
            for tool in tools.iter().filter(|tool| {
                self.settings.plugins.values().any(|it| matches!(it, Plugin::Tool { tool: to, .. } if **to == ***tool))
            }) {
                if let Lookup::Unknown { message, hint } = self.tool(tool) {
                    lacks.push(Failure::fatal(message).hint(hint));
                }
            }
            for Failure { message, hint, .. } in lacks {
                if !seen.contains(&message) {
                    seen.push(message.clone());
                    found.push(Diagnostic { hint, ..Diagnostic::warning(Code::Unbound, node.span, message) });
                }
            }
        }
        found
    }

    pub(crate) async fn stored_bases(&self) -> Vec<String> {
        let Some(knowledge) = self.has_data().then(|| self.knowledge().ok()).flatten() else { return Vec::new() };
        knowledge.list().await.unwrap_or_default().into_iter().map(|base| base.name).collect()
    }
}
