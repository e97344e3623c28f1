//! The `llm` step.

use leat_core::effect::{ModelName, Role};
use leat_core::expr::Template;
use leat_core::recovery::Retry;
use leat_core::schema::Schema;
use leat_core::step::{Llm, Prompt, Step};
use leat_core::{Code, Map, Name, Node, Span, Value};
use leat_yaml::{Keys, Yaml};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let call = lowering.model_call(keys, node);
    let modes = [("chat", false), ("completion", true)];
    let schema = keys.optional("schema").map(|it| lowering.schema(it));
    if matches!(schema, Some(None)) {
        node.fields = None;
    }
    let system = keys.optional("system").map(|it| (Role::System, lowering.prompt(it)));
    Step::Llm(Box::new(Llm {
        messages: system
            .into_iter()
            .chain(lowering.messages(keys))
            .map(|(role, text)| (role, Prompt::Text(text)))
            .collect(),
        completion: keys.optional("mode").and_then(|it| read.choice(it, "mode", &modes)).unwrap_or(false),
        schema: schema.flatten(),
        speakers: keys.optional("speakers").and_then(|it| lowering.speakers(it)),
        hides_reasoning: keys.optional("hide_reasoning").and_then(|it| read.boolean(it)).unwrap_or(false),
        ..call
    }))
}

impl Lowering<'_> {
    /// Reads the keys that `llm`, `classify` and `extract-values` share.
    pub(crate) fn model_call(&mut self, keys: &mut Keys<'_, '_>, node: &mut Node) -> Llm {
        if self.retries_as_usual(keys) {
            node.retry = Retry::MODEL;
        }
        let (models, model_spans) = self.models(keys);
        Llm {
            model: models.first().cloned(),
            fallbacks: models.into_iter().skip(1).collect(),
            model_spans,
            params: keys.optional("completion_params").map(|it| self.params(it)).unwrap_or_default(),
            files: keys.optional("files").map(|it| self.files(it)).unwrap_or_default(),
            memory: keys.optional("memory").and_then(|it| self.read.integer(it, 0..=10_000)).unwrap_or(0) as usize,
            ..Llm::default()
        }
    }

    fn speakers(&self, yaml: &Yaml) -> Option<[Name; 2]> {
        let mut keys = self.read.keys(yaml, "`speakers`")?;
        let [user, assistant] = ["user", "assistant"].map(|key| self.read.filled(keys.required(key)?));
        Some([user?, assistant?])
    }

    /// The model and its fallbacks, with their places if they are written as `provider/name`. With none, the step
    /// takes the default model.
    fn models(&self, keys: &mut Keys<'_, '_>) -> (Vec<ModelName>, Vec<Span>) {
        if let Some(provider) = keys.optional("provider") {
            let named = self.short_name(provider).zip(keys.required("model").and_then(|it| self.short_name(it)));
            return (Vec::from_iter(named.map(|(provider, model)| ModelName { provider, model })), Vec::new());
        }
        let Some(yaml) = keys.optional("model") else { return Default::default() };
        let named = if yaml.spelling().is_some() { std::slice::from_ref(yaml) } else { self.read.list(yaml, 1) };
        let model = |yaml: &Yaml| match self.short_name(yaml)? {
            name if name.contains("{{") => {
                let hint = "choose between steps with `if`, or set the model with `--model` or in leat.toml";
                self.read.refuse(Code::BadReference, yaml.span, "references are not filled in under `model`", hint)
            }
            name => ModelName::parse(&name).map(|model| (model, yaml.span)).or_else(|| {
                let hint = format!("write it as `provider/name`, such as `openai/{name}`");
                self.read.refuse(Code::MissingKey, yaml.span, "this model has no provider", hint)
            }),
        };
        named.iter().filter_map(model).unzip()
    }

    fn short_name(&self, yaml: &Yaml) -> Option<Name> {
        match self.read.not_empty(yaml)? {
            name if name.chars().count() <= 200 => Some(name),
            _ => self.read.refuse(Code::BadValue, yaml.span, "this name is too long", "it may have 200 characters"),
        }
    }

    fn messages(&mut self, keys: &mut Keys<'_, '_>) -> Vec<(Role, Template)> {
        let Some(list) = keys.optional("prompt_template") else {
            return keys.required("prompt").map(|it| (Role::User, self.prompt(it))).into_iter().collect();
        };
        let hint = "make the prompt one of the messages, with `role: user`";
        keys.forbid("prompt", "a step has `prompt` or `prompt_template`, not both", hint);
        let read = self.read;
        let message = |yaml: &Yaml| {
            let mut keys = read.keys(yaml, "a message")?;
            let role = keys.required("role").and_then(|it| read.choice(it, "role", Role::SPELLINGS));
            Some((role.unwrap_or_default(), self.prompt(keys.required("text")?)))
        };
        read.list(list, 1).iter().filter_map(message).collect()
    }

    fn params(&self, yaml: &Yaml) -> Map {
        let entries = self.read.entries(yaml).iter();
        entries.filter_map(|entry| Some((entry.key.clone(), self.read.value(&entry.value)?))).collect()
    }

    pub(crate) fn schema(&self, yaml: &Yaml) -> Option<Schema> {
        let hint = "write a JSON Schema, such as `{type: object, properties: {name: {type: string}}}`";
        let (json, span) = self.long_value(yaml)?;
        match json {
            json @ Value::Object(_) => Schema::compile(json).map_or_else(
                |fault| self.read.refuse(Code::BadSchema, span, format!("this is not a JSON Schema: {fault}"), hint),
                Some,
            ),
            _ => self.read.wrong_type(yaml, "a map", hint),
        }
    }
}
