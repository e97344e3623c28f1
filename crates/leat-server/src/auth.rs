//! Who is calling, and how often.

use axum::Extension;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use leat_store::KeyKind;

use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::{Server, Shared, keys};

#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    Admin,
    App(String),
}

impl Server {
    pub(crate) fn count_request(&self, who: &str) -> Result<()> {
        let refusal = || ApiError::too_many("this key has made too many requests", "requests_per_minute");
        self.rates.allow(who, self.settings.requests_per_minute).then_some(()).ok_or_else(refusal)
    }

    /// An operator's session counts as an admin key.
    pub(crate) async fn caller_or_operator(&self, method: &axum::http::Method, headers: &HeaderMap) -> Result<Caller> {
        if !headers.contains_key(header::AUTHORIZATION) && self.session(method, headers).await?.is_some() {
            return Ok(Caller::Admin);
        }
        self.caller(headers).await
    }

    pub(crate) async fn caller(&self, headers: &HeaderMap) -> Result<Caller> {
        let given = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let (_, secret) = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| unauthorized("send `Authorization: Bearer KEY`"))?;
        let key =
            keys::find(&self.store, secret).await?.filter(|key| [KeyKind::Admin, KeyKind::App].contains(&key.kind));
        let key = key.ok_or_else(|| unauthorized("the key is not known, or has been revoked"))?;
        self.count_request(&key.id)?;
        Ok(key.app.map_or(Caller::Admin, Caller::App))
    }
}

pub fn unauthorized(message: &str) -> ApiError {
    ApiError::new(401, "unauthorized", message)
}

pub async fn require_key(State(server): State<Shared>, mut request: Request, next: Next) -> Result<Response> {
    let caller = server.caller_or_operator(request.method(), request.headers()).await?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub async fn require_admin(Extension(caller): Extension<Caller>, request: Request, next: Next) -> Result<Response> {
    match caller {
        Caller::Admin => Ok(next.run(request).await),
        Caller::App(_) => Err(ApiError::new(403, "forbidden", "this needs an admin key")),
    }
}

/// The app that the key selects.
impl FromRequestParts<Shared> for App {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> Result<App> {
        match parts.extensions.get() {
            Some(Caller::App(name)) => {
                server.public_app(name).await.map_err(|error| error.with_code(400, "app_unavailable"))
            }
            _ => Err(unauthorized("the key selects the app here, so it must be an app's key")),
        }
    }
}
