//! What the library's errors mean for a retry, in words that say what came back.

use genai::Error;
use leat_core::effect::{Failure, FailureKind};
use leat_core::{Value, print};
use reqwest::header::HeaderMap;

use crate::Target;

pub fn failure(target: &Target, error: &Error) -> Failure {
    match error {
        Error::HttpError { status, body, headers, .. } => refusal(target, status.as_u16(), body, headers),
        Error::WebStream { error, .. } => match error.downcast_ref::<Error>() {
            Some(inner) => failure(target, inner),
            None => leat_net::transport_failure(&**error),
        },
        // The provider broke off a reply that it had begun, which it does when it is overloaded.
        Error::ChatResponse { body, .. } => {
            Failure::new(FailureKind::Transient, format!("the reply broke off: {}", complaint(&body.to_string())))
        }
        Error::StreamParse { serde_error, .. } => Failure::fatal(format!("the reply cannot be read: {serde_error}"))
            .hint("check the provider's `base_url` and `protocol`"),
        other => Failure::fatal(other.to_string()),
    }
}

pub fn refusal(target: &Target, status: u16, body: &str, headers: &HeaderMap) -> Failure {
    let hint = match (status, &target.key_env) {
        (401 | 403, Some(variable)) => Some(format!("check the key in {variable}")),
        (401 | 403, None) => Some(format!("add `key_env` under [providers.{}] in leat.toml", target.name.provider)),
        (300..=399 | 404, _) => Some("check the model's name, and the provider's base URL".to_owned()),
        _ => None,
    };
    // Before the body is cut short, which could leave a part of the key.
    let body =
        target.key.iter().filter(|key| key.len() >= 8).fold(body.to_owned(), |body, key| body.replace(key, "[key]"));
    let failure = Failure::new(FailureKind::of_status(status), format!("answered {status}: {}", complaint(&body)));
    Failure { hint, retry_after_ms: leat_net::retry_after_ms(headers), ..failure }
}

/// The message in an error's body, wherever the provider puts it.
fn complaint(body: &str) -> String {
    let json = Value::from_json(body).unwrap_or_default();
    let error = json.get("error").unwrap_or(&json);
    print::excerpt(error.get("message").unwrap_or(error).as_str().unwrap_or(body), 500)
}

pub fn name_the_model(target: &Target, failure: Failure) -> Failure {
    let address = target.base_url.as_deref().and_then(|url| url.split('/').nth(2)?.rsplit('@').next());
    let place = address.map(|host| format!(" at {host}")).unwrap_or_default();
    Failure { message: format!("model `{}`{place}: {}", target.name, failure.message), ..failure }
}
