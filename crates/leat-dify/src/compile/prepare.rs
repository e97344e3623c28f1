//! The Python node that goes before a step, to work out what Dify's selectors and templates cannot.

use indexmap::IndexMap;
use leat_core::expr::{Expr, Part, Template};
use leat_core::{Map, Name, Type, Value, map, print};

use super::canvas::Tail;
use super::read::Selector;
use super::{Compiler, list, unused};

/// A flow's rules for values, as Python functions. A node gets those that it calls.
const LIBRARY: &str = include_str!("library.py");
/// Dify's editor takes names of up to 30 characters, and a number may have to be added.
const NAME_LENGTH: usize = 26;

#[derive(Default)]
pub struct Preparation {
    id: Option<Name>,
    parameters: IndexMap<Name, Selector>,
    /// Each with its Python expression and its type in Dify.
    outputs: IndexMap<Name, (String, &'static str)>,
}

impl Compiler<'_> {
    /// The Python name of a value that Dify passes in.
    pub(super) fn parameter(&mut self, selector: Selector) -> String {
        let parameters = &mut self.preparation.parameters;
        if let Some((name, _)) = parameters.iter().find(|(_, known)| **known == selector) {
            return name.to_string();
        }
        // It has a `_` or is long, so it is no keyword and hides no function of the library.
        let name = unused(&identifier(&selector.join("_")), |name| parameters.contains_key(name));
        parameters.insert(name.clone(), selector);
        name.to_string()
    }

    /// Where the next node finds the value of a Python expression.
    pub(super) fn prepared(&mut self, name: &str, python: String, ty: &Type) -> Selector {
        // A code node has no output of any type, and caps lists at 30 items. Inside an object, neither matters.
        let output = match ty {
            Type::String => (python, "string"),
            Type::Number => (python, "number"),
            Type::Boolean => (python, "boolean"),
            _ => (format!("{{\"value\": {python}}}"), "object"),
        };
        let id = self.preparation.id.take().unwrap_or_else(|| self.new_id(&self.id(), "prepare"));
        self.preparation.id = Some(id.clone());
        let outputs = &mut self.preparation.outputs;
        let known = outputs.iter().find(|(_, known)| **known == output).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| unused(&identifier(name), |name| outputs.contains_key(name)));
        let inside = (output.1 == "object").then(|| "value".into());
        outputs.insert(name.clone(), output);
        [id, name].into_iter().chain(inside).collect()
    }

    /// Makes the Python node the current step's own.
    pub(super) fn prepare_as_step(&mut self, name: &str, python: String) {
        self.preparation.id = Some(self.id());
        self.prepared(name, python, &Type::object());
        self.add_preparation();
    }

    pub(super) fn add_preparation(&mut self) {
        let Preparation { id, mut parameters, outputs } = std::mem::take(&mut self.preparation);
        let Some(id) = id else { return };
        let results: String =
            outputs.iter().map(|(name, (python, _))| format!("        {}: {python},\n", quoted(name))).collect();
        parameters.retain(|name, _| results.contains(&**name));
        let names: Vec<_> = parameters.keys().map(|name| &**name).collect();
        let main = format!("def main({}):\n    return {{\n{results}    }}\n", names.join(", "));
        let outputs = outputs.into_iter().map(|(name, (_, kind))| (name, kind.to_owned()));
        let data = code_node("python3", &with_library(main), variables(parameters), outputs);
        let title = format!("{}{}", if id == self.id() { "" } else { "Prepare " }, self.graph[self.current].title());
        self.canvas.add(id.clone(), "code", &title, data, &self.tails);
        self.tails = vec![Tail::after(id)];
    }

    pub(super) fn python(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Value(value) => literal(value),
            Expr::Ref(reference) => self.python_ref(reference),
            Expr::Formula(formula) => self.python_value(formula),
            Expr::Text(template) => self.python_text(template),
            Expr::First(_) => unreachable!("only Dify's files have aggregators"),
            Expr::Array(items) => format!("[{}]", commas(items.iter().map(|item| self.python(item)))),
            Expr::Object(entries) => {
                let entry =
                    |(key, value): &(Template, Expr)| format!("{}: {}", self.python_text(key), self.python(value));
                format!("{{{}}}", commas(entries.iter().map(entry)))
            }
        }
    }

    pub(super) fn python_text(&mut self, template: &Template) -> String {
        let piece = |part: &Part| match part {
            Part::Text(text) => quoted(text),
            Part::Ref(reference) => format!("text({})", self.python_ref(reference)),
            Part::Formula(formula) => self.python_printed(formula, "text"),
        };
        concatenated(template.parts.iter().map(piece).collect())
    }
}

pub fn code_node(language: &str, code: &str, variables: Value, outputs: impl Iterator<Item = (Name, String)>) -> Map {
    let outputs: Map =
        outputs.map(|(name, kind)| (name, map! { "type" => kind, "children" => Value::Null }.into())).collect();
    map! { "code_language" => language, "code" => code, "variables" => variables, "outputs" => outputs }
}

pub fn variables(named: impl IntoIterator<Item = (Name, Selector)>) -> Value {
    list(named.into_iter().map(|(name, selector)| map! { "variable" => name, "value_selector" => list(selector) }))
}

/// `main`, then the functions that it needs, under their imports.
fn with_library(main: String) -> String {
    let mut blocks = LIBRARY.split("\n\n\n");
    let imports = blocks.next().unwrap_or_default();
    let mut code = main;
    // A function calls only those above it.
    for function in blocks.collect::<Vec<_>>().into_iter().rev() {
        let name = function.trim_start_matches("def ").split('(').next().unwrap_or_default();
        if calls(&code, name) {
            code = format!("{code}\n\n{}\n", function.trim_end());
        }
    }
    let is_used = |import: &&str| {
        import.rsplit(' ').next().is_some_and(|name| calls(&code, name) || code.contains(&format!(" {name}.")))
    };
    let imports: Vec<_> = imports.lines().filter(is_used).collect();
    if imports.is_empty() { code } else { format!("{}\n\n\n{code}", imports.join("\n")) }
}

fn calls(code: &str, function: &str) -> bool {
    let is_bare = |before: &str| !before.ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.'));
    code.match_indices(&format!("{function}(")).any(|(at, _)| is_bare(&code[..at]))
}

fn identifier(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(NAME_LENGTH).collect()
}

/// JSON's strings are Python's too.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Number(number) => print::number(number),
        Value::LongInteger(digits) => digits.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", commas(items.iter().map(literal))),
        Value::Object(map) => {
            format!("{{{}}}", commas(map.iter().map(|(key, item)| format!("{}: {}", quoted(key), literal(item)))))
        }
    }
}

pub fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub fn concatenated(pieces: Vec<String>) -> String {
    if pieces.is_empty() { quoted("") } else { pieces.join(" + ") }
}
