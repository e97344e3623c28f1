//! Web search through Tavily or SearXNG, whose replies have the same shape.

use std::time::Duration;

use leat_core::effect::{Failure, FailureKind};
use leat_core::types::{Fields, Type, fields};
use leat_core::{Map, map, print};
use leat_net::{Net, retry_after_ms, transport_failure};
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;

use crate::{Context, Tool};

const TAVILY_URL: &str = "https://api.tavily.com";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 5_000_000;

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// What to search for, in under 400 characters.
    #[schemars(regex(pattern = r"\S"))]
    query: String,
    /// The most results to return.
    #[serde(default = "default_max_results")]
    #[schemars(range(min = 1, max = 10))]
    max_results: usize,
}

fn default_max_results() -> usize {
    5
}

impl Tool for WebSearch {
    const NAME: &str = "web_search";
    const DESCRIPTION: &str = "Searches the web, and gives the title, address and an excerpt of each page found.";
    type Input = Input;

    fn fields() -> Fields {
        let result = Type::record([("title", Type::String), ("url", Type::String), ("content", Type::String)]);
        fields([
            ("results", Type::array(result)),
            ("count", Type::Number),
            ("query", Type::String),
            ("content", Type::String),
        ])
    }

    async fn call(input: Input, context: &Context<'_>) -> Result<Map, Failure> {
        let found = Service::choose(context)?.search(&input, context.net).await?;
        let mut results = Vec::new();
        let mut digest = Vec::new();
        for item in found.iter().filter(|item| item.is_object()).take(input.max_results) {
            let [title, url, content] = ["title", "url", "content"].map(|key| item[key].as_str().unwrap_or_default());
            results.push(json!({ "title": title, "url": url, "content": content }));
            digest.push(format!("[{}] {title}\n{url}\n{content}", results.len()));
        }
        Ok(map! {
            "results" => Json::from(results),
            "count" => digest.len(),
            "query" => input.query,
            "content" => digest.join("\n\n"),
        })
    }
}

enum Service<'a> {
    Searxng { url: Url },
    Tavily { url: Url, key: &'a str },
}

impl<'a> Service<'a> {
    fn choose(context: &Context<'a>) -> Result<Service<'a>, Failure> {
        if let Some(base) = context.settings.searxng_url.as_deref().map(str::trim).filter(|url| !url.is_empty()) {
            return Ok(Service::Searxng { url: search_url(base, "`searxng_url`")? });
        }
        if let Some(base) = context.variable("SEARXNG_URL") {
            return Ok(Service::Searxng { url: search_url(base, "SEARXNG_URL")? });
        }
        let key = context.variable("TAVILY_API_KEY").ok_or_else(|| {
            Failure::fatal("`web_search` has no service to ask: TAVILY_API_KEY is not set")
                .hint("set TAVILY_API_KEY in the environment or `.env`, or set SEARXNG_URL to a SearXNG instance")
        })?;
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::fatal("TAVILY_API_KEY has a character that no key has").hint("copy the key again"));
        }
        let url = search_url(context.variable("TAVILY_BASE_URL").unwrap_or(TAVILY_URL), "TAVILY_BASE_URL")?;
        Ok(Service::Tavily { url, key })
    }

    async fn search(&self, input: &Input, net: &Net) -> Result<Vec<Json>, Failure> {
        let (status, headers, body) =
            exchange(self.request(input, net)?).await.map_err(|failure| self.named(failure))?;
        let failure = match body["results"].as_array() {
            _ if !(200..300).contains(&status) => self.refusal(status, &headers, &body),
            Some(results)
                if results.is_empty()
                    && let Some(failure) = blocked_engines(&body) =>
            {
                failure
            }
            Some(results) => return Ok(results.clone()),
            None => Failure::fatal("the reply is not a list of search results").hint(self.check_address()),
        };
        Err(self.named(failure))
    }

    fn request(&self, input: &Input, net: &Net) -> Result<RequestBuilder, Failure> {
        Ok(match self {
            Service::Searxng { url } => {
                let mut url = url.clone();
                url.query_pairs_mut().append_pair("q", &input.query).append_pair("format", "json");
                net.client_for(url.as_str())?.get(url)
            }
            Service::Tavily { url, key } => net
                .client_for(url.as_str())?
                .post(url.clone())
                .bearer_auth(key)
                .header(CONTENT_TYPE, "application/json")
                .body(json!({ "query": input.query, "max_results": input.max_results }).to_string()),
        })
    }

    fn refusal(&self, status: u16, headers: &HeaderMap, body: &Json) -> Failure {
        let places = ["/detail/error", "/detail", "/error/message", "/error", "/message", ""];
        let reason = places.iter().find_map(|place| body.pointer(place)?.as_str()).unwrap_or_default().trim();
        // The key goes before the text is cut, or part of it could stay.
        let reason = match self {
            Service::Tavily { key, .. } => reason.replace(key, "***"),
            Service::Searxng { .. } => reason.to_owned(),
        };
        let mut message = format!("the service answered {status}");
        if !reason.is_empty() && !reason.starts_with('<') {
            message = format!("{message}: {}", print::excerpt(&reason, 300));
        }
        let hint = match (self, status) {
            (Service::Tavily { .. }, 400) => "check the query, which must be under 400 characters",
            (Service::Tavily { .. }, 401 | 403) => "check TAVILY_API_KEY",
            (Service::Tavily { .. }, 432 | 433) => "the account's limit is used up: raise it, or set SEARXNG_URL",
            (Service::Tavily { .. }, 429) => "search less often, or give the step a `retry`",
            (Service::Searxng { .. }, 300..400) => {
                "redirects are not followed: take any `!!` bang out of the query, and use the instance's final address"
            }
            (Service::Searxng { .. }, 400) => "check the query",
            (Service::Searxng { .. }, 403) => "add `json` to `search.formats` in the instance's settings.yml",
            (Service::Searxng { .. }, 429) => "turn off `server.limiter` in the instance's settings.yml",
            (_, 500..) => "try again later",
            _ => self.check_address(),
        };
        let failure = Failure::new(FailureKind::of_status(status), message).hint(hint);
        Failure { retry_after_ms: retry_after_ms(headers), ..failure }
    }

    fn check_address(&self) -> &'static str {
        match self {
            Service::Searxng { .. } => "check that `searxng_url` or SEARXNG_URL is the instance's base address",
            Service::Tavily { .. } => "check TAVILY_BASE_URL, if it is set",
        }
    }

    /// Messages name the service and not its address, which may hold a password.
    fn named(&self, failure: Failure) -> Failure {
        let name = if matches!(self, Service::Tavily { .. }) { "Tavily" } else { "SearXNG" };
        Failure { message: format!("{name}: {}", failure.message), ..failure }
    }
}

/// SearXNG answers 200 even if no engine did. It lists each that failed as a name and a reason.
fn blocked_engines(body: &Json) -> Option<Failure> {
    let engines = body["unresponsive_engines"].as_array().filter(|engines| !engines.is_empty())?;
    let describe = |engine: &Json| match (engine[0].as_str(), engine[1].as_str()) {
        (Some(name), Some(reason)) => format!("{name} ({reason})"),
        _ => engine.to_string(),
    };
    let engines = engines.iter().map(describe).collect::<Vec<_>>().join(", ");
    let message = format!("nothing was found, and these engines did not answer: {}", print::excerpt(&engines, 300));
    Some(
        Failure::new(FailureKind::Transient, message)
            .hint("try again later, or turn on other engines in the instance's settings.yml"),
    )
}

fn search_url(base: &str, setting: &str) -> Result<Url, Failure> {
    let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Failure::fatal(format!("{setting} is not an HTTP address")).hint("it must begin with `http://` or `https://`")
    })?;
    let path = format!("{}/search", url.path().trim_end_matches('/'));
    url.set_path(&path);
    Ok(url)
}

/// A body that is not JSON is given as a string.
async fn exchange(request: RequestBuilder) -> Result<(u16, HeaderMap, Json), Failure> {
    let lost = |error: reqwest::Error| {
        if error.is_timeout() && !error.is_connect() {
            let message = format!("timed out after {} s", TIME_LIMIT.as_secs());
            return Failure::new(FailureKind::Transient, message).hint("try again later");
        }
        transport_failure(&error.without_url())
    };
    let mut response = request.timeout(TIME_LIMIT).send().await.map_err(lost)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_REPLY_BYTES {
            return Err(Failure::fatal(format!("the reply is larger than {MAX_REPLY_BYTES} bytes"))
                .hint("check the service's address"));
        }
    }
    let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    Ok((response.status().as_u16(), response.headers().clone(), body))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Bench, Mock, reply};

    const KEY: &str = "tvly-made-up";

    fn tavily(mock: &Mock) -> Bench {
        Bench::new().variable("TAVILY_API_KEY", KEY).variable("TAVILY_BASE_URL", &mock.url)
    }

    #[tokio::test]
    async fn tavily_is_asked_as_documented() {
        let body = json!({ "results": [{ "title": "A", "url": "u", "content": "a", "score": 0.5 }], "answer": null });
        let mock = Mock::start([reply(200, &[], body.to_string())]).await;
        let results = json!([{ "title": "A", "url": "u", "content": "a" }]);
        let expected = json!({ "results": results, "count": 1, "query": "mills", "content": "[1] A\nu\na" });
        assert_eq!(tavily(&mock).call("web_search", json!({ "query": "mills" })).await, Ok(expected));
        let request = &mock.requests()[0];
        assert!(request.starts_with("POST /search ") && request.contains(&format!("Bearer {KEY}\r\n")), "{request}");
        assert!(request.ends_with(r#"{"query":"mills","max_results":5}"#), "{request}");
    }

    #[tokio::test]
    async fn searxng_comes_first_and_its_list_is_cut() {
        let body = json!({ "results": [{ "url": "u", "content": null }, { "title": "B" }, { "title": "C" }] });
        let mock = Mock::start([reply(200, &[], body.to_string())]).await;
        let mut bench = tavily(&mock).variable("SEARXNG_URL", &mock.url);
        bench.settings.searxng_url = Some(format!("{}/sx/", mock.url));
        let outputs = bench.call("web_search", json!({ "query": "a&b c", "maxResults": 2 })).await.unwrap();
        let results = json!([{ "title": "", "url": "u", "content": "" }, { "title": "B", "url": "", "content": "" }]);
        assert_eq!(outputs["results"], results);
        let request = &mock.requests()[0];
        assert!(request.starts_with("GET /sx/search?q=a%26b+c&format=json ") && !request.contains(KEY), "{request}");
    }

    #[tokio::test]
    async fn blocked_engines_are_an_error_if_nothing_was_found() {
        let search = async |results: Json, engines: Json| {
            let body = json!({ "results": results, "unresponsive_engines": engines });
            let mock = Mock::start([reply(200, &[], body.to_string())]).await;
            Bench::new().variable("SEARXNG_URL", &mock.url).call("web_search", json!({ "query": "a" })).await
        };
        let blocked = json!([["brave", "Suspended: too many requests"], ["duckduckgo", "CAPTCHA"]]);
        let failure = search(json!([]), blocked.clone()).await.unwrap_err();
        assert!(failure.message.ends_with("brave (Suspended: too many requests), duckduckgo (CAPTCHA)"), "{failure:?}");
        assert_eq!(failure.kind, FailureKind::Transient);
        assert_eq!(search(json!([{ "title": "A" }]), blocked).await.unwrap()["count"], 1);
        assert_eq!(search(json!([]), json!([])).await.unwrap()["count"], 0);
    }

    #[tokio::test]
    async fn refusals_are_explained_without_the_key() {
        use FailureKind::{Final, Transient, Unsent};
        let bad_key = json!({ "detail": { "error": format!("bad key {KEY}") } }).to_string();
        for (searxng, reply, words, kind) in [
            (false, reply(401, &[], bad_key), "401: bad key ***", Final),
            (false, reply(429, &["retry-after: 3"], ""), "Some(3000)", Unsent),
            (false, reply(432, &[], "{}"), "limit", Final),
            (false, reply(500, &[], format!("no {KEY}")), "500: no ***", Transient),
            (false, reply(200, &[], KEY), "not a list", Final),
            (true, reply(403, &[], "<html>"), "search.formats", Final),
            (true, reply(400, &[], r#"{"error":"No query"}"#), "400: No query", Final),
            (true, reply(302, &["location: /elsewhere"], ""), "bang", Final),
            (true, reply(200, &[], " ".repeat(MAX_REPLY_BYTES + 1)), "larger than", Final),
        ] {
            let mock = Mock::start([reply]).await;
            let bench = tavily(&mock).variable("SEARXNG_URL", if searxng { &mock.url } else { "" });
            let failure = bench.call("web_search", json!({ "query": "a" })).await.unwrap_err();
            let all = format!("{failure:?}");
            assert!(all.contains(words) && !all.contains(KEY) && failure.kind == kind, "{all}");
        }
    }

    #[tokio::test]
    async fn mistakes_send_nothing() {
        let mock = Mock::start([reply(200, &[], "{}")]).await;
        for (bench, inputs, words) in [
            (tavily(&mock).variable("TAVILY_API_KEY", ""), json!({ "query": "a" }), "SEARXNG_URL"),
            (tavily(&mock).variable("TAVILY_API_KEY", "a\nb"), json!({ "query": "a" }), "no key has"),
            (tavily(&mock).variable("SEARXNG_URL", "nowhere"), json!({ "query": "a" }), "not an HTTP address"),
            (tavily(&mock), json!({ "query": " " }), "`query`"),
            (tavily(&mock), json!({ "query": "a", "maxResults": 11 }), "`maxResults`"),
            (tavily(&mock), json!({ "query": "a", "max_results": 1 }), "max_results"),
        ] {
            let failure = format!("{:?}", bench.call("web_search", inputs).await.unwrap_err());
            assert!(failure.contains(words), "{failure}");
        }
        assert!(mock.requests().is_empty());
    }
}
