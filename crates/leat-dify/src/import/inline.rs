//! Templates and aggregators, which are plain texts and expressions where those mean the same.

use leat_core::expr::{Bindings, Expr, Part, Ref, Root, Template, View};
use leat_core::recovery::OnError;
use leat_core::step::{Change, Prompt, Render, Step};
use leat_core::{Map, NodeId, Type, map};

use super::terms::Term;
use super::{Importer, without_empty};

impl Importer<'_> {
    pub(super) fn render(&mut self, role: &str, render: &Render) -> Map {
        if let Some(text) = self.as_text(render) {
            return map! { "type" => "set", "values" => map! { "output" => self.value(&Expr::Text(text)) } };
        }
        let mut variables = self.strings(&render.variables);
        // With no `variables` at all, a name that nothing binds would be taken for a step's.
        if variables.is_empty() && !render.template.compiled.free_names().is_empty() {
            variables.insert("unused".into(), "{{ none }}".into());
        }
        let template = self.long_text("prompts", role, "jinja", render.template.text.to_string());
        without_empty(map! { "type" => "template-transform", "variables" => variables, "template" => template })
    }

    /// The template as a text, if it only prints variables, and a text would print them as Jinja does.
    pub(super) fn as_text(&self, Render { template, variables, .. }: &Render) -> Option<Template> {
        let source = template.text.replace("\r\n", "\n").replace('\r', "\n");
        let mut rest = source.strip_suffix('\n').unwrap_or(&source);
        if rest.contains("{%") || rest.contains("{#") {
            return None;
        }
        let mut parts = Vec::new();
        while let Some((before, tag)) = rest.split_once("{{") {
            let (name, after) = tag.split_once("}}")?;
            let (_, value @ Expr::Ref(reference)) = variables.iter().rfind(|(bound, _)| **bound == *name.trim())?
            else {
                return None;
            };
            let prints_alike =
                matches!(self.graph.type_of(value), Type::String | Type::Number) && !self.may_be_null(reference);
            if !prints_alike || reference.root == Root::Secrets {
                return None;
            }
            parts.extend([Part::Text(before.into()), Part::Ref(Ref { view: View::Plain, ..reference.clone() })]);
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Some(Template { parts, span: template.span })
    }

    /// Puts a template of one line in the place of the one reference to it.
    pub(super) fn inlines_text(&mut self, render: &Render) -> bool {
        let takes_text = |step: &Step| match step {
            Step::Llm(llm) => llm.messages.iter().all(|(_, it)| matches!(it, Prompt::Text(_))),
            Step::Assign(all) => all.iter().all(|it| matches!(it.change, Change::Append | Change::Replace)),
            other => matches!(other, Step::Answer(_) | Step::Outputs(_) | Step::Retrieve(_) | Step::Agent(_)),
        };
        let text = self
            .as_text(render)
            .filter(|text| !render.template.text.trim().contains('\n') && self.can_inline(text.refs(), takes_text));
        let Some(text) = text.map(|text| self.value(&Expr::Text(text))) else { return false };
        let text = Term::Text(leat_core::print::text(&text).to_string());
        self.terms.insert((self.current, "output".into()), text).is_none()
    }

    /// Puts an aggregator's choice in the place of the one reference to it.
    pub(super) fn inlines_choice(&mut self, values: &Bindings) -> bool {
        let takes_expression = |step: &Step| !matches!(step, Step::Http(_) | Step::Iterate(_) | Step::Loop(_));
        match &values[..] {
            [(field, Expr::First(all))] if self.can_inline(all.iter(), takes_expression) => {
                let choice = self.first(all);
                self.terms.insert((self.current, field.clone()), choice).is_none()
            }
            _ => false,
        }
    }

    /// Whether the current node has one reader, which runs only after it, and finds these as they were then.
    fn can_inline<'r>(&self, mut read: impl Iterator<Item = &'r Ref>, suits: impl Fn(&Step) -> bool) -> bool {
        let graph = self.graph;
        let own = self.current;
        let [reader] = self.readers[own.0][..] else { return false };
        let may_change = |it: &Ref| match it.root {
            Root::Step(node) => matches!(graph[node].step, Step::Loop(_)),
            other => matches!(other, Root::Conversation | Root::Secrets),
        };
        let scope = |node: NodeId| &self.routing.routes[node.0].scope;
        let follows = graph[reader].block == graph[own].block && reader > own && scope(reader).starts_with(scope(own));
        follows && suits(&graph[reader].step) && matches!(graph[own].on_error, OnError::Fail) && !read.any(may_change)
    }
}
