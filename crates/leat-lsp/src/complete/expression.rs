//! What can be typed in an expression: a name that can be read there, a field, a filter or a test.

use std::ops::Range;

use leat_core::expr::View;
use leat_core::{Name, Type};
use leat_project::FileKind;
use lsp_types::CompletionItemKind;

use super::{Offer, probe};
use crate::document::{Document, is_in_name};
use crate::recovery::Draft;
use crate::scope::{Scope, last_path};
use crate::workspace::{Trial, Workspace};

/// `typed` is the expression up to the cursor. A prompt file has no draft.
pub fn offers(
    workspace: &mut Workspace,
    file: &Document,
    kind: FileKind,
    draft: Option<&Draft>,
    typed: Range<usize>,
) -> Option<Vec<Offer>> {
    let expression = &file.text[typed.clone()];
    if ['"', '\''].iter().any(|quote| expression.matches(*quote).count() % 2 == 1) {
        return None;
    }
    let before_name = expression.trim_end_matches(is_in_name);
    let functions = |names: Vec<&str>| {
        let offer =
            |name: &str| Offer { label: name.into(), kind: CompletionItemKind::FUNCTION, detail: None, meaning: None };
        Some(names.into_iter().map(offer).collect())
    };
    if before_name.trim_end().ends_with('|') {
        return functions(leat_template::FILTERS.split(' ').chain(View::FILTERS.map(|(name, _)| name)).collect());
    } else if before_name.ends_with(" is ") || before_name.ends_with(" is not ") {
        return functions(leat_template::TESTS.split(' ').collect());
    }

    let subject =
        if matches!(kind, FileKind::Eval | FileKind::Other) { workspace.subject_of(file)? } else { file.clone() };
    let kind = if kind == FileKind::Other { subject.kind() } else { kind };
    let trial = Trial::from_iter(draft.map(|draft| (file.path.clone(), draft.text.as_str().into())));
    let graph = workspace.graph(&subject.path, trial)?;
    let all = Scope::of(&graph, &workspace.runtime(&subject.path).ok()?.project, kind);
    let scope = match kind {
        FileKind::Flow => {
            let is_alone = expression.strip_prefix("{{").is_some_and(|rest| rest.trim_start() == last_path(rest));
            probe::readable(workspace, all, &subject.path, file, draft, is_alone)?
        }
        FileKind::DifyApp if expression.starts_with("{{#") => all.in_dify_node(&graph, &draft?.place),
        FileKind::DifyApp => return None,
        _ => all,
    };
    let text_start = draft.map_or(0, |draft| draft.place.span.start.min(typed.start));
    let scope = scope.after(&file.text[text_start..typed.start]);

    let Some(owner) = before_name.strip_suffix('.') else {
        let root = |(name, ty): (&Name, &Type)| {
            let step = graph.nodes.iter().find(|node| node.id == *name && !node.implicit);
            let detail = step.map(|node| [node.type_name, node.label.as_deref().unwrap_or_default()].join(" "));
            offer(name, CompletionItemKind::VARIABLE, detail.unwrap_or_else(|| ty.to_string()).trim())
        };
        return Some(scope.0.iter().map(root).collect());
    };
    let Type::Object(fields) = scope.type_of(last_path(owner))?.opened() else { return None };
    Some(fields.iter().map(|(name, ty)| offer(name, CompletionItemKind::FIELD, &ty.to_string())).collect())
}

fn offer(name: &str, kind: CompletionItemKind, detail: &str) -> Offer {
    Offer { label: name.into(), kind, detail: Some(detail.into()), meaning: None }
}
