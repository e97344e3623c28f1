//! The `http-request` node.

use leat_core::effect::{Method, Timeouts};
use leat_core::expr::{Expr, Template};
use leat_core::recovery::{OnError, Retry};
use leat_core::step::{Auth, AuthScheme, Body, Http, Step};
use leat_core::{Code, NodeId};

use super::{Data, Lowering};

pub fn read(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let node = &lowering.graph[id];
    let url = data.get("url");
    let timeout = data.get("timeout");
    let mut methods = Method::ALL.into_iter().chain([Method::Options]);
    let method = methods.find(|it| it.name().eq_ignore_ascii_case(data.get("method").text())).unwrap_or_default();
    if !["http://", "https://", "{{#"].iter().any(|start| url.text().trim().to_lowercase().starts_with(start)) {
        lowering.warn(
            Code::BadUrl,
            url.span,
            "this URL does not begin with `http://` or `https://`",
            "the node will fail when it runs",
        );
    }
    let verify = data.get("ssl_verify");
    if verify.is_off() && !url.text().trim().starts_with("http://") {
        lowering.warn(
            Code::Unsupported,
            verify.span,
            "certificates are always verified",
            "to trust a private one, set SSL_CERT_FILE",
        );
    }
    let mut headers = lowering.lines(data.get("headers"));
    let body = lowering.body(data.get("body"));
    let names_its_type =
        |(name, _): &(Template, Template)| name.as_literal().is_some_and(|it| it.eq_ignore_ascii_case("content-type"));
    match (&body, data.get("body").get("type").text()) {
        (Body::Text(_), "json") if !headers.iter().any(names_its_type) => {
            headers.push((Template::literal("Content-Type"), Template::literal("application/json")));
        }
        // It would lack the boundary.
        (Body::Multipart(_), _) => headers.retain(|header| !names_its_type(header)),
        _ => {}
    }
    let [connect, read, write] = ["connect", "read", "write"].map(|key| timeout.get(key).count());
    Step::Http(Box::new(Http {
        method,
        url: lowering.template_of(url.text().trim(), url.span, &|_| None),
        query: lowering.lines(data.get("params")),
        headers,
        body,
        auth: lowering.authorization(data.get("authorization")),
        oauth: None,
        timeouts: Timeouts::from_seconds(connect.or(Some(0)), read.or(timeout.count()).or(Some(0)), write.or(Some(0))),
        check_status: node.retry != Retry::default() || !matches!(node.on_error, OnError::Fail),
        open_url: true,
    }))
}

impl Lowering<'_> {
    /// `key:value` lines.
    fn lines(&self, text: Data<'_>) -> Vec<(Template, Template)> {
        let pairs = text.text().lines().map(|line| line.split_once(':').unwrap_or((line, "")));
        let template = |part: &str| self.template_of(part.trim(), text.span, &|_| None);
        pairs.filter(|(key, _)| !key.trim().is_empty()).map(|(key, value)| (template(key), template(value))).collect()
    }

    fn authorization(&self, data: Data<'_>) -> Option<Auth> {
        let config = (data.get("type").text() == "api-key").then(|| data.get("config"))?;
        let scheme = match config.get("type").text() {
            "basic" => AuthScheme::Basic,
            "custom" => AuthScheme::Custom,
            _ => AuthScheme::Bearer,
        };
        let header = config.get("header").filled().unwrap_or_else(|| "Authorization".into());
        Some(Auth { scheme, header, key: self.template(config.get("api_key")) })
    }

    /// In old files `data` is one text.
    fn body(&self, body: Data<'_>) -> Body {
        let data = body.get("data");
        let first = data.items().next().unwrap_or(data);
        let text = first.get("value").or(data);
        let named = || data.items().filter(|it| it.get("key").filled().is_some());
        match body.get("type").text() {
            "json" if text.filled().is_some() => self.json_body(text),
            "raw-text" => Body::Text(self.template(text)),
            "binary" => Body::File(self.selected(first.get("file"))),
            "x-www-form-urlencoded" => Body::Form(
                named()
                    .map(|it| (self.template(it.get("key")), self.template(it.get("value"))))
                    .chain(self.lines(data))
                    .collect(),
            ),
            "form-data" => {
                let value = |it: Data<'_>| match it.get("type").text() {
                    "file" => self.selected(it.get("file")),
                    _ => Expr::Text(self.template(it.get("value"))),
                };
                let old = self.lines(data).into_iter().map(|(key, value)| (key, Expr::Text(value)));
                Body::Multipart(named().map(|it| (self.template(it.get("key")), value(it))).chain(old).collect())
            }
            _ => Body::None,
        }
    }
}
