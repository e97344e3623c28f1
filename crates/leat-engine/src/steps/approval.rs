//! The `approval` step.

use leat_core::effect::{ApprovalRequest, Failure, PromptPart};
use leat_core::file::File;
use leat_core::formula::Piece;
use leat_core::step::Approval;
use leat_core::{Value, print};

use crate::scope::Scope;

pub fn request(approval: &Approval, scope: &Scope<'_>) -> Result<ApprovalRequest, Failure> {
    let prompt = scope.join(&approval.prompt.parts, print::answer)?;
    let mut parts = Vec::new();
    for part in &approval.prompt.parts {
        for piece in scope.pieces(part)? {
            match piece {
                Piece::Text(text) => parts.push(PromptPart::Markdown(text)),
                Piece::Value(value) => add_value(&value, &mut parts),
            }
        }
    }
    Ok(ApprovalRequest {
        prompt,
        parts,
        actions: approval.actions.clone(),
        fields: approval.fields.clone(),
        timeout_seconds: approval.timeout_seconds,
        by: approval.by.clone(),
        waiting: approval.waiting.as_ref().map(|it| scope.join(&it.parts, print::answer)).transpose()?,
        call: None,
    })
}

/// As `print::answer` writes it, where a file is a link.
fn add_value(value: &Value, parts: &mut Vec<PromptPart>) {
    let Some(files) = File::all_in(value).filter(|files| !files.is_empty()) else {
        return parts.push(PromptPart::Literal(print::answer(value)));
    };
    for (index, file) in files.into_iter().enumerate() {
        let opening = format!("{}{}[", if index > 0 { "\n" } else { "" }, if file.is_image() { "!" } else { "" });
        parts.extend([
            PromptPart::Markdown(opening.into()),
            PromptPart::Literal(file.name),
            PromptPart::Markdown("](<".into()),
            PromptPart::Literal(file.url),
            PromptPart::Markdown(">)".into()),
        ]);
    }
}
