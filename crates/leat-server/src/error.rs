//! Errors, in the shape that Dify gives them: `code`, `message` and `status`.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use leat_core::Status;
use leat_project::{Problem, ProblemKind, RunError};
use leat_runtime::agents::AgentError;
use leat_runtime::runs::Rejection;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ApiError {
    pub code: &'static str,
    pub message: String,
    pub status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

pub type Result<T> = std::result::Result<T, ApiError>;

impl ApiError {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> ApiError {
        ApiError { code, message: message.into(), status, hint: None }
    }

    pub fn invalid(message: impl Into<String>) -> ApiError {
        ApiError::new(400, "invalid_param", message)
    }

    /// Also for what is someone else's.
    pub fn not_found(what: &str) -> ApiError {
        ApiError::new(404, "not_found", format!("there is no such {what}"))
    }

    pub fn too_many(message: &str, setting: &str) -> ApiError {
        ApiError::new(429, "too_many_requests", message).raise(setting)
    }

    pub fn too_large() -> ApiError {
        ApiError::new(413, "file_too_large", "the request's body is too large").raise("body_bytes")
    }

    pub fn too_many_values(most: usize) -> ApiError {
        ApiError::new(413, "file_too_large", format!("the request's body holds more than {most} values"))
            .raise("body_values")
    }

    fn raise(self, setting: &str) -> ApiError {
        ApiError { hint: Some(format!("to allow more, raise `{setting}` under [serve] in leat.toml")), ..self }
    }

    /// For the refusals of the framework, which are plain text.
    pub fn of_status(status: StatusCode, said: &str) -> ApiError {
        let message = if said.is_empty() { status.canonical_reason().unwrap_or_default() } else { said };
        match status.as_u16() {
            400 | 422 => ApiError::invalid(message),
            404 => ApiError::not_found("route"),
            405 => ApiError::new(405, "method_not_allowed", message),
            413 => ApiError::too_large(),
            other @ ..500 => ApiError::new(other, "bad_request", message),
            other => ApiError::new(other, "internal_server_error", message),
        }
    }

    pub fn of_run(code: &'static str, error: &RunError) -> ApiError {
        ApiError { hint: error.hint.clone(), ..ApiError::new(400, code, &*error.message) }
    }

    pub fn with_code(self, status: u16, code: &'static str) -> ApiError {
        ApiError { status, code, ..self }
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> ApiError {
        match rejection {
            Rejection::Closing => ApiError::new(503, "app_unavailable", "the server is shutting down"),
            Rejection::TooManyRuns => ApiError::too_many("too many runs are under way", "max_runs"),
            Rejection::NoSuchRun => ApiError::not_found("run"),
            Rejection::NoSuchApproval => ApiError::not_found("form"),
            Rejection::ApprovalExpired => {
                ApiError::new(412, "human_input_form_expired", "the time for this form has run out")
            }
            Rejection::ApprovalClosed => {
                ApiError::new(412, "human_input_form_submitted", "this form has been answered or withdrawn")
            }
            Rejection::BadAnswer(problem) => ApiError::from(problem).with_code(400, "invalid_form_data"),
            Rejection::NotSetUp(problem) => ApiError::from(problem).with_code(400, "provider_not_initialize"),
            Rejection::Conflict(problem) => ApiError::from(problem).with_code(409, "conflict"),
            Rejection::StopPending => {
                ApiError::new(503, "app_unavailable", "the run will stop as soon as a worker comes to it")
            }
            Rejection::Other(problem) => problem.into(),
        }
    }
}

/// The status that a list of runs is asked for by. An empty one is any.
pub fn status_filter(asked: Option<&str>) -> Result<Option<Status>> {
    asked.filter(|text| !text.is_empty()).map(|text| text.parse().map_err(ApiError::invalid)).transpose()
}

/// Hints about flags mean nothing to a client.
impl From<Problem> for ApiError {
    fn from(Problem { kind, error }: Problem) -> ApiError {
        let hint = error.hint.filter(|hint| !hint.contains("`-"));
        let error = if kind == ProblemKind::Invalid {
            ApiError::invalid(error.message)
        } else {
            ApiError::new(500, "internal_server_error", error.message)
        };
        ApiError { hint, ..error }
    }
}

impl From<AgentError> for ApiError {
    fn from(error: AgentError) -> ApiError {
        match error {
            AgentError::NotFound(problem) => ApiError::from(problem).with_code(404, "not_found"),
            AgentError::Stale(problem) => ApiError::from(problem).with_code(412, "precondition_failed"),
            AgentError::Other(problem) => problem.into(),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let extra = match self.status {
            401 => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            429 | 503 => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        // The router finds it there, to log it or to give it another API's shape.
        (status, extra, axum::Extension(self.clone()), Json(self)).into_response()
    }
}
