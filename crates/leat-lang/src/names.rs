//! Step ids and labels: what may be one, and which step a name stands for.

use std::collections::HashMap;

use leat_core::diagnostic::{all_nearest, did_you_mean};
use leat_core::expr::Root;
use leat_core::{Code, Diagnostic, Name, NodeId, Span, print};
use leat_yaml::{Entry, Yaml};

use crate::Lowering;
use crate::guesses::GUESSED_NAMES;

const RESERVED: [&str; 8] = ["start", "end", "answer", "inputs", "secrets", "sys", "env", "conversation"];
const NAMESPACES: [(&str, Root); 5] = [
    ("conversation", Root::Conversation),
    ("inputs", Root::Inputs),
    ("secrets", Root::Secrets),
    ("env", Root::Env),
    ("sys", Root::Sys),
];

/// Limits the suggestions, since searching all names for each of many misspellings would take quadratic time.
const MOST_SUGGESTIONS: usize = 100;

#[derive(Default)]
pub struct Names {
    /// Every id so far, also of steps that cannot be read yet.
    claimed: HashMap<Name, Span>,
    ids: HashMap<Name, NodeId>,
    labels: HashMap<Name, Vec<NodeId>>,
    /// Reported at the end, when it is known whether they come later in the file.
    unknown: Vec<Unknown>,
}

struct Unknown {
    name: Name,
    span: Span,
    advice: Option<&'static str>,
    /// How many nodes came before it. Only those can have been meant.
    earlier: usize,
}

impl Lowering<'_> {
    /// Reads an id, and claims it for the whole file.
    pub(crate) fn claim_id(&mut self, yaml: &Yaml) -> Option<Name> {
        let id = self.read.text(yaml)?;
        let error = |code, message: String| Diagnostic::error(code, yaml.span, message);
        if RESERVED.contains(&&*id) {
            let hint = format!("choose another; the reserved ones are {}", print::list(RESERVED, "and"));
            self.read.report(error(Code::BadName, format!("`{id}` is a reserved name")).hint(hint));
        } else if !is_identifier(&id) || id.starts_with('_') || id.len() > 50 {
            let hint = "an id is a letter and up to 49 more letters, digits or `_`; any other name can be its `label`";
            self.read.report(error(Code::BadName, format!("`{id}` cannot be a step's id")).hint(hint));
        }
        if let Some(first) = self.names.claimed.insert(id.clone(), yaml.span) {
            let twice = error(Code::DuplicateName, format!("the id `{id}` is used twice"));
            self.read.report(twice.related(first, "first used here").hint("ids are unique in the whole file"));
        }
        Some(id)
    }

    /// Lets what follows refer to the node.
    pub(crate) fn publish(&mut self, id: NodeId) {
        let node = &self.graph[id];
        self.names.ids.entry(node.id.clone()).or_insert(id);
        if let Some(label) = &node.label {
            self.names.labels.entry(label.clone()).or_default().push(id);
        }
    }

    pub(crate) fn is_known(&self, name: &str) -> bool {
        NAMESPACES.iter().any(|(it, _)| *it == name)
            || self.names.ids.contains_key(name)
            || self.names.labels.contains_key(name)
    }

    /// What a name stands for, if that is one thing.
    pub(crate) fn find(&self, name: &str) -> Option<Root> {
        let namespace = NAMESPACES.iter().find(|(it, _)| *it == name).map(|(_, root)| *root);
        namespace.or_else(|| self.names.ids.get(name).map(|node| Root::Step(*node)))
    }

    pub(crate) fn resolve(&mut self, name: &str, span: Span) -> Root {
        self.resolve_or_advise(name, span, None)
    }

    /// If the name stands for nothing, `advice` ends the hint.
    pub(crate) fn resolve_or_advise(&mut self, name: &str, span: Span, advice: Option<&'static str>) -> Root {
        if let Some((_, root)) = NAMESPACES.iter().find(|(it, _)| *it == name) {
            return *root;
        }
        match (self.names.ids.get(name), self.names.labels.get(name).map(Vec::as_slice)) {
            (Some(node), _) | (None, Some([node])) => return Root::Step(*node),
            (None, Some(several)) => {
                let ids = print::list(several.iter().map(|node| &self.graph[*node].id), "or");
                let error =
                    Diagnostic::error(Code::DuplicateName, span, format!("several steps have the label `{name}`"));
                self.read.report(error.hint(format!("name the step by its id: {ids}")));
            }
            (None, None) => {
                self.names.unknown.push(Unknown { name: name.into(), span, advice, earlier: self.graph.nodes.len() })
            }
        }
        Root::Unknown
    }

    pub(crate) fn report_unknown_names(&self) {
        for (index, Unknown { name, span, advice, earlier }) in self.names.unknown.iter().enumerate() {
            let labelled = || self.names.labels.get(name).map(|nodes| self.graph[nodes[0]].span);
            self.read.report(match self.names.claimed.get(name).copied().or_else(labelled) {
                Some(step) => {
                    Diagnostic::error(Code::ForwardReference, *span, format!("`{name}` has not run at this point"))
                        .related(step, "the step is here")
                        .hint("a reference can name only a step that comes earlier in the file")
                }
                None => Diagnostic::error(Code::UnknownName, *span, format!("there is no step `{name}`")).hint(
                    self.hint_for_unknown(name, *earlier, index < MOST_SUGGESTIONS)
                        + &advice.map(|it| format!("\n{it}")).unwrap_or_default(),
                ),
            });
        }
    }

    fn hint_for_unknown(&self, name: &str, earlier: usize, search: bool) -> String {
        let steps =
            self.graph.nodes[..earlier].iter().filter(|node| !node.implicit).flat_map(|node| [&*node.id, node.title()]);
        let known = NAMESPACES.iter().map(|(name, _)| *name).chain(steps);
        if self.graph.inputs.iter().any(|input| &*input.name == name) {
            format!("did you mean `inputs.{name}`?")
        } else if let Some((_, hint)) = GUESSED_NAMES.iter().find(|(guess, _)| *guess == name) {
            (*hint).to_owned()
        } else if let Some(hint) = search.then(|| did_you_mean(&all_nearest(name, known))).flatten() {
            hint
        } else {
            format!(
                "a reference starts with a step's id or label, or with {}",
                print::list(NAMESPACES.map(|it| it.0), "or")
            )
        }
    }

    /// Checks the name of an input, an output or a variable.
    pub(crate) fn check_variable_name(&self, entry: &Entry, what: &str) {
        if !is_identifier(&entry.key) || entry.key.len() > 30 {
            let error = Diagnostic::error(Code::BadName, entry.key_span, format!("`{}` cannot name {what}", entry.key));
            self.read.report(error.hint("use up to 30 letters, digits or `_`, not beginning with a digit"));
        }
    }
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
