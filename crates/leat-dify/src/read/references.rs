//! Selectors, and `{{#node.field#}}` in texts.

use leat_core::expr::{Bindings, Expr, Key, Part, Ref, Root, Template};
use leat_core::{Code, Name, NodeId, Span, Value};

use super::{Data, Lowering};

/// What a node's id stands for.
#[derive(Clone)]
pub enum NodeTarget {
    Node(NodeId),
    /// A start node or a trigger, whose fields are the run's inputs.
    Entry,
    /// With its title.
    Unreachable(Name),
}

/// Dify's names for the fields of `sys` that are called otherwise here.
const SYS: [(&str, &str); 5] = [
    ("user_id", "user"),
    ("workflow_run_id", "run_id"),
    ("app_id", "app"),
    ("workflow_id", "app"),
    ("dialogue_count", "turn"),
];

impl Lowering<'_> {
    fn resolve(&self, path: &[&str], span: Span) -> Ref {
        let nothing = |message: String| {
            self.warn(
                Code::AlwaysNull,
                span,
                message,
                "it reads as nothing; choose the variable again in Dify's editor",
            );
            Ref::new(Root::Unknown, "", span)
        };
        let (root, field, rest) = match (path, path.first().and_then(|id| self.names.get(*id))) {
            (["sys", field, rest @ ..], _) | ([_, "sys", field, rest @ ..], Some(NodeTarget::Entry)) => {
                (Root::Sys, SYS.iter().find(|(theirs, _)| theirs == field).map_or(*field, |(_, ours)| ours), rest)
            }
            (["env", field, rest @ ..], _) if self.graph.secrets.iter().any(|it| &*it.name == *field) => {
                (Root::Secrets, *field, rest)
            }
            (["env", field, rest @ ..], _) => (Root::Env, *field, rest),
            (["conversation", field, rest @ ..], _) => (Root::Conversation, *field, rest),
            ([_, field, rest @ ..], Some(NodeTarget::Entry)) => (Root::Inputs, *field, rest),
            ([_, field, rest @ ..], Some(NodeTarget::Node(node))) => (Root::Step(*node), *field, rest),
            (_, Some(NodeTarget::Unreachable(title))) => return nothing(format!("`{title}` never runs")),
            ([id, _, ..], None) => return nothing(format!("there is no node `{id}`")),
            _ => return nothing(format!("`{}` names no variable", path.join("."))),
        };
        Ref { path: rest.iter().map(|key| Key::Name((*key).into())).collect(), ..Ref::new(root, field, span) }
    }

    /// `None` for one that was left empty.
    pub(super) fn selector(&self, selector: Data<'_>) -> Option<Ref> {
        // Old files have `[start, sys.query]`, and some have the whole path as one text.
        let texts = selector.items().map(Data::text).chain([selector.text()]);
        let path: Vec<_> =
            texts.flat_map(|it| it.trim_matches(['{', '#', '}']).split('.')).filter(|it| !it.is_empty()).collect();
        let span = selector.items().last().map_or(selector.span, |last| last.span);
        (!path.is_empty()).then(|| self.resolve(&path, span))
    }

    pub(super) fn selected(&self, selector: Data<'_>) -> Expr {
        self.selector(selector).map(Expr::Ref).unwrap_or_default()
    }

    pub(super) fn selected_text(&self, selector: Data<'_>) -> Template {
        Template { parts: self.selector(selector).map(Part::Ref).into_iter().collect(), span: selector.span }
    }

    /// A list of `variable` and `value_selector`.
    pub(super) fn variables(&self, list: Data<'_>) -> Bindings {
        list.items()
            .filter_map(|it| Some((it.get("variable").filled()?, self.selected(it.get("value_selector")))))
            .collect()
    }

    pub(super) fn template(&self, text: Data<'_>) -> Template {
        self.template_of(text.text(), text.span, &|_| None)
    }

    /// `special` is asked first what the inside of each `{{…}}` stands for.
    pub(super) fn template_of(&self, text: &str, span: Span, special: &dyn Fn(&str) -> Option<Vec<Part>>) -> Template {
        let mut parts = Vec::new();
        let mut locator = self.read.source.locator(span);
        let mut literal_from = 0;
        let mut search_from = 0;
        while let Some(end) = text[search_from..].find("}}").map(|at| search_from + at + 2) {
            let start = text[search_from..end].rfind("{{").map(|at| search_from + at);
            search_from = end;
            let Some(start) = start else { continue };
            let inside = &text[start + 2..end - 2];
            let reference =
                || path_in(inside).map(|path| vec![Part::Ref(self.resolve(&path, locator.next(&text[start..end])))]);
            if let Some(found) = special(inside).or_else(reference) {
                parts.extend((literal_from < start).then(|| Part::Text(text[literal_from..start].into())));
                parts.extend(found);
                literal_from = end;
            }
        }
        parts.extend((literal_from < text.len()).then(|| Part::Text(text[literal_from..].into())));
        Template { parts, span }
    }

    pub(super) fn value(&self, data: Data<'_>) -> Value {
        data.yaml.and_then(|yaml| self.read.value(yaml)).unwrap_or_default()
    }

    /// A value whose texts may hold references.
    pub(super) fn expr(&self, data: Data<'_>) -> Expr {
        match self.value(data) {
            Value::String(_) => self.template(data).into(),
            Value::Array(_) => Expr::Array(data.items().map(|item| self.expr(item)).collect()),
            other => Expr::Value(other),
        }
    }
}

/// The path in `#node.field#`.
fn path_in(inside: &str) -> Option<Vec<&str>> {
    let path: Vec<_> = inside.strip_prefix('#')?.strip_suffix('#')?.split('.').collect();
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    (path.len() > 1 && path.iter().all(is_word)).then_some(path)
}
