//! The `http` step.

use std::collections::HashSet;

use leat_core::effect::{Method, Timeouts};
use leat_core::expr::{Expr, Part, Root, Template};
use leat_core::step::{Auth, AuthScheme, Body, Http};
use leat_core::{Map, Type, Value, map};

use super::values::{escaped, filled};
use super::{Importer, flag, list, without_empty};
use crate::write::scheme_name;

impl Importer<'_> {
    pub(super) fn http(&mut self, http: &Http) -> Map {
        let usual = if matches!(http.body, Body::None) { Method::Get } else { Method::Post };
        let mut headers = http.headers.clone();
        let authorization = http.auth.as_ref().and_then(|auth| self.authorization(auth, &mut headers));
        let mut step = without_empty(map! {
            "type" => "http",
            "method" => (http.method != usual).then(|| http.method.name()),
            "url" => self.url(&http.url),
            "open_url" => flag(self.needs_open_url(&http.url)),
            "query" => self.pairs(&http.query),
            "headers" => self.pairs(&headers),
            "authorization" => authorization,
        });
        step.extend(self.request_body(&http.body));
        step.extend(without_empty(map! { "timeout" => timeouts(http.timeouts) }));
        step
    }

    /// With a secret in the place of each key in its query.
    fn url(&mut self, url: &Template) -> String {
        let text = filled(self.text(url));
        let Some((path, query)) = text.split_once('?') else { return text };
        let mut pair = |pair: &str| {
            let is_plain = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            let (name, value) = pair.split_once('=').filter(|(_, value)| is_plain(value))?;
            Some(format!("{name}={}", self.without_key(name, value)?))
        };
        let pairs: Vec<_> = query.split('&').map(|it| pair(it).unwrap_or_else(|| it.into())).collect();
        format!("{path}?{}", pairs.join("&"))
    }

    /// Whether a plain `url` would be refused, or filled in otherwise.
    fn needs_open_url(&self, url: &Template) -> bool {
        let mut sample = String::new();
        for (index, part) in url.parts.iter().enumerate() {
            let is_past_host = sample.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?', '#']));
            let may_be_a_url = |it: &leat_core::expr::Ref| {
                let ends_path = index + 1 == url.parts.len() && sample.ends_with('/') && !sample.contains('?');
                ends_path && self.graph.type_of(&Expr::Ref(it.clone())) != Type::Number
            };
            sample += match part {
                Part::Text(text) if !text.contains(char::is_whitespace) => text,
                Part::Ref(it) if it.root == Root::Env && index == 0 => "http://host",
                Part::Ref(it) if is_past_host && !may_be_a_url(it) => "x",
                _ => return true,
            };
        }
        let host =
            ["http://", "https://"].iter().find_map(|start| sample.strip_prefix(start)?.split(['/', '?', '#']).next());
        !host.is_some_and(|host| {
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c))
        })
    }

    fn pairs(&mut self, pairs: &[(Template, Template)]) -> Value {
        let mut pair = |(name, value): &(Template, Template)| {
            let name = self.text(name);
            let value =
                value.as_literal().and_then(|text| self.without_key(&name, text)).unwrap_or_else(|| self.text(value));
            (name, value.into())
        };
        map_or_list(pairs.iter().map(&mut pair).collect())
    }

    /// A key that is no secret goes among the headers.
    fn authorization(&mut self, auth: &Auth, headers: &mut Vec<(Template, Template)>) -> Option<Map> {
        let key = match (&auth.key.parts[..], auth.scheme) {
            ([Part::Text(key)], _) if !key.trim().is_empty() => self.secret_for(key),
            ([Part::Ref(only)], _) if only.root == Root::Secrets => self.text(&auth.key),
            ([_, ..], AuthScheme::Basic) => {
                let hint = "make it a secret environment variable, or send the header yourself";
                self.refuse(auth.key.span, "a flow takes the key for basic authorization only from a secret", hint);
                return None;
            }
            (parts, scheme) => {
                let word = [(AuthScheme::Bearer, "Bearer "), (AuthScheme::Basic, "Basic ")]
                    .into_iter()
                    .find(|it| it.0 == scheme);
                let parts =
                    word.map(|(_, word)| Part::Text(word.into())).into_iter().chain(parts.iter().cloned()).collect();
                headers.retain(|(name, _)| !name.as_literal().is_some_and(|it| it.eq_ignore_ascii_case(&auth.header)));
                headers.push((Template::literal(&auth.header), Template { parts, span: auth.key.span }));
                return None;
            }
        };
        let scheme = scheme_name(auth.scheme);
        let header =
            Some(auth.header.clone()).filter(|it| &**it != "Authorization" || auth.scheme == AuthScheme::Custom);
        Some(
            map! { "type" => "api-key", "config" => without_empty(map! { "type" => scheme, "header" => header, "api_key" => key }) },
        )
    }

    fn request_body(&mut self, body: &Body) -> Map {
        let (kind, data) = match body {
            Body::None => return Map::new(),
            // As `json`, a string would be read as JSON text.
            Body::Json(Expr::Value(text @ Value::String(_))) => return map! { "json" => escaped(&text.to_string()) },
            Body::Json(json) => return map! { "json" => self.value(json) },
            Body::Text(text) | Body::JsonText(text) => ("raw-text", self.text(text).into()),
            Body::Form(pairs) => ("x-www-form-urlencoded", self.pairs(pairs)),
            Body::File(file) => ("binary", self.string(file)),
            Body::Multipart(parts) => (
                "form-data",
                map_or_list(parts.iter().map(|(name, value)| (self.text(name), self.value(value))).collect()),
            ),
        };
        map! { "body" => map! { "type" => kind, "data" => data } }
    }
}

/// A list where a map could not hold these names.
fn map_or_list(pairs: Vec<(String, Value)>) -> Value {
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let mut names = HashSet::new();
    if pairs.iter().all(|(name, _)| is_plain(name) && names.insert(name)) {
        pairs.into_iter().map(|(name, value)| (name.into(), value)).collect::<Map>().into()
    } else {
        list(pairs.into_iter().map(|(name, value)| map! { name => value }))
    }
}

/// Dify waits minutes to connect and to write unless it is told otherwise, which a flow need not.
fn timeouts(given: Timeouts) -> Map {
    let usual = Timeouts::default();
    let longest = Timeouts::from_seconds(Some(0), Some(0), Some(0));
    without_empty(map! {
        "connect" => Some(given.connect).filter(|it| ![usual.connect, longest.connect].contains(it)),
        "read" => Some(given.read).filter(|it| *it != usual.read),
        "write" => Some(given.write).filter(|it| ![usual.write, longest.write].contains(it)),
    })
}
