//! A reply as it came, and what its headers say of it.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use leat_core::effect::HttpResponse;
use leat_core::{Map, Value, charset};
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

    pub fn text(&self) -> Cow<'_, str> {
        let media_type = self.media_type();
        let in_header = media_type.as_ref().and_then(|it| it.get_param(mime::CHARSET)).map(|it| it.as_str());
        let of_json = media_type.as_ref().filter(|it| it.essence_str().ends_with("json")).map(|_| "utf-8");
        charset::decode(&self.bytes, in_header.or(of_json).or_else(|| charset::declared_in_markup(&self.bytes)))
    }

    /// Whether a browser would save it as a file, even if it is text.
    pub fn is_download(&self) -> bool {
        let disposition = self.headers.get(header::CONTENT_DISPOSITION).map(|it| it.as_bytes().to_ascii_lowercase());
        let kinds = ["csv", "tab-separated-values", "rtf", "vnd.ms-excel", "msword", "octet-stream"];
        let is_document = |it: mime::Mime| kinds.contains(&it.subtype().as_str());
        !self.bytes.is_empty()
            && (disposition.is_some_and(|it| it.starts_with(b"attachment"))
                || self.media_type().is_some_and(is_document))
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
            (_, kind) if kind.ends_with("javascript") => false,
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

    /// With its body as text, and the `files` that were made of it.
    pub fn response(&self, files: Vec<Value>) -> HttpResponse {
        let joined = |name| {
            let values: Vec<_> =
                self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
            Value::from(values.join(", "))
        };
        let headers: Map = self.headers.keys().map(|name| (name.as_str().into(), joined(name))).collect();
        HttpResponse {
            status: self.status,
            headers,
            body: self.text().into(),
            files,
            retry_after_ms: retry_after_ms(&self.headers),
        }
    }
}

/// `Retry-After`, which is a number of seconds or a date.
pub fn retry_after_ms(headers: &HeaderMap) -> Option<u64> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let wait = seconds.or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok())?;
    Some(wait.as_millis().try_into().unwrap_or(u64::MAX))
}
