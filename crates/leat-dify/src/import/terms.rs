//! How a reference is spelled.

use leat_core::expr::{Expr, Key, Ref, Root, View};
use leat_core::recovery::{ErrorFields, OnError};
use leat_core::step::Step;
use leat_core::{Graph, NodeId, Type, Value};

use super::Importer;
use crate::write::is_identifier;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// It can never find anything.
    Null,
    /// A step or a namespace, and the keys that follow it.
    Path(String, Vec<Key>),
    /// An expression that a filter can follow without brackets.
    Jinja(String),
    /// Text with references in it.
    Text(String),
}

impl Term {
    pub fn jinja(&self) -> String {
        match self {
            Term::Null | Term::Text(_) => "none".into(),
            Term::Path(root, keys) => keys.iter().fold(root.clone(), |path, key| path + &subscript(key)),
            Term::Jinja(expression) => expression.clone(),
        }
    }

    /// As it stands in a text.
    pub fn printed(&self) -> String {
        match self {
            Term::Null => String::new(),
            Term::Text(text) => text.clone(),
            Term::Path(root, keys) if keys.iter().all(|key| !matches!(key, Key::Name(name) if !is_path_name(name))) => {
                format!("{{{{ {root}{} }}}}", keys.iter().map(Key::to_string).collect::<String>())
            }
            other => format!("{{{{ {} }}}}", other.jinja()),
        }
    }

    pub fn filtered(self, filter: &str) -> Term {
        Term::Jinja(format!("{} | {filter}", self.jinja()))
    }

    fn followed(self, path: &[Key]) -> Term {
        match self {
            whole if path.is_empty() => whole,
            Term::Path(root, keys) => Term::Path(root, [&keys, path].concat()),
            Term::Jinja(it) => Term::Jinja(format!("({it}){}", path.iter().map(subscript).collect::<String>())),
            Term::Null | Term::Text(_) => Term::Null,
        }
    }
}

fn is_path_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

fn subscript(key: &Key) -> String {
    match key {
        Key::Name(name) if !is_identifier(name) => format!("[{}]", quoted(name)),
        plain => plain.to_string(),
    }
}

/// A string of Jinja's.
pub fn quoted(text: &str) -> String {
    let is_plain = !text.contains(|c: char| c.is_control() || "'\\{}".contains(c));
    if is_plain {
        format!("'{text}'")
    } else {
        Value::from(text).to_string().replace('{', "\\u007b").replace('}', "\\u007d")
    }
}

pub fn readers(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut readers = vec![Vec::new(); graph.nodes.len()];
    for reader in graph.node_ids() {
        for reference in graph[reader].refs() {
            if let Root::Step(node) = reference.root
                && node != reader
            {
                readers[node.0].push(reader);
            }
        }
    }
    readers
}

impl Importer<'_> {
    pub(super) fn term(&mut self, reference: &Ref) -> Term {
        let term = self.root_term(reference).followed(&reference.path);
        let ty = self.graph.type_of(&Expr::Ref(reference.clone()));
        let is_text = ty == Type::String || matches!(term, Term::Text(_));
        let changes_nothing = match reference.view {
            _ if reference.root == Root::Secrets => true,
            View::Text => matches!(term, Term::Text(_)) || (is_text && !self.may_be_null(reference)),
            View::Json => !matches!(ty, Type::String | Type::Any),
            View::Passages => is_text,
            View::Uploads => !(ty.holds_files() || (ty == Type::Any && self.reads_upload_keys())),
            View::JsonEscaped | View::Viewable => false,
            View::Plain | View::Listed => true,
        };
        match View::FILTERS.iter().find(|(_, view)| *view == reference.view && !changes_nothing) {
            Some((filter, _)) if term != Term::Null => term.filtered(filter),
            _ => term,
        }
    }

    fn root_term(&mut self, reference: &Ref) -> Term {
        let field = &reference.field;
        let path = |root: &str| Term::Path(root.into(), vec![Key::Name(field.clone())]);
        match reference.root {
            _ if self.graph.field_type(reference).is_none() => Term::Null,
            Root::Step(node) if self.is_written[node.0] => self.field_term(node, field),
            Root::Step(_) | Root::Unknown => Term::Null,
            // Dify always has these.
            Root::Sys if &**field == "user" => path("sys").filtered("default('local')"),
            Root::Sys if self.graph.sys_defaults.iter().any(|(name, _)| name == field) => {
                path("sys").filtered("default(sys.run_id)")
            }
            Root::Sys => path("sys"),
            Root::Inputs => path("inputs"),
            Root::Conversation => path("conversation"),
            Root::Env => path("env"),
            Root::Secrets => {
                self.result.wants.variables.insert(format!("LEAT_SECRET_{field}"));
                path("secrets")
            }
        }
    }

    pub(super) fn field_term(&self, id: NodeId, field: &str) -> Term {
        let node = &self.graph[id];
        let own = |field: &str| Term::Path(self.ids.get(id).to_string(), vec![Key::Name(field.into())]);
        let custom = node.step.custom().iter().find(|(name, _)| **name == *field);
        let can_fail = !matches!(node.on_error, OnError::Fail);
        match (&node.step, field) {
            _ if let Some(term) = self.terms.get(&(id, field.into())) => term.clone(),
            (_, "error_message") if can_fail => own("error"),
            (step, "error_type") if can_fail && let ErrorFields::Typed { usual, for_status } = node.error_fields => {
                let error = own("error").jinja();
                Term::Jinja(match step {
                    Step::Http(_) => {
                        format!("({error} and ('{for_status}' if ' answered ' in {error} else '{usual}'))")
                    }
                    _ => format!("({error} and '{usual}')"),
                })
            }
            (Step::Agent(_) | Step::Approval(_), _) if let Some((_, Expr::Ref(it))) = custom => {
                own(&it.field).followed(&it.path)
            }
            // Dify leaves this empty where the reasoning is still in the text.
            (Step::Llm(llm), "reasoning_content") if !llm.hides_reasoning => Term::Jinja(format!(
                "('' if '</think>' in ({} or '') else {})",
                own("text").jinja(),
                own("reasoning").jinja()
            )),
            (Step::Agent(_), "files" | "json" | "usage") => Term::Null,
            _ => own(self.renamed_field(id, field)),
        }
    }

    pub(super) fn renamed_field<'f>(&self, id: NodeId, field: &'f str) -> &'f str {
        match (&self.graph[id].step, field) {
            (Step::Llm(llm), "structured_output") if llm.schema.is_some() => "data",
            (Step::Llm(_), "reasoning_content") => "reasoning",
            _ => field,
        }
    }

    /// Whether the current step's program names a key that only Dify gives a file.
    fn reads_upload_keys(&self) -> bool {
        let program = match &self.graph[self.current].step {
            Step::Code(code) => &code.text,
            Step::Render(render) => &render.template.text,
            _ => return false,
        };
        ["filename", "related_id", "transfer_method"].iter().any(|key| program.contains(key))
    }

    pub(super) fn may_be_null(&self, reference: &Ref) -> bool {
        let declared = || self.graph.declared(reference.root).iter().find(|it| it.name == reference.field);
        match reference.root {
            _ if !reference.path.is_empty() || self.graph.field_type(reference).is_none() => true,
            Root::Inputs | Root::Conversation => declared().is_none_or(|it| !it.required && it.default.is_null()),
            Root::Sys => &*reference.field == "trigger",
            Root::Env | Root::Secrets => false,
            Root::Step(id) if self.has_surely_succeeded(id) => match &self.graph[id].step {
                Step::Llm(_) => matches!(&*reference.field, "__reason" | "model" | "finish_reason"),
                Step::Http(_) => &*reference.field == "data",
                Step::Agent(_) => &*reference.field != "text",
                Step::Iterate(_) => &*reference.field != "index",
                Step::Loop(repeat) => !repeat.variables.iter().any(|(name, first)| {
                    *name == reference.field && matches!(first, Expr::Value(value) if !value.is_null())
                }),
                Step::Render(_) | Step::Answer(_) => false,
                _ => true,
            },
            Root::Step(_) | Root::Unknown => true,
        }
    }

    pub(super) fn has_surely_succeeded(&self, id: NodeId) -> bool {
        self.sure.contains(&id) && matches!(self.graph[id].on_error, OnError::Fail)
    }
}
