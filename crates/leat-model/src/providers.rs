//! From the name of a model in a file to a protocol, an address and a key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use genai::adapter::AdapterKind;
use indexmap::IndexMap;
use leat_core::diagnostic::nearest;
use leat_core::effect::{Failure, ModelName};
use schemars::JsonSchema;
use serde::Deserialize;

/// A service that runs models.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    /// The API that it speaks: `openai` (the default), `anthropic`, `gemini`, `ollama` or another built-in provider's.
    pub protocol: Option<String>,
    /// Where it is, such as `http://localhost:8080/v1`.
    pub base_url: Option<String>,
    /// The name of the environment variable that holds its key. A provider of your own may have none.
    pub key_env: Option<String>,
    /// Whether a request may carry a JSON Schema. If not, the schema goes into a system message.
    pub json_schema: Option<bool>,
}

/// Everything that decides where a call goes.
#[derive(Default)]
pub struct Routes {
    /// Takes every call, whatever the file says.
    pub forced: Option<ModelName>,
    pub default: Option<ModelName>,
    /// From `provider/model` or `provider/*` to another name. The first match wins.
    pub remap: IndexMap<String, ModelName>,
    pub providers: IndexMap<String, Provider>,
    pub variables: Arc<BTreeMap<String, String>>,
}

pub struct Target {
    pub name: ModelName,
    pub(crate) protocol: AdapterKind,
    /// `None` for the library's own address.
    pub(crate) base_url: Option<String>,
    pub(crate) key_env: Option<String>,
    pub(crate) key: Option<String>,
    pub(crate) json_schema: bool,
}

/// Dify's names, and others in common use, for providers that the library knows.
const ALIASES: &[(&str, &str)] = &[
    ("google", "gemini"),
    ("x", "xai"),
    ("mistralai", "mistral"),
    ("openrouter", "open_router"),
    ("vertex_ai", "vertex"),
];

/// Providers that speak OpenAI's protocol: name, base URL, and the variable that their makers use for the key.
const COMPATIBLE: &[(&str, &str, &str)] = &[
    ("siliconflow", "https://api.siliconflow.cn/v1", "SILICONFLOW_API_KEY"),
    ("tongyi", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    ("volcengine", "https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY"),
    ("volcengine_maas", "https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY"),
    ("zhipuai", "https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI_API_KEY"),
];

impl Routes {
    /// Fails if the call could not be made for want of a setting or a key.
    pub fn resolve(&self, named: Option<&ModelName>) -> Result<Target, Failure> {
        let target = self.locate(named)?;
        match (&target.key_env, &target.key) {
            (Some(variable), None) => {
                let message = format!("there is no key for `{}`: {variable} is not set", target.name);
                Err(Failure::fatal(message).hint(format!("set {variable} in the environment or in `.env`")))
            }
            _ => Ok(target),
        }
    }

    /// Like [`Routes::resolve`], but a missing key is no fault.
    pub fn locate(&self, named: Option<&ModelName>) -> Result<Target, Failure> {
        let name = self.choose(named)?;
        let configured = self.providers.get(&*name.provider);
        let Some(built_in) = built_in(&name.provider).or(configured.map(|_| Provider::default())) else {
            return Err(self.unknown_provider(&name));
        };
        let configured = configured.cloned().unwrap_or_default();
        let protocol_name = configured.protocol.or(built_in.protocol.clone()).unwrap_or_else(|| "openai".into());
        let protocol = adapter(&protocol_name).ok_or_else(|| {
            Failure::fatal(format!("provider `{}` has the unknown protocol `{protocol_name}`", name.provider))
                .hint("use `openai`, `anthropic`, `gemini` or `ollama`")
        })?;
        let base_url = self.base_url_variable(&name.provider).or(configured.base_url).or(built_in.base_url);
        if base_url.is_none() && built_in.protocol.is_none() {
            let hint = format!("add `base_url` under [providers.{}] in leat.toml", name.provider);
            return Err(Failure::fatal(format!("provider `{}` has no address", name.provider)).hint(hint));
        }
        let key_env = configured.key_env.or(built_in.key_env);
        Ok(Target {
            protocol,
            base_url: base_url.map(|url| with_final_slash(&url)),
            key: key_env.as_deref().and_then(|variable| self.variable(variable)),
            key_env,
            json_schema: configured.json_schema.or(built_in.json_schema).unwrap_or(true),
            name,
        })
    }

    fn choose(&self, named: Option<&ModelName>) -> Result<ModelName, Failure> {
        let name = self.forced.as_ref().or(named).or(self.default.as_ref()).map(short_name).ok_or_else(|| {
            Failure::fatal("the step names no model, and there is no default")
                .hint("pass `--model provider/model`, set LEAT_MODEL, or add `model = \"provider/model\"` to leat.toml")
        })?;
        let usual = || self.default.as_ref().map_or("openai".into(), |default| short_name(default).provider);
        let name = if name.provider.is_empty() { ModelName { provider: usual(), ..name } } else { name };
        let matches = |pattern: &str| match ModelName::parse(pattern).as_ref().map(short_name) {
            Some(ModelName { provider, model }) => {
                let model_matches =
                    model.strip_suffix('*').map_or(model == name.model, |start| name.model.starts_with(start));
                model_matches && (provider == name.provider || &*provider == "*")
            }
            None => pattern == "*",
        };
        let remapped = self.remap.iter().find(|(pattern, _)| self.forced.is_none() && matches(pattern));
        Ok(match remapped.map(|(_, to)| short_name(to)) {
            Some(to) if &*to.model == "*" => ModelName { model: name.model, ..to },
            Some(to) => to,
            None => name,
        })
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Each maker's variable means what it does in the maker's own client.
    fn base_url_variable(&self, provider: &str) -> Option<String> {
        let versioned = |url: String, version: &str| match url.trim_end_matches('/') {
            url if url.ends_with(version) => url.to_owned(),
            url => format!("{url}{version}"),
        };
        match provider {
            "anthropic" => self.variable("ANTHROPIC_BASE_URL").map(|url| versioned(url, "/v1")),
            "gemini" | "google" => {
                let url = self.variable("GOOGLE_GEMINI_BASE_URL").or_else(|| self.variable("GEMINI_BASE_URL"));
                url.map(|url| versioned(url, "/v1beta"))
            }
            "ollama" => self.variable("OLLAMA_HOST").map(|host| match (host.contains("://"), host.contains(':')) {
                (true, _) => host,
                (_, true) => format!("http://{host}"),
                _ => format!("http://{host}:11434"),
            }),
            _ => self.variable(&format!("{}_BASE_URL", provider.to_uppercase())),
        }
    }

    /// The providers that have a key, and those of the project's own that need none.
    pub fn ready(&self) -> Vec<&str> {
        let is_ready = |provider: &&str| {
            let routes =
                Routes { providers: self.providers.clone(), variables: self.variables.clone(), ..Routes::default() };
            let target = routes.resolve(Some(&ModelName { provider: (*provider).into(), model: "any".into() }));
            target.is_ok_and(|target| target.key.is_some() || self.providers.contains_key(*provider))
        };
        self.names().filter(is_ready).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Every provider that can be named.
    fn names(&self) -> impl Iterator<Item = &str> {
        let library = AdapterKind::all().iter().map(|kind| -> &str { kind.as_lower_str() });
        self.providers.keys().map(String::as_str).chain(library).chain(COMPATIBLE.iter().map(|it| it.0))
    }

    fn unknown_provider(&self, name: &ModelName) -> Failure {
        let provider = &name.provider;
        let slip = nearest(provider, self.names()).map(|nearest| format!("did you mean `{nearest}`? If not, "));
        Failure::fatal(format!("there is no model provider `{provider}`")).hint(format!(
            "{}add it to leat.toml:\n[providers.{provider}]\nbase_url = \"https://…/v1\"\nkey_env = \"{}_API_KEY\"\n\
             or send its calls elsewhere:\n[remap]\n\"{provider}/*\" = \"openai/gpt-4o-mini\"",
            slip.unwrap_or_default(),
            provider.to_uppercase().replace('-', "_"),
        ))
    }
}

/// Dify calls a provider `vendor/plugin/provider`.
fn short_name(name: &ModelName) -> ModelName {
    ModelName { provider: name.provider.rsplit('/').next().unwrap_or_default().into(), model: name.model.clone() }
}

fn adapter(name: &str) -> Option<AdapterKind> {
    let name = name.to_lowercase();
    AdapterKind::from_lower_str(ALIASES.iter().find(|(alias, _)| *alias == name).map_or(&name, |(_, known)| known))
}

fn built_in(name: &str) -> Option<Provider> {
    if let Some((_, base_url, key_env)) = COMPATIBLE.iter().find(|(known, ..)| *known == name) {
        let [protocol, base_url, key_env] = ["openai", base_url, key_env].map(|text| Some(text.to_owned()));
        return Some(Provider { protocol, base_url, key_env, json_schema: Some(false) });
    }
    use AdapterKind::{Anthropic, Gemini, Mistral, Ollama, OpenAI, OpenAIResp, OpenRouter, Xai};
    let kind = adapter(name)?;
    let key_env = if kind == OpenRouter { Some("OPENROUTER_API_KEY") } else { kind.default_key_env_name() };
    Some(Provider {
        protocol: Some(kind.as_lower_str().to_owned()),
        base_url: (kind == Ollama).then(|| "http://localhost:11434".to_owned()),
        key_env: key_env.filter(|_| kind != Ollama).map(str::to_owned),
        json_schema: Some(matches!(kind, OpenAI | OpenAIResp | Anthropic | Gemini | Ollama | Mistral | Xai)),
    })
}

/// The library joins paths to the base, which would otherwise drop its last part.
fn with_final_slash(url: &str) -> String {
    let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    format!("{}/{query}", path.trim_end_matches('/'))
}
