//! The steps that hold a program of their own: `code` and `template-transform`.

use leat_core::effect::{CodeLimits, Language};
use leat_core::expr::{Bindings, Expr, Ref, Root};
use leat_core::step::{self, CodeForm, Render, Step};
use leat_core::types::Fields;
use leat_core::{Code, Diagnostic, Name, Node, Span, Type};
use leat_template::Dialect;
use leat_yaml::{Data, Entry, Keys, Yaml};

use crate::Lowering;
use crate::formula::{Aliases, Free};
use crate::inputs::VALUE_TYPES;
use crate::names::is_identifier;

pub fn read_template(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let (text, span) = lowering.program(keys.required("template"));
    lowering.expanded.insert(span.start);
    let Some(variables) = keys.optional("variables") else {
        let template = leat_template::compile_as(Dialect::References, text, span, lowering.limits);
        let reads = lowering.reads(&template, Free::All(&Aliases::new(), None));
        return Step::Render(Box::new(Render { template, variables: Vec::new(), reads }));
    };
    lowering.forbid_empty(variables, "variable");
    let variables = lowering.variables(variables);
    // With none, an error has been reported. Checking the template would report each of its names again.
    let template =
        leat_template::compile(if variables.is_empty() { Name::default() } else { text }, span, lowering.limits);
    let bound: Vec<_> = variables.iter().map(|(name, _)| name.clone()).collect();
    let reads = lowering.reads(&template, Free::Unbound(&bound));
    Step::Render(Box::new(Render { template, variables, reads }))
}

pub fn read_code(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let (mut text, text_span) = lowering.program(keys.required("code"));
    let limits = keys.optional("limits").and_then(|it| lowering.code_limits(it)).unwrap_or_default();
    let has_main = ["language", "variables", "outputs"].iter().any(|key| keys.yaml.get(key).is_some());
    let (language, form) = if has_main {
        let languages = [("python3", Language::Python), ("javascript", Language::JavaScript)];
        let language = keys.required("language").and_then(|it| read.choice(it, "language", &languages));
        let mut variables = keys.optional("variables").map(|it| lowering.variables(it)).unwrap_or_default();
        variables.extend(keys.optional("secrets").map(|it| lowering.given_secrets(it)).unwrap_or_default());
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
    let booleans_are_numbers = keys.optional("booleans_as_numbers").and_then(|it| read.boolean(it)).unwrap_or(false);
    Step::Code(Box::new(step::Code { language, text, text_span, form, booleans_are_numbers, limits, limits_span }))
}

impl Lowering<'_> {
    fn program(&self, yaml: Option<&Yaml>) -> (Name, Span) {
        yaml.and_then(|it| self.long_text(it)).unwrap_or_default()
    }

    /// Variables, each with the name of the secret that it holds.
    fn given_secrets(&self, yaml: &Yaml) -> Bindings {
        let secret = |entry: &Entry| {
            self.check_variable_name(entry, "a variable");
            let name = self.read.filled(&entry.value).filter(|name| is_identifier(name)).or_else(|| {
                let hint = "write the name alone: `KEY` for LEAT_SECRET_KEY";
                self.read.refuse(Code::BadName, entry.value.span, "this cannot name a secret", hint)
            })?;
            Some((entry.key.clone(), Expr::Ref(Ref::new(Root::Secrets, name, entry.value.span))))
        };
        self.read.entries(yaml).iter().filter_map(secret).collect()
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
