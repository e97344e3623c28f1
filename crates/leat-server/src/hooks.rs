//! Webhooks.

use std::collections::HashMap;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Form, FromRequest, Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hmac::{Hmac, KeyInit, Mac};
use leat_core::trigger::{TriggerKind, Webhook};
use leat_core::{Map, Value, map, print};
use leat_runtime::RunRequest;
use serde_json::json;
use sha2::Sha256;

use crate::Shared;
use crate::auth::{Caller, unauthorized};
use crate::error::{ApiError, Result};

/// Starts an app that has a webhook trigger, and answers without waiting for it.
///
/// It takes the app's key, or the webhook's secret: in `X-Webhook-Secret`, in the query as `secret`, or as the key of
/// an `X-Hub-Signature-256`. The keys of a JSON or form body are the inputs.
#[utoipa::path(method(post, get, put, patch, delete), path = "/hooks/{app}", tag = "triggers", request_body = Object,
    responses((status = 202, description = "The run's id")))]
pub async fn webhook(
    State(server): State<Shared>,
    Path(app): Path<String>,
    Query(mut params): Query<HashMap<String, String>>,
    mut headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let found = server.app(&app).await.ok();
    let offered = params.remove("secret");
    let wanted = params.get("trigger");
    let hook = found.iter().flat_map(|app| &app.flow.graph.triggers).find_map(|trigger| match &trigger.kind {
        TriggerKind::Webhook(hook) if wanted.is_none_or(|id| **id == *trigger.id) => {
            Some((trigger.id.clone(), hook.clone()))
        }
        _ => None,
    });
    let usual = format!("WEBHOOK_{}", app.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_"));
    let secret =
        hook.as_ref().and_then(|(_, hook)| server.runtime().project.secret(hook.secret.as_deref().unwrap_or(&usual)));
    let refusal = || unauthorized("this needs the webhook's secret, or its app's key");
    let caller = if secret.is_some_and(|secret| knows(&secret, offered.as_deref(), &headers, &body)) {
        server.count_request(&format!("hook {app}"))?;
        Caller::App(app, Default::default())
    } else if headers.contains_key(header::AUTHORIZATION) {
        Some(server.caller(&headers).await?).filter(|caller| caller.may_run(&app)).ok_or_else(refusal)?
    } else {
        return Err(refusal());
    };
    let (app, (trigger, hook)) =
        found.map(|app| caller.pin(app)).zip(hook).ok_or_else(|| ApiError::not_found("webhook"))?;
    for name in ["authorization", "x-webhook-secret", "cookie"] {
        headers.remove(name);
    }
    let mut inputs = inputs(&hook, params, &headers, body).await?;
    let query = inputs.get("query").map(|query| print::text(query).to_string());
    inputs.retain(|name, _| app.flow.graph.inputs.iter().any(|input| input.name == *name && !input.ty.holds_files()));
    let run = server
        .start(&app, RunRequest { inputs, query, trigger: Some(trigger), ..RunRequest::default() }, false)
        .await?;
    server.runs.acknowledge(&run).await?;
    let accepted = Json(json!({ "run_id": run.owner.run_id }));
    let status = hook
        .response
        .as_ref()
        .and_then(|(status, _)| StatusCode::from_u16(*status).ok())
        .unwrap_or(StatusCode::ACCEPTED);
    Ok(match hook.response.map(|(_, text)| text).filter(|text| !text.is_empty()) {
        Some(text) => Value::from_json(&text)
            .map_or_else(|_| (status, text.to_string()).into_response(), |json| (status, Json(json)).into_response()),
        None => (status, accepted).into_response(),
    })
}

/// The value of `X-Hub-Signature-256`.
pub fn signature(secret: &str, body: &[u8]) -> String {
    let signed = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key").chain_update(body);
    format!("sha256={}", print::hex(&signed.finalize().into_bytes()))
}

/// Hashes are compared, so that the time taken says nothing of the secret.
fn knows(secret: &str, offered: Option<&str>, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());

    header("x-webhook-secret").or(offered).is_some_and(|given| print::sha256(given) == print::sha256(secret))
        || header("x-hub-signature-256")
            .is_some_and(|given| print::sha256(given) == print::sha256(signature(secret, body)))
}

async fn inputs(hook: &Webhook, params: HashMap<String, String>, headers: &HeaderMap, body: Bytes) -> Result<Map> {
    let texts = |pairs: Vec<(String, String)>| {
        pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect::<Map>()
    };
    let media_type = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let body = match leat_core::json::read::<Value>(&body) {
        Ok(json) => json,
        Err(error) if media_type.contains("json") && !body.is_empty() => {
            return Err(ApiError::invalid(format!("the body is not JSON: {error}")));
        }
        Err(_) if media_type.contains("x-www-form-urlencoded") => {
            let form = Request::builder()
                .method(Method::POST)
                .header(header::CONTENT_TYPE, media_type)
                .body(body.into())
                .unwrap_or_default();
            texts(Form::from_request(form, &()).await.map_err(|error| ApiError::invalid(error.body_text()))?.0).into()
        }
        Err(_) => map! { "raw" => &*String::from_utf8_lossy(&body) }.into(),
    };
    let params = texts(params.into_iter().collect());
    let headers = texts(
        headers
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect(),
    );
    let mut inputs = params.clone();
    inputs.extend(body.as_object().cloned().unwrap_or_default());
    inputs.extend(hook.params.iter().map(|(input, name)| (input.clone(), params.get(name).cloned().into())));
    inputs.extend(
        hook.headers.iter().map(|(input, name)| (input.clone(), headers.get(&*name.to_lowercase()).cloned().into())),
    );
    inputs.insert(
        Webhook::RAW_INPUT.into(),
        map! { "headers" => headers, "query_params" => params, "body" => body }.into(),
    );
    Ok(inputs)
}
