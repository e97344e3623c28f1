//! All the routes, and what every request passes through.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use leat_core::{background, size};
use leat_project::Problem;
use serde_json::{Value, json};
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::ApiError;
use crate::{Shared, api, auth, body, dify, hooks, mcp, metrics, openai};

pub type Routes = OpenApiRouter<Shared>;

pub fn router(server: &Shared) -> Result<Router, Problem> {
    let for_admins = api::routes()
        .merge(dify::datasets::routes())
        .routes(routes!(metrics::metrics))
        .route_layer(from_fn(auth::require_admin));
    let (keyed, mut document) = dify::routes().merge(openai::routes()).merge(for_admins).split_for_parts();
    let (for_staff, of_staff) = api::approval_routes().route_layer(from_fn(auth::require_staff)).split_for_parts();
    let (open, more) = Routes::new().routes(routes!(health)).routes(routes!(hooks::webhook)).split_for_parts();
    document.merge(of_staff);
    document.merge(more);
    let document = Json(described(json!(document)));
    let router = keyed
        .route("/mcp", any(mcp::over_http))
        .route("/openapi.json", get(async move || document))
        .route_layer(from_fn(auth::refuse_approvers))
        .merge(for_staff)
        .route_layer(from_fn_with_state(server.clone(), auth::require_key))
        .merge(open)
        .merge(crate::pages::routes(server))
        .layer(DefaultBodyLimit::max(server.settings.body_bytes))
        .layer(from_fn_with_state(server.clone(), every_request))
        .with_state(server.clone());
    Ok(match &server.settings.cors_origins[..] {
        [] => router,
        origins => router.layer(cors(origins)?),
    })
}

/// Whether the server is up and can reach its store. It needs no key.
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()),
    responses((status = 200, description = "It is")))]
async fn health(State(server): State<Shared>) -> Result<Json<Value>, ApiError> {
    server
        .store
        .read(|db| db.key(""))
        .await
        .map_err(|_| ApiError::new(503, "app_unavailable", "the store cannot be read"))?;
    Ok(Json(json!({ "status": "ok" })))
}

/// Refuses a body that is declared too large, gives every error one shape, and records the request.
async fn every_request(State(server): State<Shared>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    // A path may hold a token, so only its pattern is recorded.
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let length = request.headers().get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<usize>().ok());
    let mut response = if length > Some(server.settings.body_bytes) {
        ApiError::too_large().into_response()
    } else {
        handle(&server, request, length, next).await
    };
    let is_plain =
        response.headers().get(header::CONTENT_TYPE).is_none_or(|it| it.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() >= 400 && is_plain {
        let (parts, body) = response.into_parts();
        let said = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
        response = ApiError::of_status(parts.status, &String::from_utf8_lossy(&said)).into_response();
        response.headers_mut().extend(parts.headers.get(header::ALLOW).map(|allowed| (header::ALLOW, allowed.clone())));
    }
    let status = response.status().as_u16();
    let error = response.extensions_mut().remove::<ApiError>();
    if let Some(error) = error.as_ref().filter(|_| openai::ROUTES.iter().any(|it| route.starts_with(it))) {
        *response.body_mut() = openai::error_body(error).to_string().into();
        response.headers_mut().remove(header::CONTENT_LENGTH);
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    server.metrics.request_ended(route, status);
    let ms = began.elapsed().as_millis() as u64;
    match error {
        Some(error) if status >= 500 => tracing::error!(%method, route, status, ms, "{}", error.message),
        Some(error) => tracing::info!(%method, route, status, ms, code = error.code, "refused"),
        None => tracing::debug!(%method, route, status, ms, "request"),
    }
    response
}

/// Runs the handler, with the body under its limits.
async fn handle(server: &Shared, request: Request, length: Option<usize>, next: Next) -> Response {
    let has_body = !request.body().is_end_stream();
    let may_exceed = |bytes| has_body && length.is_none_or(|length| length > bytes);
    let is_bulky = may_exceed(size::BULKY_BYTES);
    let most = server.settings.body_values;
    // A webhook takes any body for JSON, whatever it is said to be.
    let is_upload = !request.uri().path().starts_with("/hooks/")
        && request.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"multipart/"));
    let has_too_many = (may_exceed(most) && !is_upload).then(Arc::<AtomicBool>::default);
    let request = request.map(|body| {
        let body = body::with_idle_timeout(body, server.client_timeout());
        has_too_many.clone().into_iter().fold(body, |body, flag| body::with_value_limit(body, most, flag))
    });
    let response = background::poll(is_bulky, pin!(next.run(request))).await;
    if has_too_many.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
        return ApiError::too_many_values(most).into_response();
    }
    response
}

fn cors(origins: &[String]) -> Result<CorsLayer, Problem> {
    let parse = |origin: &String| {
        origin
            .trim_end_matches('/')
            .parse()
            .map_err(|_| Problem::invalid(format!("`{origin}` is not an origin")).hint("write it as https://host"))
    };
    let allowed = if origins.iter().any(|it| it == "*") {
        AllowOrigin::any()
    } else {
        AllowOrigin::list(origins.iter().map(parse).collect::<Result<Vec<_>, _>>()?)
    };
    Ok(CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::ETAG]))
}

/// Adds to the handlers' own descriptions what holds for all of them.
fn described(mut document: Value) -> Value {
    document["info"] = json!({ "title": "leat", "version": env!("CARGO_PKG_VERSION") });
    document["security"] = json!([{ "key": [] }]);
    document["components"]["securitySchemes"] = json!({ "key": { "type": "http", "scheme": "bearer" } });
    document["components"]["schemas"]["ApiError"] = json!(<ApiError as utoipa::PartialSchema>::schema());
    document["components"]["schemas"]["AgentPatch"] = api::patch_schema();
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            let schema = if openai::ROUTES.iter().any(|it| path.starts_with(it)) {
                json!({})
            } else {
                json!({ "$ref": "#/components/schemas/ApiError" })
            };
            operation["responses"]["default"] =
                json!({ "description": "An error", "content": { "application/json": { "schema": schema } } });
            operation["operationId"] =
                format!("{method}{}", path.replace(['/', '-'], "_").replace(['{', '}'], "")).into();
        }
    }
    document
}
