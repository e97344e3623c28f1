//! A reply as it came, and what its headers say of it.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use leat_core::effect::HttpResponse;
use leat_core::{Map, Value};
use reqwest::header::{self, HeaderMap};
use url::Url;

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// Where the redirects ended.
    pub url: Url,
}

impl Reply {
    pub fn media_type(&self) -> Option<mime::Mime> {
        self.headers.get(header::CONTENT_TYPE)?.to_str().ok()?.parse().ok()
    }

    /// Decoded by the charset that it declares, or else as UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        let declared =
            || encoding_rs::Encoding::for_label(self.media_type()?.get_param(mime::CHARSET)?.as_str().as_bytes());
        declared().unwrap_or(encoding_rs::UTF_8).decode(&self.bytes).0
    }

    /// Whether it would be ruined by being read as text.
    pub fn is_binary(&self) -> bool {
        let media_type = self.media_type();
        let essence = media_type.as_ref().map_or("", |it| it.essence_str());
        match essence.split_once('/').unwrap_or_default() {
            _ if self.bytes.is_empty() => false,
            ("image" | "audio" | "video", _) | (_, "pdf") => true,
            ("text", _) => false,
            (_, kind) if kind.ends_with("json") || kind.ends_with("xml") => false,
            _ => self.bytes.contains(&0) || str::from_utf8(&self.bytes).is_err(),
        }
    }

    /// The name that it suggests for itself, or else the last part of its path.
    pub fn file_name(&self) -> String {
        let disposition =
            self.headers.get(header::CONTENT_DISPOSITION).map(|it| String::from_utf8_lossy(it.as_bytes()));
        let after =
            |key: &str| Some(disposition.as_ref()?.split_once(key)?.1.split(';').next()?.trim().trim_matches('"'));
        let encoded = after("filename*=").and_then(|it| it.rsplit('\'').next());
        let name = encoded.or(after("filename=")).unwrap_or(self.url.path());
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        name.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).unwrap_or("file").to_owned()
    }

    /// With its body as text, or with the `files` that stand for it.
    pub fn response(&self, files: Vec<Value>) -> HttpResponse {
        let joined = |name| {
            let values: Vec<_> =
                self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
            Value::from(values.join(", "))
        };
        let headers: Map = self.headers.keys().map(|name| (name.as_str().into(), joined(name))).collect();
        let body = if files.is_empty() { self.text().into() } else { "".into() };
        HttpResponse { status: self.status, headers, body, files, retry_after_ms: retry_after_ms(&self.headers) }
    }
}

/// `Retry-After`, which is a number of seconds or a date.
pub fn retry_after_ms(headers: &HeaderMap) -> Option<u64> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let wait = seconds.or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok())?;
    Some(wait.as_millis().try_into().unwrap_or(u64::MAX))
}
