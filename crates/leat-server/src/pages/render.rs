//! The templates. Everything that goes into one is escaped, unless the template marks it `safe`.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use leat_core::print;
use leat_diagram::Diagram;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde_json::json;

use crate::error::ApiError;

/// A larger graph is not drawn on a page, which is rendered again and again.
const MOST_SHAPES: usize = 300;

/// How much of one value a page shows.
const MOST_CHARS: usize = 20_000;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name, ".html")))),*] };
}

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
    all.add_filter("shown", |value: Value| {
        print::excerpt(
            &value.as_str().map_or_else(|| serde_json::to_string_pretty(&value).unwrap_or_default(), Into::into),
            MOST_CHARS,
        )
    });
    let named = templates![
        "base",
        "operator",
        "parts",
        "signin",
        "error",
        "apps",
        "app",
        "runs",
        "run",
        "approvals",
        "agents",
        "agent",
        "bases",
        "knowledge",
        "plans",
        "plan",
        "chat",
        "reply"
    ];
    named.into_iter().for_each(|(name, text)| all.add_template(name, text).expect("the templates are tested"));
    all
});

pub fn duration(ms: f64) -> String {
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

pub type Page = Result<Html<String>, ErrorPage>;

pub fn page(name: &str, context: serde_json::Value) -> Page {
    Ok(Html(fragment(name, context)?))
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
        (status, axum::Extension(self.0), body).into_response()
    }
}
