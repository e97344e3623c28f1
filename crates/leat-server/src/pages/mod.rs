//! The pages. They are rendered here, and their scripts only send forms to the management API and keep parts fresh.

mod agents;
mod approvals;
mod apps;
mod assets;
mod chart;
mod chat;
mod conversations;
mod cost;
mod diff;
mod evals;
mod knowledge;
mod markdown;
mod plans;
mod playground;
mod render;
mod runs;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::json;

use self::render::{ErrorPage, fragment};
use crate::Shared;
use crate::auth::{Caller, forbidden};
use crate::error::Result;
use crate::sessions::require_own_page;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The policy of a page that these sites may put in a frame.
fn policy_framed_by(origins: &[String]) -> String {
    let origins: Vec<_> = origins.iter().map(|origin| origin.trim_end_matches('/')).collect();
    if origins.is_empty() {
        POLICY.into()
    } else {
        POLICY.replace("ancestors 'none'", &format!("ancestors {}", origins.join(" ")))
    }
}

pub fn routes(server: &Shared) -> Router<Shared> {
    Router::new()
        .route("/", get(apps::list))
        .route("/apps/{name}", get(apps::show))
        .route("/runs", get(runs::list))
        .route("/runs/{id}", get(runs::show))
        .route("/runs/{id}/steps/{position}", get(playground::show))
        .route("/conversations", get(conversations::list))
        .route("/conversations/{key}", get(conversations::show))
        .route("/evals", get(evals::show))
        .route("/cost", get(cost::show))
        .route("/agents", get(agents::list))
        .route("/agents/{name}", get(agents::show))
        .route("/knowledge", get(knowledge::list))
        .route("/knowledge/{name}", get(knowledge::show))
        .route("/plans", get(plans::show))
        .route_layer(from_fn(require_admin))
        .route("/approvals", get(approvals::list))
        .route("/approvals/{token}", get(approvals::show))
        .route("/signout", post(sign_out))
        .route_layer(from_fn_with_state(server.clone(), render::frame))
        .route_layer(from_fn_with_state(server.clone(), require_staff))
        .route("/signin", get(follow_link).post(sign_in))
        .merge(chat::routes())
        .route("/assets/{name}", get(assets::asset))
        .layer(map_response(with_policies))
}

async fn with_policies(mut response: Response) -> Response {
    // A chat page's address is its key, so it is not passed on.
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn sign_in_page(expired_link: bool) -> Response {
    (StatusCode::UNAUTHORIZED, fragment("signin", json!({ "expired_link": expired_link })).map(Html)).into_response()
}

/// Whoever is not signed in gets the form at the address that they asked for.
async fn require_staff(State(server): State<Shared>, mut request: Request, next: Next) -> Response {
    match server.caller_or_operator(request.method(), request.headers()).await {
        Ok(caller @ (Caller::Admin(_) | Caller::Approver(..))) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(error) if error.status != 401 => error.into_response(),
        _ => sign_in_page(false),
    }
}

async fn require_admin(Extension(caller): Extension<Caller>, request: Request, next: Next) -> Response {
    match request.uri().path() {
        _ if caller.is_admin() => next.run(request).await,
        "/" => Redirect::to("/approvals").into_response(),
        _ => ErrorPage::from(forbidden("an approver sees only the approvals")).into_response(),
    }
}

#[derive(Deserialize)]
struct Secret {
    #[serde(default, alias = "code")]
    key: String,
}

async fn follow_link(
    State(server): State<Shared>,
    headers: HeaderMap,
    Query(Secret { key }): Query<Secret>,
) -> Response {
    server
        .sign_in(&key, false, &headers)
        .await
        .map_or_else(|_| sign_in_page(!key.is_empty()), |cookie| (cookie, Redirect::to("/")).into_response())
}

async fn sign_in(
    State(server): State<Shared>,
    headers: HeaderMap,
    Json(Secret { key }): Json<Secret>,
) -> Result<Response> {
    require_own_page(&Method::POST, &headers)?;
    Ok((server.sign_in(&key, true, &headers).await?, Json(json!({}))).into_response())
}

async fn sign_out(State(server): State<Shared>, headers: HeaderMap) -> Result<Response> {
    Ok((server.sign_out(&headers).await?, Json(json!({}))).into_response())
}
