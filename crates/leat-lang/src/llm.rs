//! The `llm` step.

use leat_core::effect::{ModelName, Role};
use leat_core::expr::Template;
use leat_core::recovery::Retry;
use leat_core::schema::Schema;
use leat_core::step::{Llm, Prompt, Step};
use leat_core::{Code, Map, Name, Node, Value};
use leat_yaml::{Keys, Yaml};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    if keys.optional("retry").is_none() {
        node.retry = Retry::MODEL;
    }
    let modes = [("chat", false), ("completion", true)];
    let schema = keys.optional("schema").map(|it| lowering.schema(it));
    if matches!(schema, Some(None)) {
        node.fields = None;
    }
    Step::Llm(Box::new(Llm {
        model: lowering.model(keys),
        messages: lowering.messages(keys).into_iter().map(|(role, text)| (role, Prompt::Text(text))).collect(),
        completion: keys.optional("mode").and_then(|it| read.choice(it, "mode", &modes)).unwrap_or(false),
        params: keys.optional("completion_params").map(|it| lowering.params(it)).unwrap_or_default(),
        schema: schema.flatten(),
        files: keys.optional("files").map(|it| lowering.files(it)).unwrap_or_default(),
        memory: keys.optional("memory").and_then(|it| read.integer(it, 0..=10_000)).unwrap_or(0) as usize,
        ..Llm::default()
    }))
}

impl Lowering<'_> {
    fn model(&self, keys: &mut Keys<'_, '_>) -> Option<ModelName> {
        // Both may be left out, for the default model.
        if [keys.optional("provider"), keys.optional("model")].iter().all(Option::is_none) {
            return None;
        }
        let [provider, model] = ["provider", "model"].map(|key| self.short_name(keys.required(key)?));
        Some(ModelName { provider: provider?, model: model? })
    }

    fn short_name(&self, yaml: &Yaml) -> Option<Name> {
        match self.read.not_empty(yaml)? {
            name if name.chars().count() <= 200 => Some(name),
            _ => self.read.refuse(Code::BadValue, yaml.span, "this name is too long", "it may have 200 characters"),
        }
    }

    fn messages(&mut self, keys: &mut Keys<'_, '_>) -> Vec<(Role, Template)> {
        let Some(list) = keys.optional("prompt_template") else {
            return keys.required("prompt").map(|it| (Role::User, self.filled_template(it))).into_iter().collect();
        };
        let hint = "make the prompt one of the messages, with `role: user`";
        keys.forbid("prompt", "a step has `prompt` or `prompt_template`, not both", hint);
        let read = self.read;
        let message = |yaml: &Yaml| {
            let mut keys = read.keys(yaml, "a message")?;
            let role = keys.required("role").and_then(|it| read.choice(it, "role", Role::SPELLINGS));
            Some((role.unwrap_or_default(), self.filled_template(keys.required("text")?)))
        };
        read.list(list, 1).iter().filter_map(message).collect()
    }

    fn params(&self, yaml: &Yaml) -> Map {
        let entries = self.read.entries(yaml).iter();
        entries.filter_map(|entry| Some((entry.key.clone(), self.read.value(&entry.value)?))).collect()
    }

    fn schema(&self, yaml: &Yaml) -> Option<Schema> {
        let hint = "write a JSON Schema, such as `{type: object, properties: {name: {type: string}}}`";
        match self.read.value(yaml)? {
            json @ Value::Object(_) => Schema::compile(json).map_or_else(
                |fault| {
                    self.read.refuse(Code::BadSchema, yaml.span, format!("this is not a JSON Schema: {fault}"), hint)
                },
                Some,
            ),
            _ => self.read.wrong_type(yaml, "a map", hint),
        }
    }
}
