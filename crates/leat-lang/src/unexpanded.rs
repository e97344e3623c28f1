//! Finds references in places where nothing fills them in.

use leat_core::{Code, Diagnostic, Span};
use leat_yaml::Yaml;

use crate::Lowering;

/// The keys under which a reference is an error, and not only a warning, since the step cannot work with one.
const NEVER_TEXT: [&str; 8] =
    ["model", "provider", "agent", "flow", "toolType", "completion_params", "temperature", "max_tokens"];

impl Lowering<'_> {
    pub(crate) fn report_unexpanded(&self, yaml: &Yaml, key: &str) {
        if let Some(text) = yaml.spelling() {
            self.report_if_reference(text, yaml.span, key);
        }
        yaml.items().iter().for_each(|item| self.report_unexpanded(item, key));
        for entry in yaml.entries().iter().filter(|entry| &*entry.key != "description" || key == "values") {
            self.report_if_reference(&entry.key, entry.key_span, key);
            self.report_unexpanded(&entry.value, &entry.key);
        }
    }

    fn report_if_reference(&self, text: &str, span: Span, key: &str) {
        let reads_a_field = |inside: &str| {
            let mut words = inside.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
            words.any(|word| word.split_once('.').is_some_and(|(name, _)| self.is_known(name)))
        };
        // The chat page fills these in.
        let is_opening = |inside: &str| {
            let name = inside.trim().strip_prefix("inputs.");
            matches!(key, "greeting" | "menu_items") && self.graph.inputs.iter().any(|input| Some(&*input.name) == name)
        };
        let tags = text.split("{{").skip(1).filter_map(|after| Some(after.split_once("}}")?.0));
        let mut tags = tags.filter(|inside| !is_opening(inside));
        let Some(inside) = tags.find(|inside| !self.expanded.contains(&span.start) && reads_a_field(inside)) else {
            return;
        };
        let hint = match key {
            "code" => "pass the value in through `variables`",
            "model" | "provider" => "choose between steps with `if`, or set the model with `--model` or in leat.toml",
            _ => "write the value out",
        };
        let diagnostic = if NEVER_TEXT.contains(&key) { Diagnostic::error } else { Diagnostic::warning };
        let at = self.read.source.locator(span).next(&format!("{{{{{inside}}}}}"));
        self.read.report(
            diagnostic(Code::BadReference, at, format!("references are not filled in under `{key}`")).hint(hint),
        );
    }
}
