//! The steps that hold a program of their own: `code` and `template-transform`.

use leat_core::effect::{CodeLimits, Language};
use leat_core::step::{self, CodeForm, Render, Step};
use leat_core::types::Fields;
use leat_core::{Code, Diagnostic, Name, Node, Span, Type};
use leat_yaml::{Data, Entry, Keys, Yaml};

use crate::Lowering;
use crate::inputs::VALUE_TYPES;

pub fn read_template(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let (mut text, span) = lowering.program(keys.required("template"));
    let variables = keys.required("variables").inspect(|it| lowering.forbid_empty(it, "variable"));
    let variables = variables.map(|it| lowering.variables(it)).unwrap_or_default();
    if variables.is_empty() {
        // The error has been reported. Checking the template would report each of its names again.
        text = Name::default();
    }
    Step::Render(Box::new(Render { template: leat_template::compile(text, span, lowering.limits), variables }))
}

pub fn read_code(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let (mut text, text_span) = lowering.program(keys.required("code"));
    let limits = keys.optional("limits").and_then(|it| lowering.code_limits(it)).unwrap_or_default();
    let has_main = ["language", "variables", "outputs"].iter().any(|key| keys.yaml.get(key).is_some());
    let (language, form) = if has_main {
        let languages = [("python3", Language::Python), ("javascript", Language::JavaScript)];
        let language = keys.required("language").and_then(|it| read.choice(it, "language", &languages));
        let variables = keys.optional("variables").map(|it| lowering.variables(it)).unwrap_or_default();
        let outputs = keys.required("outputs").map(|it| lowering.declared_outputs(it)).unwrap_or_default();
        if outputs.is_empty() {
            node.fields = None;
        }
        if language.is_none() {
            // There is no telling how to parse it.
            text = Name::default();
        }
        (language.unwrap_or_default(), CodeForm::Main { variables, outputs })
    } else {
        let input = keys.optional("input").map(|it| lowering.expr(it)).unwrap_or_default();
        lowering.forbid_secrets(&input);
        (Language::JavaScript, CodeForm::Body { input })
    };
    let limits_span = keys.entry("limits").map(|entry| entry.key_span).unwrap_or_default();
    Step::Code(Box::new(step::Code { language, text, text_span, form, limits, limits_span, ..step::Code::default() }))
}

impl Lowering<'_> {
    fn program(&self, yaml: Option<&Yaml>) -> (Name, Span) {
        yaml.and_then(|it| Some((self.read.filled(it)?, it.span))).unwrap_or_default()
    }

    fn forbid_empty(&self, yaml: &Yaml, what: &str) {
        if matches!(&yaml.data, Data::Map(entries) if entries.is_empty()) {
            let error = Diagnostic::error(Code::BadValue, yaml.span, "this map is empty");
            self.read.report(error.hint(format!("the step needs at least one {what}")));
        }
    }

    fn declared_outputs(&self, yaml: &Yaml) -> Fields {
        self.forbid_empty(yaml, "output");
        let type_of = |entry: &Entry| {
            self.check_variable_name(entry, "an output");
            let mut keys = self.read.keys(&entry.value, format!("output `{}`", entry.key))?;
            Type::named(self.read.choice(
                keys.required("type")?,
                "output type",
                &VALUE_TYPES.map(|name| (name, name)),
            )?)
        };
        self.read.entries(yaml).iter().map(|entry| (entry.key.clone(), type_of(entry).unwrap_or_default())).collect()
    }

    fn code_limits(&self, yaml: &Yaml) -> Option<CodeLimits> {
        let mut keys = self.read.keys(yaml, "`limits`")?;
        let [timeout_ms, memory_bytes, max_output_bytes] = ["timeout_ms", "memory_bytes", "max_output_bytes"]
            .map(|key| self.read.integer(keys.optional(key)?, 1..=u64::MAX));
        Some(CodeLimits { timeout_ms, memory_bytes, max_output_bytes })
    }
}
