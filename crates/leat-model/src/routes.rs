//! From the name of a model in a file to a protocol, an address and a key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use leat_core::diagnostic::nearest;
use leat_core::effect::{Failure, ModelName};
use leat_settings::{Model, Price, Provider};
use tokio::sync::SemaphorePermit;

use crate::clouds::Cloud;
use crate::protocols::Protocol;
use crate::providers::{self, CUSTOM, PROVIDERS, Profile, Quirks, SchemaSupport};
use crate::throttle::Throttle;

const OLLAMA_PORT: u16 = 11434;

/// Everything that decides where a call goes, and what it costs.
#[derive(Default, PartialEq)]
pub struct Routes {
    /// Takes every call, whatever the file says.
    pub forced: Option<ModelName>,
    pub default: Option<ModelName>,
    /// From `provider/model` or `provider/*` to another name. The first match wins.
    pub remap: IndexMap<String, ModelName>,
    pub providers: IndexMap<String, Provider>,
    pub prices: IndexMap<Model, Price>,
    pub variables: Arc<BTreeMap<String, String>>,
}

pub struct Target {
    pub name: ModelName,
    /// The model's name as the provider is sent it.
    pub(crate) model_id: String,
    pub(crate) protocol: Protocol,
    /// Whether `leat.toml` names the protocol. If not, a call may use the other of OpenAI's two.
    pub(crate) protocol_is_fixed: bool,
    /// A cloud's has gaps, such as `{region}`, until its credentials are loaded.
    pub(crate) base_url: String,
    pub(crate) cloud: Option<Cloud>,
    pub(crate) auth: Auth,
    pub(crate) quirks: Quirks,
    pub(crate) throttle: Option<Arc<Throttle>>,
}

pub(crate) enum Auth {
    /// With the variable that a key would be read from.
    None(Option<String>),
    Key {
        variable: String,
        key: String,
    },
    Cloud(Cloud),
    /// What is needed and is not set.
    Missing(Failure),
}

impl Target {
    fn with_credentials(self) -> Result<Target, Failure> {
        match self.auth {
            Auth::Missing(failure) => Err(failure),
            _ => Ok(self),
        }
    }

    /// Names the model and its server.
    pub fn identity(&self) -> String {
        format!("{} {}", self.name, self.base_url)
    }

    /// Waits until the provider's limits allow a request.
    pub(crate) async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        Some(self.throttle.as_ref()?.admit().await)
    }

    /// The address of something under the base URL, which keeps its query.
    pub(crate) fn url(&self, path: &str) -> String {
        let (base, query) = self.base_url.split_once('?').unwrap_or((&self.base_url, ""));
        let url = format!("{}/{path}", base.trim_end_matches('/'));
        match query {
            "" => url,
            _ if path.contains('?') => format!("{url}&{query}"),
            _ => format!("{url}?{query}"),
        }
    }

    /// Says in a failure which model it was.
    pub(crate) fn blame(&self, failure: Failure) -> Failure {
        let place = host(&self.base_url).filter(|host| !host.contains('{')).map(|host| format!(" at {host}"));
        let message = format!("model `{}`{}: {}", self.name, place.unwrap_or_default(), failure.message);
        Failure { message, ..failure }
    }
}

impl Routes {
    /// Fails if the call could not be made for want of a setting or a key.
    pub fn resolve(&self, named: Option<&ModelName>) -> Result<Target, Failure> {
        self.locate(named)?.with_credentials()
    }

    /// Like [`Routes::resolve`], but a missing key is no fault.
    pub fn locate(&self, named: Option<&ModelName>) -> Result<Target, Failure> {
        let name = self.choose(named)?;
        let remap = format!("or send its calls elsewhere:\n[remap]\n\"{}/*\" = \"openai/gpt-6-luna\"", name.provider);
        self.target(name, &remap)
    }

    /// Why no setting of this machine could make the call, if the provider that it goes to does not exist.
    pub fn lacks_provider(&self, named: &ModelName) -> Option<Failure> {
        let provider = self.choose(Some(named)).ok()?.provider;
        self.locate(Some(named)).err().filter(|_| !self.knows_provider(&provider))
    }

    pub fn knows_provider(&self, provider: &str) -> bool {
        self.providers.contains_key(provider) || providers::find(provider).is_some()
    }

    /// The variable that the key for a call of this model is read from.
    pub fn key_variable(&self, named: &ModelName) -> Option<String> {
        let provider = self.choose(Some(named)).ok()?.provider;
        let own = self.providers.get(&*provider).and_then(|it| it.key_env.clone());
        own.or_else(|| Some((*providers::find(&provider).filter(|it| it.needs_key)?.keys.first()?).to_owned()))
    }

    /// The very model that is named, whatever is forced or remapped. `otherwise` ends the hint if its provider is
    /// unknown.
    pub(crate) fn resolve_exactly(&self, name: &ModelName, otherwise: &str) -> Result<Target, Failure> {
        self.target(name.short(), otherwise)?.with_credentials()
    }

    fn target(&self, name: ModelName, otherwise: &str) -> Result<Target, Failure> {
        let built_in = providers::find(&name.provider);
        let configured = match self.providers.get(&*name.provider) {
            Some(configured) => configured,
            None if built_in.is_some() => &Provider::default(),
            None => return Err(self.unknown_provider(&name.provider, otherwise)),
        };
        let profile = built_in.unwrap_or(&CUSTOM);
        let speaks_like = match &configured.protocol {
            Some(protocol) => providers::find(protocol).ok_or_else(|| {
                Failure::fatal(format!("provider `{}` has the unknown protocol `{protocol}`", name.provider))
                    .hint("use `openai`, `openai_responses`, `anthropic`, `gemini` or `ollama`")
            })?,
            None => profile,
        };
        let base_url = self.base_url(&name.provider, profile, configured)?;
        let at_home = speaks_like.protocol_at_home.filter(|_| host(&base_url) == host(profile.base_url));
        let by_model =
            speaks_like.protocol_by_model.iter().find(|(start, _)| name.model.to_lowercase().starts_with(start));
        let protocol = at_home.filter(|_| configured.protocol.is_none()).or(by_model.map(|(_, protocol)| *protocol));

        let mut quirks = built_in.unwrap_or(speaks_like).quirks;
        quirks.rerank_base_url.take_if(|_| base_url != profile.base_url);
        quirks.schema = match (configured.json_schema, quirks.schema) {
            (Some(false), _) => SchemaSupport::Prompt,
            (Some(true), SchemaSupport::Prompt) => SchemaSupport::Field,
            (_, usual) => usual,
        };
        let cloud = profile.cloud.or(speaks_like.cloud);
        let prefix = if name.model.contains('/') { "" } else { quirks.model_prefix };
        Ok(Target {
            model_id: format!("{prefix}{}", name.model),
            protocol: protocol.unwrap_or(speaks_like.protocol),
            protocol_is_fixed: configured.protocol.is_some() || speaks_like.protocol == Protocol::Responses,
            auth: self.auth(&name, profile, cloud, configured),
            throttle: Throttle::of(&name.provider, configured),
            cloud,
            base_url,
            quirks,
            name,
        })
    }

    fn base_url(&self, provider: &str, profile: &Profile, configured: &Provider) -> Result<String, Failure> {
        let by_maker = profile.url_variables.iter().find_map(|(variable, path)| {
            let url = self.variable(variable)?;
            Some(if *variable == "OLLAMA_HOST" { ollama_url(&url) } else { with_path(&url, path) })
        });
        let url = by_maker.or_else(|| self.variable(&format!("{}_BASE_URL", provider.to_uppercase())));
        let url = url.or(configured.base_url.clone()).unwrap_or_else(|| profile.base_url.to_owned());
        if url.is_empty() {
            let variable = profile.url_variables.first().map(|(variable, _)| format!("set {variable}, or "));
            let hint =
                format!("{}add `base_url` under [providers.{provider}] in leat.toml", variable.unwrap_or_default());
            return Err(Failure::fatal(format!("provider `{provider}` has no address")).hint(hint));
        }
        Ok(url)
    }

    fn auth(&self, name: &ModelName, profile: &Profile, cloud: Option<Cloud>, configured: &Provider) -> Auth {
        let own = configured.key_env.as_deref();
        let variables = if own.is_some() { own.as_slice() } else { profile.keys };
        if let Some((variable, key)) = variables.iter().find_map(|it| Some((*it, self.variable(it)?))) {
            return Auth::Key { variable: variable.to_owned(), key };
        }
        match (cloud.filter(|_| own.is_none()), variables.first()) {
            (Some(cloud), _) if cloud.is_set_up(&self.variables) => Auth::Cloud(cloud),
            (Some(cloud), _) => {
                Auth::Missing(Failure::fatal(format!("there are no credentials for `{name}`")).hint(cloud.hint()))
            }
            (None, Some(variable)) if profile.needs_key || own.is_some() => Auth::Missing(
                Failure::fatal(format!("there is no key for `{name}`: {variable} is not set"))
                    .hint(format!("set {variable} in the environment or in `.env`")),
            ),
            (None, variable) => Auth::None(variable.map(|it| (*it).to_owned())),
        }
    }

    /// The model that a call goes to, once it has been forced or remapped.
    pub fn choose(&self, named: Option<&ModelName>) -> Result<ModelName, Failure> {
        let name = self.forced.as_ref().or(named).or(self.default.as_ref()).map(ModelName::short).ok_or_else(|| {
            Failure::fatal("the step names no model, and there is no default")
                .hint("pass `--model provider/model`, set LEAT_MODEL, or add `model = \"provider/model\"` to leat.toml")
        })?;
        let usual = || self.default.as_ref().map_or("openai".into(), |default| default.short().provider);
        let name = if name.provider.is_empty() { ModelName { provider: usual(), ..name } } else { name };
        Ok(name.remapped(self.remap.iter().filter(|_| self.forced.is_none())))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The providers that have credentials, and those of the project's own that need none.
    pub fn ready(&self) -> Vec<&str> {
        let is_ready = |provider: &&str| {
            let target = self.resolve_exactly(&ModelName { provider: (*provider).into(), model: "any".into() }, "");
            target.is_ok_and(|target| !matches!(target.auth, Auth::None(_)) || self.providers.contains_key(*provider))
        };
        self.names().filter(is_ready).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Every provider, under its first name.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.providers.keys().map(String::as_str).chain(PROVIDERS.iter().map(|profile| profile.names[0]))
    }

    fn unknown_provider(&self, provider: &str, otherwise: &str) -> Failure {
        let slip = nearest(provider, self.names()).map(|nearest| format!("did you mean `{nearest}`? If not, "));
        Failure::fatal(format!("there is no model provider `{provider}`")).hint(format!(
            "{}add it to leat.toml:\n[providers.{provider}]\nbase_url = \"https://…/v1\"\nkey_env = \"{}_API_KEY\"\n\
             {otherwise}",
            slip.unwrap_or_default(),
            provider.to_uppercase().replace('-', "_"),
        ))
    }
}

/// The host and port, without a password that the address may hold.
fn host(url: &str) -> Option<&str> {
    url.split(['/', '?']).nth(2)?.rsplit('@').next()
}

/// The address with `path` at its end, of which it may have all or the first part already.
pub(crate) fn with_path(url: &str, path: &str) -> String {
    let (url, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let url = url.trim_end_matches('/');
    let written = (0..=path.len()).rev().find(|length| url.ends_with(&path[..*length]) && ends_a_part(path, *length));
    format!("{url}{}{query}", &path[written.unwrap_or(0)..])
}

fn ends_a_part(path: &str, at: usize) -> bool {
    at == path.len() || path[at..].starts_with('/')
}

/// As Ollama's own client reads OLLAMA_HOST.
fn ollama_url(host: &str) -> String {
    if host.contains("://") {
        host.to_owned()
    } else if host.starts_with(':') {
        format!("http://127.0.0.1{host}")
    } else if host.contains(':') {
        format!("http://{host}")
    } else {
        format!("http://{host}:{OLLAMA_PORT}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(model: &str, variables: &[(&str, &str)]) -> Target {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let routes = Routes { variables: Arc::new(variables), ..Routes::default() };
        routes.locate(ModelName::parse(model).as_ref()).unwrap_or_else(|failure| panic!("{model}: {failure:?}"))
    }

    #[test]
    fn responses_is_the_default_only_at_openais_own_address() {
        let protocol = |url| target("openai/m", &[("OPENAI_BASE_URL", url)]).protocol;
        assert_eq!(protocol(""), Protocol::Responses);
        assert_eq!(protocol("https://api.openai.com/v1/"), Protocol::Responses);
        assert_eq!(protocol("https://api.openai.com.example/v1"), Protocol::ChatCompletions);
        assert_eq!(protocol("http://localhost:8080/v1"), Protocol::ChatCompletions);
    }

    #[test]
    fn an_azure_endpoint_may_be_written_with_or_without_its_path() {
        for end in ["", "/", "/openai", "/openai/v1/"] {
            let endpoint = format!("https://shop.openai.azure.com{end}");
            let url = target("azure/m", &[("AZURE_OPENAI_ENDPOINT", &endpoint)]).url("embeddings");
            assert_eq!(url, "https://shop.openai.azure.com/openai/v1/embeddings");
        }
    }

    #[test]
    fn the_docs_list_every_provider_with_its_key() {
        let docs = include_str!("../../../docs/models.md");
        for word in PROVIDERS.iter().flat_map(|profile| profile.names.iter().chain(profile.keys)) {
            assert!(docs.contains(&format!("`{word}`")), "docs/models.md does not name {word}");
        }
    }
}
