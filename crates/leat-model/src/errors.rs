//! What a provider's error means: whether to try again and when, and what to tell the user.

use std::sync::LazyLock;

use leat_core::effect::{Cause, Failure, FailureKind};
use leat_core::print;
use regex::Regex;
use reqwest::header::HeaderMap;

use crate::Json;
use crate::routes::{Auth, Target};

pub enum Error {
    /// The provider said no. Another form of the call may do better.
    Provider(Box<ProviderError>),
    Other(Failure),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        Error::Other(failure)
    }
}

impl Error {
    pub fn into_failure(self, target: &Target) -> Failure {
        match self {
            Error::Provider(error) => error.into_failure(target),
            Error::Other(failure) => failure,
        }
    }
}

pub struct ProviderError {
    /// For an error in a stream, the status that it stands for.
    pub status: u16,
    pub message: String,
    /// The parameter at fault, where the provider names it apart.
    pub param: String,
    in_stream: bool,
    /// The whole body in lower case, since its codes stand in different places.
    body: String,
    retry_after_ms: Option<u64>,
}

/// How providers say that a prompt is past the model's context.
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "maximum prompt length",
    "input is too long",
    "input tokens exceed",
    "input token count",
    "maximum allowed input length",
    "range of input length",
    "exceeded model token limit",
    "reduce the length of the messages",
    "request_too_large",
    "request too large",
];

/// How they say that money or a day's allowance has run out. The words "quota" and "billing" would not do, since they
/// come with limits for the minute too.
const EXHAUSTED: &[&str] = &[
    "insufficient_quota",
    "exceeded_current_quota",
    "credit_balance",
    "credit balance",
    "insufficient balance",
    "available credits",
    "spend_limit",
    "usage_limit",
    "billing_hard_limit",
    "billing_not_active",
    "perday",
    "per day",
    "per-day",
];

const FILTERED: &[&str] = &["content_filter", "content_policy_violation", "data_inspection_failed", "invalid_prompt"];

/// The statuses of errors that a stream gives only a name for.
const STATUSES: &[(&str, u16)] = &[
    // The model wrote a bad call, and may not next time.
    ("tool_use_failed", 500),
    ("rate_limit", 429),
    ("throttling", 429),
    ("invalid_request", 400),
    ("validationexception", 400),
    ("authentication_error", 401),
    ("permission_error", 403),
];

static DELAY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:retrydelay"[ :]*"|(?:try again|retry) (?:in|after) )((?:[0-9.]+ ?(?:ms|h|m|s)[a-z]*)+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A number with commas between its thousands, or a word.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]{1,3}(?:,[0-9]{3})+(?-u:\b)|[A-Za-z0-9_-]+").expect("the pattern is valid"));

/// How Anthropic, vLLM and OpenAI say that the prompt and `max_tokens` together are past the context.
static SUMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?<prompt>[0-9]+) \+ [0-9]+ > (?<context>[0-9]+)",
        r"[0-9]+ > (?<context>[0-9]+) - (?<prompt>[0-9]+)",
        r"context length is (?<context>[0-9]+) tokens.*\((?<prompt>[0-9]+) in the messages",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// Where a prompt leaves less than this for the reply, it is the prompt that has to give way.
const LEAST_ROOM: u64 = 1024;

impl ProviderError {
    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Error {
        let json = serde_json::from_str(body).unwrap_or_default();
        let mut error = ProviderError::new(status, &json, body);
        let in_ms = headers.get("retry-after-ms").and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
        error.retry_after_ms = in_ms.map(|ms| ms as u64).or(leat_net::retry_after_ms(headers)).or(error.retry_after_ms);
        Error::Provider(error.into())
    }

    /// An event that came after the status 200.
    pub fn in_stream(event: &Json) -> Error {
        let mut error = ProviderError::new(500, event, &event.to_string());
        let named = STATUSES.iter().find(|(name, _)| error.body.contains(name)).map(|(_, status)| *status);
        let given = ["code", "status_code"].iter().find_map(|key| inner(event)[key].as_u64());
        let given = given.and_then(|status| u16::try_from(status).ok()).filter(|status| (400..600).contains(status));
        let implied = [(TOO_LONG, 400), (EXHAUSTED, 429)].into_iter().find(|(phrases, _)| error.says(phrases));
        error.status = named.or(given).or(implied.map(|(_, status)| status)).unwrap_or(500);
        error.in_stream = true;
        Error::Provider(error.into())
    }

    fn new(status: u16, json: &Json, body: &str) -> ProviderError {
        let lower_case = body[..body.floor_char_boundary(1 << 16)].to_lowercase();
        let delay = DELAY.captures(&lower_case).and_then(|found| found[1].parse::<jiff::SignedDuration>().ok());
        ProviderError {
            status,
            message: message(json).unwrap_or_else(|| body.trim().to_owned()),
            param: inner(json)["param"].as_str().unwrap_or_default().to_owned(),
            in_stream: false,
            retry_after_ms: delay.and_then(|delay| delay.as_millis().try_into().ok()),
            body: lower_case,
        }
    }

    fn says(&self, any: &[&str]) -> bool {
        any.iter().any(|phrase| self.body.contains(phrase))
    }

    /// Some servers give this with a 500, and OpenAI with a 429 where a prompt alone is past the limit for a minute.
    pub fn is_too_long(&self) -> bool {
        self.status == 413 || self.says(TOO_LONG)
    }

    /// The tokens that the prompt leaves for a reply, where it fits and `max_tokens` does not.
    pub fn room_for_reply(&self) -> Option<u64> {
        let sum = SUMS.iter().find_map(|pattern| pattern.captures(&self.message))?;
        let context: u64 = sum["context"].parse().ok()?;
        context.checked_sub(sum["prompt"].parse().ok()?).filter(|room| *room >= LEAST_ROOM)
    }

    /// The part of the prompt that may fit, where the error gives its size and the limit.
    pub fn share_that_fits(&self) -> Option<f64> {
        let mut sizes: Vec<_> = numbers(&self.message).collect();
        sizes.sort_unstable();
        sizes.dedup();
        let &[.., limit, size] = sizes.as_slice() else { return None };
        Some(limit as f64 / size as f64)
    }

    pub fn into_failure(self, target: &Target) -> Failure {
        // Before the message is cut short, which could leave a part of the key.
        let said = match &target.auth {
            Auth::Key { key, .. } if key.len() >= 8 => self.message.replace(key, "[key]"),
            _ => self.message.clone(),
        };
        let said = print::excerpt(&said, 500);
        let message = if self.in_stream {
            format!("the reply broke off: {said}")
        } else {
            format!("answered {}: {said}", self.status)
        };
        if self.is_too_long() {
            return Failure::fatal(message).hint(target.protocol.too_long_hint());
        }
        if self.status == 402 || (self.status < 500 && self.says(EXHAUSTED)) {
            let hint = "the account's credit or allowance has run out; see its plan and billing";
            return Failure::fatal(message).hint(hint).caused_by(Cause::Provider);
        }
        if self.says(FILTERED) {
            return Failure::fatal(message).caused_by(Cause::ContentFilter);
        }
        let kind = match FailureKind::of_status(self.status) {
            // Bedrock's word for a model that failed.
            _ if self.status == 424 => FailureKind::Transient,
            kind => kind,
        };
        Failure {
            hint: self.hint(target),
            retry_after_ms: self.retry_after_ms,
            cause: (!matches!(self.status, 400 | 422)).then_some(Cause::Provider),
            ..Failure::new(kind, message)
        }
    }

    fn hint(&self, target: &Target) -> Option<String> {
        Some(match (self.status, &target.auth) {
            (401 | 403, Auth::Key { variable, .. }) => format!("check the key in {variable}"),
            (401 | 403, Auth::Cloud(_)) => "check the credentials, and that they may use this model".into(),
            (401 | 403, Auth::None(Some(variable))) => format!("set {variable} in the environment or in `.env`"),
            (401 | 403, _) => format!("add `key_env` under [providers.{}] in leat.toml", target.name.provider),
            (300..=399 | 404, _) => "check the model's name, and the provider's base URL".into(),
            _ if self.says(&["inference profile"]) => "put `geo.` or `global.` before the model's name".into(),
            _ => return None,
        })
    }
}

/// The object that describes the error. Google puts the whole body in a list at times.
fn inner(json: &Json) -> &Json {
    let json = json.get(0).unwrap_or(json);
    json.get("error").filter(|error| !error.is_null()).unwrap_or(json)
}

fn message(json: &Json) -> Option<String> {
    let error = inner(json);
    let said = ["message", "Message", "detail"].iter().find_map(|key| error.get(key)).unwrap_or(error);
    let said = match said {
        Json::Null => return None,
        Json::String(text) => text.clone(),
        other => other.to_string(),
    };
    // OpenRouter passes on the error of the provider behind it, as JSON or as text.
    let raw = match &error["metadata"]["raw"] {
        Json::String(raw) => serde_json::from_str(raw).ok().and_then(|raw| message(&raw)).or(Some(raw.clone())),
        raw => message(raw),
    };
    Some(raw.map_or(said.clone(), |raw| format!("{said}: {raw}")))
}

/// The counts of tokens in a message. Small numbers and the dates in models' names are none.
pub fn numbers(message: &str) -> impl Iterator<Item = u64> {
    let words = WORD.find_iter(message).map(|word| word.as_str().replace(',', ""));
    words.filter_map(|word| word.parse().ok()).filter(|number| (256..20_000_000).contains(number))
}

/// A connection that failed, or went silent.
pub fn outage(failure: Failure) -> Failure {
    failure.caused_by(Cause::Provider)
}

pub fn unreadable(cause: impl std::fmt::Display) -> Failure {
    outage(Failure::fatal(format!("the reply cannot be read: {cause}")))
        .hint("check the model's name, and the provider's `base_url` and `protocol`")
}

pub fn too_large(limit: usize) -> Failure {
    outage(Failure::fatal(format!("the reply is larger than {limit} bytes")))
        .hint(leat_core::limits::raise("response_bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(status: u16, body: &str) -> ProviderError {
        let Error::Provider(error) = ProviderError::of_response(status, &HeaderMap::new(), body) else { panic!() };
        *error
    }

    #[test]
    fn a_delay_is_found_wherever_it_is_put() {
        for (body, ms) in [
            (r#"{"error": {"message": "Busy", "details": [{"@type": "RetryInfo", "retryDelay": "34s"}]}}"#, 34_000),
            (r#"{"error": {"message": "Limit 6000. Please try again in 1m2.5s."}}"#, 62_500),
            (r#"{"error": {"message": "Please try again in 20ms. Visit the docs."}}"#, 20),
            (r#"{"error": {"message": "Please retry after 6 seconds."}}"#, 6000),
        ] {
            assert_eq!(parsed(429, body).retry_after_ms, Some(ms), "{body}");
        }
        assert_eq!(parsed(429, "try again in a while").retry_after_ms, None);
    }

    #[test]
    fn the_share_that_fits_follows_from_the_two_sizes() {
        let share = |message: &str| parsed(400, message).share_that_fits();
        assert_eq!(share("prompt is too long for claude-3-20240307: 400,000 tokens > 200000 maximum"), Some(0.5));
        assert_eq!(share("maximum context length is 4000. You asked for 8000 (7000 and 1000)"), Some(0.875));
        assert_eq!(share("Input is too long for requested model."), None);
    }
}
