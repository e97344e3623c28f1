//! Signing in and out, and who may see which page.

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::json;

use super::render::{ErrorPage, fragment};
use crate::Shared;
use crate::auth::{Caller, forbidden};
use crate::error::Result;
use crate::sessions::require_own_page;

fn sign_in_page(expired_link: bool) -> Response {
    (StatusCode::UNAUTHORIZED, fragment("signin", json!({ "expired_link": expired_link })).map(Html)).into_response()
}

/// Whoever is not signed in gets the form at the address that they asked for.
pub async fn require_staff(State(server): State<Shared>, mut request: Request, next: Next) -> Response {
    match server.caller_or_operator(request.method(), request.headers()).await {
        Ok(caller @ (Caller::Admin(_) | Caller::Approver(..))) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(error) if error.status != 401 => error.into_response(),
        _ => sign_in_page(false),
    }
}

pub async fn require_admin(Extension(caller): Extension<Caller>, request: Request, next: Next) -> Response {
    match request.uri().path() {
        _ if caller.is_admin() => next.run(request).await,
        "/" => Redirect::to("/approvals").into_response(),
        _ => ErrorPage::from(forbidden("an approver sees only the approvals")).into_response(),
    }
}

#[derive(Deserialize)]
pub struct Secret {
    #[serde(default, alias = "code")]
    key: String,
}

pub async fn follow_link(
    State(server): State<Shared>,
    headers: HeaderMap,
    Query(Secret { key }): Query<Secret>,
) -> Response {
    server
        .sign_in(&key, false, &headers)
        .await
        .map_or_else(|_| sign_in_page(!key.is_empty()), |cookie| (cookie, Redirect::to("/")).into_response())
}

pub async fn sign_in(
    State(server): State<Shared>,
    headers: HeaderMap,
    Json(Secret { key }): Json<Secret>,
) -> Result<Response> {
    require_own_page(&Method::POST, &headers)?;
    Ok((server.sign_in(&key, true, &headers).await?, Json(json!({}))).into_response())
}

pub async fn sign_out(State(server): State<Shared>, headers: HeaderMap) -> Result<Response> {
    Ok((server.sign_out(&headers).await?, Json(json!({}))).into_response())
}
