//! The pages. They are rendered here, and their scripts only send forms to the management API and keep parts fresh.
//! The chat page is for people with no key, so it has routes of its own.

mod access;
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

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};

use crate::Shared;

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
        .route_layer(from_fn(access::require_admin))
        .route("/approvals", get(approvals::list))
        .route("/approvals/{token}", get(approvals::show))
        .route("/signout", post(access::sign_out))
        .route_layer(from_fn_with_state(server.clone(), render::frame))
        .route_layer(from_fn_with_state(server.clone(), access::require_staff))
        .route("/signin", get(access::follow_link).post(access::sign_in))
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
