//! Who is on a chat page: a visitor with a shared link, or an operator at `/chat/@APP`.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use leat_core::expr::Root;
use leat_core::input::Input;
use leat_core::step::Step;
use leat_core::{Map, Node, Value, map, print};
use leat_store::KeyKind;

use super::words::{self, Words};
use crate::apps::App;
use crate::auth::{Terms, unauthorized};
use crate::error::{ApiError, Result};
use crate::pages::apps::is_on_form;
use crate::pages::render::ErrorPage;
use crate::sessions::{cookie, require_own_page};
use crate::{Server, Shared, keys};

pub const VISITOR: &str = "leat_visitor";

/// A poll is one small query, so a link may have this many for each of its other requests.
const POLLS_PER_REQUEST: u32 = 20;

pub struct Visit {
    pub app: App,
    pub user: String,
    /// The page's own path.
    pub base: String,
    /// The cookie of a visitor, who has no other name.
    pub visitor: Option<String>,
    pub words: &'static Words,
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> std::result::Result<Visit, Response> {
        let is_from_script = parts.headers.contains_key("x-leat-page");
        let words = words::of(&parts.headers);
        let refusal = |error: ApiError| {
            let error = ApiError { message: words.get(&error.message).cloned().unwrap_or(error.message), ..error };
            if is_from_script { error.into_response() } else { ErrorPage::from(error).into_response() }
        };
        Visit::of(parts, server).await.map_err(refusal)
    }
}

impl Visit {
    /// The message of an error that a visitor may see is the key of one of the page's words.
    async fn of(parts: &mut Parts, server: &Shared) -> Result<Visit> {
        let named = Path::<HashMap<String, String>>::from_request_parts(parts, server).await;
        let door =
            named.ok().and_then(|Path(mut named)| named.remove("door")).ok_or_else(|| ApiError::not_found("page"))?;
        let gone = || unauthorized("link_is_gone");
        let (app, visitor) = match door.strip_prefix('@') {
            Some(name) if server.caller_or_operator(&parts.method, &parts.headers).await?.is_admin() => {
                (server.app(name).await?, None)
            }
            Some(_) => return Err(gone()),
            None => {
                let link =
                    keys::find(&server.store, &door).await?.filter(|key| key.kind == KeyKind::Link).ok_or_else(gone)?;
                require_own_page(&parts.method, &parts.headers)?;
                let known = cookie(&parts.headers, VISITOR)
                    .filter(|it| it.len() == 32 && it.bytes().all(|byte| byte.is_ascii_hexdigit()));
                server.count_visit(&link.id, known, parts)?;
                let terms = Terms::of(&link);
                let app = server.public_app(&link.app.unwrap_or_default()).await;
                let app = app.map_err(|_| ApiError::new(404, "not_found", "unavailable"))?;
                (terms.bind(app), Some(known.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), Into::into)))
            }
        };
        // The name is shown to operators, so it must not be the cookie itself.
        let user =
            visitor.as_ref().map_or("operator".into(), |cookie| format!("visitor-{}", &print::sha256(cookie)[..24]));
        let base = format!("/chat/{}", String::from_iter(print::url_encoded(&door)));
        app.is_chat()
            .then_some(Visit { app, user, base, visitor, words: words::of(&parts.headers) })
            .ok_or_else(|| ApiError::not_found("chat"))
    }

    pub fn is_operator(&self) -> bool {
        self.visitor.is_none()
    }

    pub fn takes_attachments(&self) -> bool {
        let flow = &self.app.flow;
        flow.agent.is_some()
            || flow.graph.nodes.iter().flat_map(Node::refs).any(|it| it.root == Root::Sys && &*it.field == "files")
    }

    pub fn takes_files(&self) -> bool {
        let graph = &self.app.flow.graph;
        let asked = graph.nodes.iter().flat_map(|node| match &node.step {
            Step::Approval(approval) if approval.by.has_user() => &approval.fields[..],
            _ => &[],
        });
        self.takes_attachments() || graph.inputs.iter().chain(asked).any(|input| input.ty.holds_files())
    }
}

/// Only what a form of these inputs could have sent.
pub fn form_inputs(declared: &[Input], mut given: Map) -> Map {
    let on_form = declared.iter().filter(|input| is_on_form(input) && !input.hidden);
    let taken = on_form.filter_map(|input| Some((input, given.swap_remove(&input.name)?)));
    taken
        .map(|(input, value)| (input.name.clone(), if input.ty.holds_files() { uploads_only(&value) } else { value }))
        .collect()
}

impl Server {
    /// Applies the rate limits. A request over the visitor's limit does not count against the link's. The link counts
    /// writes, reads and polls separately, since anyone can load pages as a new visitor.
    fn count_visit(&self, link: &str, visitor: Option<&str>, request: &Parts) -> Result<()> {
        let is_poll = request.uri.path().ends_with("/waiting");
        let link = if is_poll { &format!("{link} polls") } else { link };
        let ceiling =
            self.settings.link_requests_per_minute.saturating_mul(if is_poll { POLLS_PER_REQUEST } else { 1 });
        let own = self.settings.visitor_requests_per_minute.min(ceiling);
        let method = &request.method;
        let refusal = |message| Err(ApiError::new(429, "too_many_requests", message));
        if visitor.is_some_and(|visitor| !self.rates.allow(&format!("{link} {visitor}"), own)) {
            return refusal("too_quick");
        }
        if !self.rates.allow(&format!("{link} {}", if method.is_safe() { "reads" } else { "writes" }), ceiling) {
            return refusal("busy");
        }
        Ok(())
    }
}

/// Without any URL, which the server would fetch.
pub fn uploads_only(files: &Value) -> Value {
    match files {
        Value::Array(each) => each.iter().map(uploads_only).collect(),
        Value::Null => Value::Null,
        file => map! { "upload_file_id" => file.get("upload_file_id").cloned().unwrap_or_default() }.into(),
    }
}
