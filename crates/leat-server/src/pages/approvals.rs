//! The approvals that wait. It is the only page that an approver sees.

use axum::Extension;
use axum::extract::{Path, State};
use leat_runtime::Pending;
use leat_runtime::runs::Owner;
use serde_json::{Value, json};

use super::apps::fields;
use super::markdown::{self, Literal, Piece};
use super::render::{Page, page};
use crate::Shared;
use crate::api::approval_with_links;
use crate::auth::Caller;

/// What the `approval` macro draws.
pub fn form(pending: &Pending) -> Value {
    let prompt = match &pending.prompt_parts[..] {
        [] => markdown::html_of([Piece::Literal(Literal { text: &pending.prompt, input: None })]),
        parts => markdown::html_of(parts.iter().map(Piece::from)),
    };
    json!({
        "token": pending.token,
        "node": pending.label.as_ref().unwrap_or(&pending.node),
        "prompt_html": prompt,
        "actions": pending.actions.iter().map(|id| json!({ "id": id, "title": pending.title_of(id) })).collect::<Value>(),
        "fields": fields(&pending.fields),
        "expires_at_ms": pending.expires_at_ms,
    })
}

fn card(Owner { run_id, app, user, started_at, .. }: Owner, pending: Pending) -> Value {
    json!({ "approval": form(&approval_with_links(pending)), "run_id": run_id, "name": app, "user": user, "at": started_at })
}

pub async fn list(State(server): State<Shared>, Extension(caller): Extension<Caller>) -> Page {
    let waiting = server
        .runs
        .waiting_approvals(100, caller.roles())
        .await?
        .into_iter()
        .map(|(run, pending)| card(Owner::named(&run), pending));
    page("approvals", json!({ "waiting": waiting.collect::<Value>() }))
}

/// Where a notice's link leads.
pub async fn show(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
) -> Page {
    let waiting = match server.approval_for(&caller, &token).await {
        Ok((owner, pending, _)) => vec![card(owner, pending)],
        Err(closed) if closed.status == 412 => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    page("approvals", json!({ "waiting": waiting, "is_one": true }))
}
