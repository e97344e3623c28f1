//! The templates. Everything that goes into one is escaped, unless the template marks it `safe`.

use std::sync::LazyLock;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::response::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use leat_core::lock;
use leat_core::{json, print};
use leat_diagram::Diagram;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde_json::json;

use crate::Shared;
use crate::auth::Caller;
use crate::error::ApiError;

/// A larger graph is not drawn on a page, which is rendered again and again.
const MOST_SHAPES: usize = 300;

/// How much of one value a page shows.
const MOST_CHARS: usize = 20_000;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name, ".html")))),*] };
}

const TEMPLATE_FILES: &[(&str, &str)] = &templates! {
    "base", "operator", "parts", "signin", "error", "apps", "app", "runs", "run", "playground", "approvals", "agents",
    "agent", "bases", "knowledge", "plans", "plan", "chat", "turn", "reply", "conversations", "conversation", "evals",
    "eval", "cost"
};

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut all = Environment::new();
    all.set_auto_escape_callback(|_| AutoEscape::Html);
    all.set_undefined_behavior(UndefinedBehavior::Chainable);
    all.add_filter("path", |text: String| String::from_iter(print::url_encoded(&text)));
    all.add_filter("markdown", |text: String| Value::from_safe_string(super::markdown::html(&text)));
    all.add_filter("ticks", |text: String| Value::from_safe_string(super::markdown::with_code(&text)));
    all.add_filter("duration", duration);
    all.add_filter("count", |number: usize, noun: String| print::count(number, &noun));
    all.add_filter("moment", |ms: i64| jiff::Timestamp::from_second(ms / 1000).unwrap_or_default().to_string());
    all.add_filter("json", |value: Value| serde_json::to_string(&value).unwrap_or_default());
    all.add_filter("shown", shown);
    all.add_filter("dollars", print::dollars);
    TEMPLATE_FILES.iter().for_each(|(name, text)| all.add_template(name, text).expect("the templates are tested"));
    all
});

fn shown(value: Value, most_chars: Option<usize>) -> String {
    let text = match value.as_str() {
        Some(text) => text.strip_prefix(json::MARK).unwrap_or(text).into(),
        None => json::unmark(serde_json::to_string_pretty(&value).unwrap_or_default()),
    };
    print::excerpt(&text, most_chars.unwrap_or(MOST_CHARS))
}

/// For a record that holds users' values. The filter `shown` gives its long whole numbers with every digit.
pub fn exact(record: &impl serde::Serialize) -> serde_json::Value {
    leat_core::Value::of(record).to_marked_json()
}

fn duration(ms: f64) -> String {
    match ms {
        ..1.0 => "<1 ms".into(),
        ..1000.0 => format!("{ms:.0} ms"),
        ..120_000.0 => format!("{:.1} s", ms / 1000.0),
        ..7_200_000.0 => format!("{:.0} min", ms / 60_000.0),
        _ => format!("{:.1} h", ms / 3_600_000.0),
    }
}

pub fn fragment(name: &str, context: serde_json::Value) -> Result<String, ApiError> {
    let rendered = TEMPLATES.get_template(name).and_then(|template| template.render(minijinja::value::Serde(context)));
    rendered.map_err(|error| ApiError::new(500, "internal_server_error", format!("the page cannot be made: {error:#}")))
}

pub fn drawn(diagram: &Diagram, name: &str) -> Option<String> {
    (diagram.count() <= MOST_SHAPES).then(|| diagram.svg(name, false))
}

/// A page for staff. [`frame`] renders it, with what every such page shows.
#[derive(Clone)]
pub struct View {
    name: &'static str,
    context: serde_json::Value,
}

pub type Page = Result<View, ErrorPage>;

pub fn page(name: &'static str, context: serde_json::Value) -> Page {
    Ok(View { name, context })
}

impl IntoResponse for View {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

pub async fn frame(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = next.run(request).await;
    let is_page =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    let error = response.extensions().get::<ApiError>().filter(|_| is_page);
    let error = error.map(|error| View { name: "error", context: json!(error) });
    let Some(View { name, mut context }) = response.extensions_mut().remove().or(error) else { return response };
    context["is_staff"] = json!(true);
    context["is_approver"] = json!(!caller.is_admin());
    context["settings_fault"] = json!(lock(&server.settings_fault).as_ref().filter(|_| caller.is_admin()));
    let Parts { status, extensions, .. } = response.into_parts().0;
    fragment(name, context).map(|html| (status, extensions, Html(html))).map_err(ErrorPage).into_response()
}

pub struct ErrorPage(ApiError);

impl<E: Into<ApiError>> From<E> for ErrorPage {
    fn from(error: E) -> ErrorPage {
        ErrorPage(error.into())
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let body = fragment("error", json!(self.0)).map(Html);
        (status, Extension(self.0), body).into_response()
    }
}
