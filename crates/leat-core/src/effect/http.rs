//! HTTP requests and their replies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::value::{Map, Name, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    Get,
    Post,
    Put,
    Patch,
    Delete,
    Head,
    Options,
}

impl Method {
    pub const ALL: [Method; 6] = [Method::Get, Method::Post, Method::Put, Method::Patch, Method::Delete, Method::Head];

    pub fn name(self) -> &'static str {
        match self {
            Method::Get => "GET",
            Method::Post => "POST",
            Method::Put => "PUT",
            Method::Patch => "PATCH",
            Method::Delete => "DELETE",
            Method::Head => "HEAD",
            Method::Options => "OPTIONS",
        }
    }

    /// Whether sending it twice does no more than sending it once.
    pub fn is_idempotent(self) -> bool {
        !matches!(self, Method::Post | Method::Patch)
    }
}

/// In seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    pub connect: u64,
    pub read: u64,
    pub write: u64,
    /// For the whole request, with its redirects and its reply.
    pub total: Option<std::time::Duration>,
}

impl Timeouts {
    /// A timeout that is left out gets the default, and 0 means a long one.
    pub fn from_seconds(connect: Option<u64>, read: Option<u64>, write: Option<u64>) -> Timeouts {
        const YEAR: u64 = 365 * 24 * 3600;
        let choose =
            |given: Option<u64>, usual, long| given.map_or(usual, |it| if it == 0 { long } else { it.min(YEAR) });
        Timeouts {
            connect: choose(connect, 10, 300),
            read: choose(read, 60, 600),
            write: choose(write, 20, 600),
            total: None,
        }
    }
}

impl Default for Timeouts {
    fn default() -> Timeouts {
        Timeouts::from_seconds(None, None, None)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HttpRequest {
    pub method: Method,
    pub url: String,
    pub headers: Vec<(Name, Arc<str>)>,
    pub body: Option<HttpBody>,
    #[serde(skip)]
    pub timeouts: Timeouts,
    /// The host was written by the flow's author, so it may be a private one.
    #[serde(skip)]
    pub trusted_host: bool,
    /// It is to be sent with a token that these get.
    #[serde(skip)]
    pub oauth: Option<Box<ClientCredentials>>,
}

/// What OAuth's client credentials grant needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClientCredentials {
    pub token_url: String,
    /// The host of `token_url` is the author's choice, so it may be a private one.
    pub trusted_host: bool,
    pub client_id: String,
    pub client_secret: String,
    pub scope: Option<String>,
    /// What the token is for (RFC 8707).
    pub resource: Option<String>,
}

/// `GET https://host/path`, without the query, which is often long and sometimes private.
impl std::fmt::Display for HttpRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method.name(), self.url.split('?').next().unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HttpBody {
    Text(Arc<str>),
    Json(Value),
    Form(Vec<(Name, Arc<str>)>),
    /// Each value is text or a file. The runtime makes `Bytes` of it.
    Multipart(Vec<(Name, Value)>),
    /// The runtime makes `Bytes` of it.
    File(crate::file::File),
    Bytes {
        media_type: Name,
        bytes: Arc<[u8]>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HttpResponse {
    pub status: u16,
    /// By lower-case name.
    pub headers: Map,
    pub body: Arc<str>,
    /// In place of `body`, where that is not text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Value>,
    pub retry_after_ms: Option<u64>,
}
