//! Who is calling, and how often.

use axum::Extension;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use leat_core::Map;
use leat_core::roles::Roles;
use leat_runtime::Respondent;
use leat_store::{Key, KeyKind};

use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::{Server, Shared, keys};

#[derive(Clone, Debug)]
pub enum Caller {
    Admin(KeyName),
    Approver(KeyName, Roles),
    App(String, Terms),
}

/// What an app's key or link binds its caller to.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pinned: Map,
    budget_key: Option<String>,
}

impl Terms {
    pub fn of(key: &Key) -> Terms {
        Terms { pinned: key.pinned.clone(), budget_key: key.daily_budget.map(|_| key.id.clone()) }
    }

    pub fn bind(self, app: App) -> App {
        App { pinned: self.pinned, budget_key: self.budget_key, ..app }
    }
}

/// What the record of an answer says of a key.
#[derive(Clone, Debug, Default)]
pub struct KeyName {
    id: String,
    label: String,
}

impl Caller {
    /// `None` for a key that is no bearer token, such as a link.
    pub fn of(key: Key) -> Option<Caller> {
        let terms = Terms::of(&key);
        let name = KeyName { id: key.id, label: key.label };
        match key.kind {
            KeyKind::Admin => Some(Caller::Admin(name)),
            KeyKind::Approver => Some(Caller::Approver(name, key.roles?)),
            KeyKind::App => Some(Caller::App(key.app?, terms)),
            KeyKind::Link | KeyKind::Session | KeyKind::Once => None,
        }
    }

    pub fn is_admin(&self) -> bool {
        matches!(self, Caller::Admin(_))
    }

    pub fn may_run(&self, app: &str) -> bool {
        self.is_admin() || matches!(self, Caller::App(own, _) if own == app)
    }

    /// The app as this caller may use it.
    pub fn pin(&self, app: App) -> App {
        if let Caller::App(_, terms) = self { terms.clone().bind(app) } else { app }
    }

    /// `None` unless it may answer, as staff, an approval that is `by` these.
    pub fn respondent_for(&self, by: &Roles) -> Option<Respondent> {
        match self.clone() {
            Caller::Admin(KeyName { id, label }) => Some(Respondent::Admin { key: id, name: label }),
            Caller::Approver(KeyName { id, label }, roles) if roles.overlaps(by) => {
                Some(Respondent::Approver { key: id, name: label })
            }
            Caller::Approver(..) | Caller::App(..) => None,
        }
    }

    /// An approver's.
    pub fn roles(&self) -> Option<Roles> {
        if let Caller::Approver(_, roles) = self { Some(roles.clone()) } else { None }
    }
}

impl Server {
    pub(crate) fn count_request(&self, who: &str) -> Result<()> {
        let refusal = || ApiError::too_many("this key has made too many requests", "requests_per_minute");
        self.rates.allow(who, self.settings.requests_per_minute).then_some(()).ok_or_else(refusal)
    }

    /// A session counts as the key that it was made from, or as an admin's if it came from the server's own link.
    pub(crate) async fn caller_or_operator(&self, method: &Method, headers: &HeaderMap) -> Result<Caller> {
        if !headers.contains_key(header::AUTHORIZATION)
            && let Some(session) = self.session(method, headers).await?
        {
            let Some(parent) = session.parent else {
                return Ok(Caller::Admin(KeyName { id: session.id, label: "sign-in link".into() }));
            };
            return self
                .store
                .read(move |db| db.key_by_id(&parent))
                .await?
                .and_then(Caller::of)
                .ok_or_else(unknown_key);
        }
        self.caller(headers).await
    }

    pub(crate) async fn caller(&self, headers: &HeaderMap) -> Result<Caller> {
        let given = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let (_, secret) = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| unauthorized("send `Authorization: Bearer KEY`"))?;
        let key = keys::find(&self.store, secret).await?.ok_or_else(unknown_key)?;
        let id = key.id.clone();
        let caller = Caller::of(key).ok_or_else(unknown_key)?;
        self.count_request(&id).map(|()| caller)
    }
}

pub fn unauthorized(message: &str) -> ApiError {
    ApiError::new(401, "unauthorized", message)
}

pub fn forbidden(message: &str) -> ApiError {
    ApiError::new(403, "forbidden", message)
}

fn unknown_key() -> ApiError {
    unauthorized("the key is not known, or has been revoked")
}

pub async fn require_key(State(server): State<Shared>, mut request: Request, next: Next) -> Result<Response> {
    let caller = server.caller_or_operator(request.method(), request.headers()).await?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub async fn require_admin(Extension(caller): Extension<Caller>, request: Request, next: Next) -> Result<Response> {
    if caller.is_admin() { Ok(next.run(request).await) } else { Err(forbidden("this needs an admin key")) }
}

pub async fn require_staff(Extension(caller): Extension<Caller>, request: Request, next: Next) -> Result<Response> {
    match caller {
        Caller::Admin(_) | Caller::Approver(..) => Ok(next.run(request).await),
        Caller::App(..) => Err(forbidden("this needs an approver's key, or an admin key")),
    }
}

pub async fn refuse_approvers(Extension(caller): Extension<Caller>, request: Request, next: Next) -> Result<Response> {
    match caller {
        Caller::Admin(_) | Caller::App(..) => Ok(next.run(request).await),
        Caller::Approver(..) => Err(forbidden("an approver's key reaches only /api/approvals")),
    }
}

/// The app that the key selects.
impl FromRequestParts<Shared> for App {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> Result<App> {
        match parts.extensions.get() {
            Some(caller @ Caller::App(name, _)) => {
                let app = server.public_app(name).await.map_err(|error| error.with_code(400, "app_unavailable"))?;
                Ok(caller.pin(app))
            }
            _ => Err(unauthorized("the key selects the app here, so it must be an app's key")),
        }
    }
}
