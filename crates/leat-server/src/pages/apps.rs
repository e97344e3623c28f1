//! The apps, and one app.

use axum::extract::{Path, State};
use leat_core::input::Input;
use leat_core::{Type, print};
use leat_store::{KeyKind, RunFilter};
use serde_json::{Value, json};

use super::render::{Page, drawn, page};
use crate::Shared;
use crate::api::{describe_app, describe_apps};
use crate::dify::control;
use crate::error::ApiError;

pub fn is_on_form(input: &Input) -> bool {
    !input.name.starts_with('_')
}

/// What the `field` macro draws.
pub fn fields(inputs: &[Input]) -> Value {
    let field = |it: &Input| {
        let is_json = matches!(it.ty, Type::Object(_) | Type::Array(_)) && !it.ty.holds_files();
        json!({
            "name": it.name,
            "label": it.label.as_ref().unwrap_or(&it.name),
            "about": it.description,
            "control": if is_json { "json" } else { control(it) },
            "required": it.must_be_given(),
            "value": print::text(&it.default),
            "options": it.options,
            "max_length": it.max_length,
        })
    };
    inputs.iter().filter(|it| is_on_form(it)).map(field).collect()
}

pub async fn list(State(server): State<Shared>) -> Page {
    page("apps", json!({ "apps": describe_apps(&server).await?, "folder": server.folder }))
}

pub async fn show(State(server): State<Shared>, Path(name): Path<String>) -> Page {
    let about = describe_app(&server, &name).await.ok_or_else(|| ApiError::not_found("app"))?;
    let apps = server.apps();
    let app = server.app(&name).await.ok();
    let file = apps.files.get(&name);
    let flow = app.as_ref().map(|app| &app.flow);
    let source = file.map(|file| &file.checked.source).or(flow.map(|flow| &flow.source));
    let mut diagram = flow.map(|flow| flow.diagram()).unwrap_or_default();
    let line_of = |id: &str| {
        flow.and_then(|flow| {
            Some(flow.source.position(flow.graph.nodes.iter().find(|node| &*node.id == id)?.span.start).0)
        })
    };
    diagram.each_shape(&mut |shape| shape.href = line_of(&shape.id).map(|line| format!("#line-{line}")));
    let mut links = server.store.read(|db| db.keys()).await?;
    links.retain(|key| key.kind == KeyKind::Link && key.app.as_ref() == Some(&name));
    let runs = server.runs.list(RunFilter { served_as: Some(name.clone()), limit: 5, ..RunFilter::default() }).await?;
    let lines = source.map(|source| {
        Vec::from_iter(source.text.lines().take(10_000).map(|line| &line[..line.floor_char_boundary(2000)]))
    });
    page(
        "app",
        json!({
            "app": about,
            "graph": flow.and_then(|_| drawn(&diagram, &name)),
            "links": links,
            "may_embed": !server.settings.embed_origins.is_empty(),
            "runs": runs,
            "lines": lines,
            "fields": flow.map(|flow| fields(&flow.graph.inputs)),
            "asks": flow.is_some_and(|flow| flow.needs.query || flow.agent.is_some()),
            "is_chat": app.as_ref().is_some_and(|app| app.is_chat()),
            "agent": flow.and_then(|flow| flow.agent.as_deref()),
        }),
    )
}
