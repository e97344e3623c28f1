//! Dify's service API. The key selects the app, and `user` scopes what is seen.

mod about;
mod conversations;
pub mod datasets;
mod events;
mod feedback;
mod forms;
mod messages;
mod records;
mod runs;
mod uploads;

use axum::Json;
use leat_core::Map;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

pub use self::about::control;
use crate::error::{ApiError, Result};
use crate::router::Routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(runs::run_workflow))
        .routes(routes!(runs::chat))
        .routes(routes!(runs::complete))
        .routes(routes!(runs::stop_workflow))
        .routes(routes!(runs::stop_chat))
        .routes(routes!(runs::stop_completion))
        .routes(routes!(runs::reopen))
        .routes(routes!(records::run))
        .routes(routes!(records::logs))
        .routes(routes!(records::file))
        .routes(routes!(about::parameters))
        .routes(routes!(about::info))
        .routes(routes!(about::meta))
        .routes(routes!(about::site))
        .routes(routes!(uploads::upload))
        .routes(routes!(uploads::preview))
        .routes(routes!(conversations::list))
        .routes(routes!(conversations::rename))
        .routes(routes!(conversations::delete))
        .routes(routes!(conversations::variables))
        .routes(routes!(messages::list))
        .routes(routes!(messages::suggested))
        .routes(routes!(feedback::give))
        .routes(routes!(feedback::list))
        .routes(routes!(forms::show, forms::submit))
}

#[derive(Default, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
struct User {
    /// A name of the caller's choosing.
    user: Option<String>,
}

impl User {
    fn name(&self) -> &str {
        self.user.as_deref().unwrap_or_default()
    }

    fn required(&self) -> Result<&str> {
        Some(self.name()).filter(|name| !name.is_empty()).ok_or_else(|| ApiError::invalid("`user` is required"))
    }
}

/// Clients send null for what they leave out.
#[derive(Default, ToSchema)]
#[schema(value_type = Option<Object>)]
pub struct Inputs(pub Option<Map>);

/// From their text, so that long whole numbers keep their digits.
impl<'de> Deserialize<'de> for Inputs {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Inputs, D::Error> {
        let text = Box::<serde_json::value::RawValue>::deserialize(deserializer)?;
        leat_core::json::read(text.get().as_bytes()).map(Inputs).map_err(serde::de::Error::custom)
    }
}

/// A body in which long whole numbers are marked.
fn exact(body: &Value) -> axum::response::Response {
    let headers = [(axum::http::header::CONTENT_TYPE, "application/json")];
    axum::response::IntoResponse::into_response((headers, leat_core::json::unmark(body.to_string())))
}

fn success() -> Json<Value> {
    Json(json!({ "result": "success" }))
}

fn seconds(ms: i64) -> i64 {
    ms / 1000
}

/// Where the files of a run are fetched.
pub fn files_of(run_id: &str) -> String {
    format!("/v1/workflows/run/{run_id}/files/")
}
