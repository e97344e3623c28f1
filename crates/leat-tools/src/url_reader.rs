//! The text of a web page. Its address is taken for data, so the guard always applies.

use std::time::Duration;

use leat_core::effect::{Failure, FailureKind, HttpRequest};
use leat_core::types::{Fields, Type, fields};
use leat_core::{Map, map};
use leat_documents::Page;
use leat_net::{Reply, retry_after_ms};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Tool};

/// For everything together, since a page that trickles in never trips a timeout on silence.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// How far into a page its character set and first tag are looked for.
const HEAD_BYTES: usize = 4096;

pub struct UrlReader;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// The page's address, beginning with `http://` or `https://`.
    #[schemars(regex(pattern = r"^\s*[Hh][Tt][Tt][Pp][Ss]?://\S"))]
    url: String,
    /// The most characters of text to return.
    #[serde(default = "default_max_length")]
    #[schemars(range(min = 100, max = 50_000))]
    max_length: usize,
}

fn default_max_length() -> usize {
    5000
}

impl Tool for UrlReader {
    const NAME: &str = "url_reader";
    const DESCRIPTION: &str =
        "Fetches a web page or a text file, and gives its title and main text. It runs no scripts and reads no PDFs.";
    type Input = Input;

    fn fields() -> Fields {
        fields([
            ("title", Type::String),
            ("content", Type::String),
            ("truncated", Type::Boolean),
            ("url", Type::String),
            ("description", Type::String),
            ("contentLength", Type::Number),
        ])
    }

    async fn call(input: Input, context: &Context<'_>) -> Result<Map, Failure> {
        read_within(TIME_LIMIT, input, context).await
    }
}

async fn read_within(limit: Duration, input: Input, context: &Context<'_>) -> Result<Map, Failure> {
    let request = HttpRequest {
        url: input.url.trim().to_owned(),
        headers: vec![("accept".into(), "text/html, application/xhtml+xml, text/*;q=0.9, */*;q=0.1".into())],
        trusted_host: false,
        ..HttpRequest::default()
    };
    let (url, page) = tokio::time::timeout(limit, fetch(&request, context)).await.map_err(|_| {
        Failure::new(FailureKind::Transient, format!("{request}: timed out after {} s", limit.as_secs()))
            .hint("for a slow page, use an `http` step with a longer `timeout`")
    })??;
    let length = page.text.chars().count();
    Ok(map! {
        "title" => page.title,
        "content" => page.text.chars().take(input.max_length).collect::<String>(),
        "truncated" => length > input.max_length,
        "url" => url,
        "description" => page.description,
        "contentLength" => length,
    })
}

/// Where the redirects ended, and what is there.
async fn fetch(request: &HttpRequest, context: &Context<'_>) -> Result<(String, Page), Failure> {
    let reply = context.net.send(request).await?;
    if !(200..300).contains(&reply.status) {
        let message = format!("{request}: the server answered {}", reply.status);
        let failure = Failure::new(FailureKind::of_status(reply.status), message)
            .hint("check the address, and that the page opens without signing in");
        return Err(Failure { retry_after_ms: retry_after_ms(&reply.headers), ..failure });
    }
    let url = reply.url.to_string();
    let declared = reply.media_type();
    let media_type = declared.as_ref().map_or_else(|| sniff(&reply), |it| it.essence_str());
    let page = match media_type {
        "text/html" | "application/xhtml+xml" => {
            let page = context.documents.web_page(&reply.text(), context.tenant).await;
            page.map_err(|failure| Failure { message: format!("{request}: {}", failure.message), ..failure })?
        }
        _ if media_type.starts_with("text/") => {
            Page { title: String::new(), description: String::new(), text: reply.text().into_owned() }
        }
        _ => {
            return Err(Failure::fatal(format!("{request}: the reply is {media_type}, not HTML or text"))
                .hint("fetch other content with an `http` step"));
        }
    };
    Ok((url, page))
}

fn head(reply: &Reply) -> &[u8] {
    &reply.bytes[..reply.bytes.len().min(HEAD_BYTES)]
}

/// The media type of a reply that declares none.
fn sniff(reply: &Reply) -> &'static str {
    let head = String::from_utf8_lossy(head(reply)).to_ascii_lowercase();
    if head.contains("<!doctype html") || head.contains("<html") {
        "text/html"
    } else if reply.is_binary() {
        "application/octet-stream"
    } else {
        "text/plain"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{Bench, Mock, reply};

    async fn read(reply: Vec<u8>) -> Result<serde_json::Value, Failure> {
        let mock = Mock::start([reply]).await;
        Bench::new().allow(&mock).call("url_reader", json!({ "url": mock.url })).await
    }

    #[tokio::test]
    async fn text_is_cut_by_characters() {
        let text = reply(200, &["content-type: text/plain"], "好".repeat(101));
        let mock = Mock::start([reply(302, &["location: /moved"], ""), text.clone(), text]).await;
        let bench = Bench::new().allow(&mock);
        let expected = json!({
            "title": "", "content": "好".repeat(100), "truncated": true,
            "url": format!("{}/moved", mock.url), "description": "", "contentLength": 101,
        });
        assert_eq!(bench.call("url_reader", json!({ "url": mock.url, "maxLength": "100" })).await, Ok(expected));
        let whole = bench.call("url_reader", json!({ "url": mock.url, "maxLength": 101 })).await;
        assert_eq!(whole.unwrap()["truncated"], false);
    }

    #[tokio::test]
    async fn bad_replies() {
        for (reply, cause, kind, wait) in [
            (reply(200, &["content-type: application/pdf"], "%PDF"), "application/pdf", FailureKind::Final, None),
            (reply(200, &[], [0, 1, 2]), "not HTML or text", FailureKind::Final, None),
            (reply(404, &[], "gone"), "answered 404", FailureKind::Final, None),
            (reply(503, &["retry-after: 2"], ""), "answered 503", FailureKind::Transient, Some(2000)),
        ] {
            let failure = read(reply).await.unwrap_err();
            assert!(failure.message.contains(cause), "{failure:?}");
            assert_eq!((failure.kind, failure.retry_after_ms), (kind, wait));
        }
    }

    #[tokio::test]
    async fn refusals_send_nothing() {
        let mock = Mock::start([reply(200, &[], "private")]).await;
        for (inputs, cause) in [
            (json!({ "url": mock.url }), "private address"),
            (json!({ "url": mock.url.replace("http", "ftp") }), "`url`"),
            (json!({ "url": mock.url, "maxLength": 99 }), "`maxLength`"),
        ] {
            let failure = Bench::new().call("url_reader", inputs).await.unwrap_err();
            assert!(failure.message.contains(cause), "{failure:?}");
        }
        assert!(mock.requests().is_empty());
    }

    #[tokio::test]
    async fn time_is_capped() {
        let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = silent.local_addr().unwrap().to_string();
        let input = Input { url: format!("http://{host}"), max_length: 100 };
        let net = &leat_net::Net::new(vec![host], 1000);
        let bench = Bench::new();
        let failure =
            read_within(Duration::from_millis(20), input, &Context { net, ..bench.context() }).await.unwrap_err();
        assert!(failure.message.ends_with("timed out after 0 s"), "{failure:?}");
    }
}
