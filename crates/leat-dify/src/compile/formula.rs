//! Expressions and blocks. A template node gives their values as JSON, for the step's Python node to read.

use std::ops::Range;

use leat_core::expr::Expr;
use leat_core::formula::{Formula, Reads};
use leat_core::jinja::Jinja;
use leat_core::{Map, Name, Value, map};
use leat_template::reads;

use super::prepare::variables;
use super::read::Selector;
use super::{Compiler, unused};

/// Jinja2 cannot give an undefined value as JSON. The marks around a value are for `printed` in the library.
const AS_JSON: &str =
    "{% macro json(value) %}\u{241e}{{ (value if value is defined else none) | tojson }}\u{241e}{% endmacro %}";

impl Compiler<'_> {
    /// Python for an expression's value.
    pub(super) fn python_value(&mut self, formula: &Formula) -> String {
        format!("parsed({}[1:-1])", self.rendered(formula))
    }

    /// Python for a formula's text, in which `function` prints each value.
    pub(super) fn python_printed(&mut self, formula: &Formula, function: &str) -> String {
        format!("printed({}, lambda value: {function}(value))", self.rendered(formula))
    }

    /// Adds the template node, and gives the Python name of its output.
    fn rendered(&mut self, formula: &Formula) -> String {
        let text = &formula.jinja.text;
        if reads::captures(text) {
            let message = "Dify cannot print values as a flow does inside `macro`, `call`, `filter` or a `set` block";
            self.refuse(formula.jinja.span, message, "move this to a `template-transform` step");
        }
        let wrap = |inside: Range<usize>| {
            [(inside.start..inside.start, "json((".to_owned()), (inside.end..inside.end, "))".to_owned())]
        };
        let wraps = reads::printed(text).into_iter().flat_map(wrap).collect();
        // What has been prepared so far is for a node that comes after this one.
        let later = std::mem::take(&mut self.preparation);
        let mut data = self.template_node(&formula.jinja, &formula.reads, Vec::new(), wraps);
        data["template"] = format!("{AS_JSON}{}", data["template"].as_str().unwrap_or_default()).into();
        let id = self.new_id(&self.id(), "expression");
        self.add(id.clone(), "template-transform", &leat_core::print::excerpt(formula.spelling(), 40), data);
        self.preparation = later;
        self.parameter(vec![id, "output".into()])
    }

    /// Each path in the Jinja becomes a variable, beside the `bound` ones. `changes` are other edits of its text.
    pub(super) fn template_node(
        &mut self,
        jinja: &Jinja,
        reads: &Reads,
        mut bound: Vec<(Name, Selector)>,
        mut changes: Vec<(Range<usize>, String)>,
    ) -> Map {
        self.refuse_own_filters(&jinja.text, jinja.span);
        for read in &reads.all {
            let Some(range) = read.range.clone() else {
                let message = format!("Dify cannot read `{}` whole", read.name);
                self.refuse(read.reference.span, message, "name each field that is needed");
                continue;
            };
            let value = Expr::Ref(read.reference.clone());
            self.refuse_files(&value);
            let wanted: String = self
                .short_name(&read.reference)
                .chars()
                .filter(|c| c.is_ascii_alphanumeric() || *c == '_')
                .take(24)
                .collect();
            let selector = self.selector(&wanted, &value);
            let known = bound.iter().find(|(_, known)| *known == selector).map(|(name, _)| name.clone());
            let name = known
                .clone()
                .unwrap_or_else(|| unused(&format!("{wanted}_"), |name| bound.iter().any(|(it, _)| **it == *name)));
            bound.extend(known.is_none().then(|| (name.clone(), selector)));
            // To a flow null is missing, and to Jinja2 only what is undefined.
            let after: String = jinja.text[range.end..].chars().filter(|c| !c.is_whitespace()).take(16).collect();
            let asks_if_missing =
                ["|default", "|d(", "isdefined", "isundefined", "isnotdefined"].iter().any(|it| after.starts_with(it));
            changes.push((
                range,
                if asks_if_missing { format!("({name} if {name} is not none)") } else { name.to_string() },
            ));
        }
        changes.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = jinja.text.to_string();
        changes.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
        map! { "template" => Value::from(text), "variables" => variables(bound) }
    }
}
