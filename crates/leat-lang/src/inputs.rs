//! Declared inputs.

use leat_core::input::Input;
use leat_core::{Code, Type, Value};
use leat_yaml::{Entry, Yaml};

use crate::Lowering;

/// The types that an input or a code step's output may have.
pub const VALUE_TYPES: [&str; 10] = [
    "string",
    "number",
    "boolean",
    "object",
    "any",
    "array[string]",
    "array[number]",
    "array[boolean]",
    "array[object]",
    "array[any]",
];

impl Lowering<'_> {
    pub(crate) fn inputs(&self, yaml: &Yaml) -> Vec<Input> {
        let entries = self.read.entries(yaml).iter().inspect(|entry| self.check_variable_name(entry, "an input"));
        entries.map(|entry| self.input(entry)).collect()
    }

    /// The values that `env` has where the project gives none.
    pub(crate) fn settings(&self, yaml: &Yaml) -> Vec<Input> {
        let setting = |entry: &Entry| {
            let default = self.read.value(&entry.value).unwrap_or_default();
            Input { name: entry.key.clone(), span: entry.key_span, ty: Type::of(&default), default, ..Input::default() }
        };
        self.read.entries(yaml).iter().map(setting).collect()
    }

    pub(crate) fn input(&self, entry: &Entry) -> Input {
        let read = self.read;
        let mut input = Input { name: entry.key.clone(), span: entry.key_span, ..Input::default() };
        let Some(mut keys) = read.keys(&entry.value, format!("input `{}`", entry.key)) else { return input };

        let names: Vec<_> =
            VALUE_TYPES.iter().chain(&["select", "file", "array[file]"]).map(|name| (*name, *name)).collect();
        let type_name = keys.required("type").and_then(|it| read.choice(it, "input type", &names));
        let select = type_name == Some("select");
        input.ty = if select { Type::String } else { type_name.and_then(Type::named).unwrap_or_default() };
        input.description = keys.optional("description").and_then(|it| read.text(it));
        input.label = keys.optional("label").and_then(|it| read.filled(it));
        input.multiline = keys.optional("multiline").and_then(|it| read.boolean(it)).unwrap_or(false);
        input.hidden = keys.optional("hidden").and_then(|it| read.boolean(it)).unwrap_or(false);
        input.max_length =
            keys.optional("max_length").and_then(|it| read.integer(it, 1..=u64::MAX)).map(|it| it as usize);
        let options = if select { keys.required("options") } else { keys.optional("options") };
        let options = options.map_or(&[][..], |it| read.list(it, select.into()));
        input.options = options.iter().filter_map(|it| read.not_empty(it)).filter(|_| select).collect();

        let default = keys.optional("default");
        input.required = keys.optional("required").and_then(|it| read.boolean(it)).unwrap_or(default.is_none());
        input.default = default.and_then(|it| self.default_value(&input, it)).unwrap_or_default();
        input
    }

    fn default_value(&self, input: &Input, yaml: &Yaml) -> Option<Value> {
        match input.accept(&self.read.value(yaml)?) {
            Ok(value) => Some(value),
            Err(fault) => {
                let hint =
                    "give it a value that the input itself would take; text that looks like a number needs quotes";
                self.read.refuse(Code::BadValue, yaml.span, format!("the default {fault}"), hint)
            }
        }
    }
}
