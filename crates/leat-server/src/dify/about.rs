//! What a client needs to draw an app's form.

use axum::Json;
use axum::extract::State;
use leat_core::expr::Root;
use leat_core::input::Input;
use leat_core::{Node, Type};
use serde_json::{Value, json};

use crate::Shared;
use crate::apps::App;

pub fn control(input: &Input) -> &'static str {
    match &input.ty {
        Type::String if !input.options.is_empty() => "select",
        Type::String if !input.multiline => "text-input",
        Type::Number => "number",
        Type::Boolean => "checkbox",
        Type::Object(_) => "json_object",
        Type::File => "file",
        other if other.holds_files() => "file-list",
        _ => "paragraph",
    }
}

/// The app's inputs, opening and features.
#[utoipa::path(get, path = "/v1/parameters", tag = "dify", responses((status = 200, description = "Its parameters")))]
pub async fn parameters(State(server): State<Shared>, app: App) -> Json<Value> {
    let graph = &app.flow.graph;
    let agent = app.flow.agent.as_ref().map(|agent| &agent.settings);
    let field = |it: &Input| {
        let default = if it.default.is_null() { json!("") } else { json!(it.default) };
        json!({
            control(it): {
                "label": it.label.as_ref().unwrap_or(&it.name),
                "variable": it.name,
                "type": control(it),
                "default": default,
                "required": it.must_be_given(),
                "hide": it.hidden,
                "options": it.options,
                "max_length": it.max_length,
                "description": it.description,
            },
        })
    };
    let takes_files = agent.is_some()
        || graph.nodes.iter().flat_map(Node::refs).any(|it| it.root == Root::Sys && &*it.field == "files");
    let methods = ["local_file", "remote_url"];
    let off = json!({ "enabled": false });
    let megabytes = server.settings.body_bytes >> 20;
    Json(json!({
        "user_input_form": app.open_inputs().iter().map(field).collect::<Value>(),
        "opening_statement": agent.map_or(&graph.opening.statement, |it| &it.greeting).as_deref().unwrap_or_default(),
        "suggested_questions": agent.map_or(&graph.opening.questions, |it| &it.menu_items),
        "suggested_questions_after_answer": { "enabled": agent.map_or(graph.suggesting.is_some(), |it| it.auto_suggest) },
        "retriever_resource": { "enabled": agent.is_none_or(|it| it.public_sources) },
        "speech_to_text": off,
        "text_to_speech": off,
        "annotation_reply": off,
        "more_like_this": off,
        "sensitive_word_avoidance": { "enabled": !graph.moderation.keywords.is_empty() },
        "file_upload": {
            "enabled": takes_files,
            "number_limits": 10,
            "allowed_file_types": ["image", "document"],
            "allowed_file_upload_methods": methods,
            "image": { "enabled": takes_files, "number_limits": 10, "transfer_methods": methods },
        },
        "system_parameters": {
            "file_size_limit": megabytes,
            "image_file_size_limit": megabytes,
            "audio_file_size_limit": megabytes,
            "video_file_size_limit": megabytes,
            "workflow_file_upload_limit": 10,
        },
    }))
}

/// The app's name and mode.
#[utoipa::path(get, path = "/v1/info", tag = "dify", responses((status = 200, description = "About it")))]
pub async fn info(app: App) -> Json<Value> {
    Json(json!({
        "name": app.flow.graph.name,
        "description": app.public_description().unwrap_or_default(),
        "tags": [],
        "mode": app.mode().name(),
        "author_name": "",
    }))
}

/// The icons of the app's tools, of which there are none.
#[utoipa::path(get, path = "/v1/meta", tag = "dify", responses((status = 200, description = "No icons")))]
pub async fn meta(_: App) -> Json<Value> {
    Json(json!({ "tool_icons": {} }))
}

/// What a web page shows of the app.
#[utoipa::path(get, path = "/v1/site", tag = "dify", responses((status = 200, description = "Its settings")))]
pub async fn site(app: App) -> Json<Value> {
    Json(json!({
        "title": app.flow.graph.name,
        "description": app.public_description(),
        "chat_color_theme": null,
        "chat_color_theme_inverted": false,
        "icon_type": null,
        "icon": null,
        "icon_background": null,
        "icon_url": null,
        "copyright": null,
        "privacy_policy": null,
        "custom_disclaimer": null,
        "default_language": "en-US",
        "show_workflow_steps": false,
        "use_icon_as_answer_icon": false,
    }))
}
