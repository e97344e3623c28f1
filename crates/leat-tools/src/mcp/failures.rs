//! What an error of the MCP library means for a retry, in words that name its cause.

use std::{fmt, io};

use leat_core::effect::{Failure, FailureKind};
use leat_core::print;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

/// A failure of leat's own, on its way through the library.
#[derive(Debug)]
struct Carried(Failure);

impl std::error::Error for Carried {}

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

pub fn carried(failure: Failure) -> StreamableHttpError<reqwest::Error> {
    io::Error::other(Carried(failure)).into()
}

pub fn timed_out(kind: FailureKind, seconds: u64) -> Failure {
    Failure::new(kind, format!("timed out after {seconds} s without a reply"))
        .hint("to wait longer, raise its `timeout_seconds` in leat.toml")
}

pub fn of_handshake(error: &ClientInitializeError) -> Failure {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_handshake(fallback),
        ClientInitializeError::TransportError { error, .. } => match of_transport(error) {
            // No tool has been called yet.
            failure if failure.kind == FailureKind::Transient => Failure { kind: FailureKind::Unsent, ..failure },
            failure => failure,
        },
        other => Failure::new(FailureKind::Unsent, format!("could not connect: {}", brief(other)))
            .hint("check that it is an MCP server"),
    }
}

pub fn of_request(error: &ServiceError) -> Failure {
    match error {
        ServiceError::McpError(error) => {
            Failure::new(FailureKind::Fault, format!("it refused: {}", brief(&error.message)))
        }
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed | ServiceError::Cancelled { .. } | ServiceError::Timeout { .. } => {
            Failure::new(FailureKind::Transient, "the connection ended before the reply")
                .hint("the server may have crashed; the next call connects again")
        }
        other => Failure::fatal(format!("its reply cannot be used: {}", brief(other))),
    }
}

fn of_transport(error: &DynamicTransportError) -> Failure {
    const CHECK_URL: &str = "check that `url` is exactly its streamable HTTP endpoint, which often ends in `/mcp`";
    const CHECK_KEY: &str = "check the credentials in its `headers`, or the client and scope in its `oauth`";
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Io(error))
            if let Some(Carried(failure)) = error.get_ref().and_then(|inner| inner.downcast_ref()) =>
        {
            failure.clone()
        }
        Some(StreamableHttpError::Client(error)) => leat_net::transport_failure(error),
        Some(StreamableHttpError::HttpStatus(error)) => {
            let wait = error.retry_after.iter().filter_map(|it| Some((RETRY_AFTER, it.parse().ok()?)));
            let failure = Failure::new(FailureKind::of_status(error.status), format!("it answered {}", error.status));
            Failure {
                retry_after_ms: leat_net::retry_after_ms(&wait.collect::<HeaderMap>()),
                ..failure.hint("try again later")
            }
        }
        // Statuses other than 429 and 5xx come only as text.
        Some(StreamableHttpError::UnexpectedServerResponse(said))
            if said.starts_with("HTTP 401") || said.starts_with("HTTP 403") =>
        {
            Failure::fatal(format!("it refused access: {}", brief(said).trim_end_matches(':'))).hint(CHECK_KEY)
        }
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            Failure::fatal("it refused access").hint(CHECK_KEY)
        }
        Some(
            error @ (StreamableHttpError::UnexpectedContentType(_) | StreamableHttpError::UnexpectedServerResponse(_)),
        ) => Failure::fatal(brief(error)).hint(CHECK_URL),
        Some(
            error @ (StreamableHttpError::ReservedHeaderConflict(_) | StreamableHttpError::ResponseBodyTooLarge { .. }),
        ) => Failure::fatal(brief(error)),
        _ => Failure::new(FailureKind::Transient, format!("the connection was lost: {}", brief(&error.error))),
    }
}

fn brief(error: &impl ToString) -> String {
    print::excerpt(&error.to_string(), 500)
}
