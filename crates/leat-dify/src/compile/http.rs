//! The `http` step. Dify pastes values into a request as they are, so they are encoded beforehand.

use leat_core::expr::{Expr, Part, Root, Template};
use leat_core::step::{Body, Http};
use leat_core::{Map, Type, Value, map};
use percent_encoding::percent_decode_str;

use super::prepare::{concatenated, quoted};
use super::read::Reading;
use super::text::{Place, as_template, as_text};
use super::{Compiler, list};
use crate::write::scheme_name;

type Pair = (Template, Template);

impl Compiler<'_> {
    pub(super) fn http(&mut self, http: &Http) -> Map {
        let (url, query) = self.address(http);
        let params: Vec<_> = query
            .iter()
            .map(|(name, value)| format!("{}:{}", self.line_text(name, &[':']), self.line_text(value, &[])))
            .collect();
        let is_replaced = |name: &Template| {
            http.auth.as_ref().zip(name.as_literal()).is_some_and(|(auth, name)| auth.header.eq_ignore_ascii_case(name))
        };
        let headers = http.headers.iter().filter(|(name, _)| !is_replaced(name));
        let headers: Vec<_> = headers
            .map(|(name, value)| format!("{}:{}", self.text(name, Place::Header), self.text(value, Place::Header)))
            .collect();
        let authorization = match &http.auth {
            None => map! { "type" => "no-auth", "config" => Value::Null },
            Some(auth) => {
                let scheme = scheme_name(auth.scheme);
                let key = self.text(&auth.key, Place::Header);
                map! {
                    "type" => "api-key",
                    "config" => map! { "type" => scheme, "api_key" => key, "header" => auth.header.clone() },
                }
            }
        };
        if let Some(oauth) = &http.oauth {
            let hint = "get the token with an `http` step of its own, and send it in a header";
            self.refuse(oauth.token_url.span, "Dify's requests cannot sign in with OAuth", hint);
        }
        // Dify has no limit on a whole request, so each of its parts gets that one.
        let each = http.timeouts.total.map(|total| Some(total.as_secs_f64().ceil() as u64));
        let timeouts = each.map_or(http.timeouts, |each| leat_core::effect::Timeouts::from_seconds(each, each, each));
        map! {
            "method" => http.method.name().to_lowercase(),
            "url" => url,
            "params" => params.join("\n"),
            "headers" => headers.join("\n"),
            "authorization" => authorization,
            "body" => self.body(&http.body),
            "timeout" => map! { "connect" => timeouts.connect, "read" => timeouts.read, "write" => timeouts.write },
            "ssl_verify" => true,
        }
    }

    /// The URL and its parameters. Dify encodes parameters, but drops the URL's own query if there are any.
    fn address(&mut self, http: &Http) -> (String, Vec<Pair>) {
        let (url, _fragment) = split_once(&http.url.parts, '#');
        let (path, own) = split_once(&url, '?');
        let own = own.unwrap_or_default();
        let is_fixed = http.query.is_empty() && own.iter().all(|part| as_text(part).is_some());
        // A block may print any number of parameters.
        let is_kept_whole = is_fixed || own.iter().any(Part::is_block);
        match if is_kept_whole { None } else { query_pairs(&own) } {
            Some(own) => (self.url(&path, &[]), own.into_iter().chain(http.query.iter().cloned()).collect()),
            None => (self.url(&url, &http.query), Vec::new()),
        }
    }

    fn url(&mut self, parts: &[Part], query: &[Pair]) -> String {
        let needs_no_encoding = |part: &Part| match part {
            Part::Text(text) => Some(text.to_string()).filter(|text| !text.contains("{{")),
            Part::Formula(_) => None,
            Part::Ref(it) => {
                let is_setting = matches!(it.root, Root::Env | Root::Secrets);
                self.marker_of(it).filter(|_| is_setting || self.type_of(&Expr::Ref(it.clone())) == Type::Number)
            }
        };
        if let Some(url) = parts.iter().map(needs_no_encoding).collect::<Option<String>>().filter(|_| query.is_empty())
        {
            return url;
        }
        // Only a reference that is the whole URL is left alone both by Dify and by leat.
        let mut pieces = Vec::new();
        let mut before = String::new();
        for (index, part) in parts.iter().enumerate() {
            pieces.push(match part {
                Part::Text(text) => quoted(text),
                Part::Ref(base) if index == 0 => {
                    let is_joined = parts.get(1).and_then(as_text).is_some_and(|next| next.starts_with('/'));
                    format!(
                        "text({}).strip(){}",
                        self.python_ref(base),
                        if is_joined { r#".removesuffix("/")"# } else { "" }
                    )
                }
                Part::Ref(it) if before.ends_with(['/', '.']) && !before.contains('?') => {
                    format!("segment({})", self.python_ref(it))
                }
                Part::Ref(it) => format!("encoded({})", self.python_ref(it)),
                Part::Formula(it) => self.python_printed(it, if before.contains('?') { "encoded" } else { "segment" }),
            });
            before += as_text(part).unwrap_or("x");
        }
        for (name, value) in query {
            pieces.push(format!(
                r#""&" + encoded({}) + "=" + encoded({})"#,
                self.python_text(name),
                self.python_text(value)
            ));
        }
        self.prepared_text("url", concatenated(pieces))
    }

    fn body(&mut self, body: &Body) -> Map {
        let text = |key: String, value: String| map! { "type" => "text", "key" => key, "value" => value };
        let (kind, data) = match body {
            Body::Text(template) => ("raw-text", vec![text(String::new(), self.text(template, Place::Plain))]),
            Body::Json(json) => ("json", vec![text(String::new(), self.json(json, 0))]),
            Body::JsonText(json) => {
                self.refuse(
                    json.span,
                    "Dify cannot escape values in JSON text that has blocks",
                    "build the value with an expression",
                );
                ("none", Vec::new())
            }
            Body::Form(pairs) => {
                let field = |(name, value): &Pair| text(self.text(name, Place::Plain), self.text(value, Place::Plain));
                ("x-www-form-urlencoded", pairs.iter().map(field).collect())
            }
            Body::Multipart(parts) => {
                let part = |(name, value): &(Template, Expr)| {
                    let name = self.text(name, Place::Plain);
                    if self.type_of(value).holds_files() {
                        return map! { "type" => "file", "key" => name, "file" => list(self.selector("file", value)) };
                    }
                    if let Expr::Ref(reference) = value
                        && !matches!(self.read(reference), Reading::Direct { sure: true, .. })
                    {
                        let message = "Dify sends an empty part where a flow leaves out one that is null";
                        self.refuse(
                            reference.span,
                            message,
                            "give the input a default, or make the text in a template step",
                        );
                    }
                    let value = match as_template(value) {
                        Some(template) => self.text(&template, Place::Plain),
                        None => {
                            let python = format!("text({})", self.python(value));
                            self.prepared_text("part", python)
                        }
                    };
                    text(name, value)
                };
                (
                    "form-data",
                    parts.iter().filter(|(_, value)| !matches!(value, Expr::Value(Value::Null))).map(part).collect(),
                )
            }
            _ => ("none", Vec::new()),
        };
        map! { "type" => kind, "data" => list(data) }
    }

    /// JSON text in which each value that is filled in is JSON already.
    fn json(&mut self, json: &Expr, depth: usize) -> String {
        let is_plain = |text: &str| !text.contains("{{#");
        let lines = |[open, close]: [char; 2], items: Vec<String>| {
            let margin = "  ".repeat(depth);
            format!("{open}\n{margin}  {}\n{margin}{close}", items.join(&format!(",\n{margin}  ")))
        };
        let written = match json {
            Expr::Value(value) => Some(value.to_string()).filter(|text| is_plain(text)),
            Expr::Array(items) => {
                Some(lines(['[', ']'], items.iter().map(|item| self.json(item, depth + 1)).collect()))
            }
            Expr::Object(entries) if entries.iter().all(|(key, _)| key.as_literal().is_some_and(is_plain)) => {
                let entry = |(key, value): &(Template, Expr)| {
                    format!("{}: {}", quoted(key.as_literal().unwrap_or_default()), self.json(value, depth + 1))
                };
                Some(lines(['{', '}'], entries.iter().map(entry).collect()))
            }
            _ => as_template(json).and_then(|template| self.json_with_secrets(&template)),
        };
        written.unwrap_or_else(|| {
            let name = if let Expr::Ref(reference) = json { self.short_name(reference) } else { "json".into() };
            let python = format!("dumps({})", self.python(json));
            self.prepared_text(&name, python)
        })
    }

    /// A string whose references are all secrets. They are kept from code, so they go between the quotes.
    fn json_with_secrets(&mut self, template: &Template) -> Option<String> {
        let piece = |part: &Part| match part {
            Part::Text(text) => {
                Some(quoted(text)).filter(|it| !it.contains("{{")).map(|it| it[1..it.len() - 1].to_owned())
            }
            Part::Formula(_) => None,
            Part::Ref(secret) => self.marker_of(secret).filter(|_| secret.root == Root::Secrets),
        };
        template.parts.iter().map(piece).collect::<Option<String>>().map(|inside| format!("\"{inside}\""))
    }
}

/// What lies before and after the first `mark` that is written out.
fn split_once(parts: &[Part], mark: char) -> (Vec<Part>, Option<Vec<Part>>) {
    let found = parts.iter().enumerate().find_map(|(index, part)| Some((index, as_text(part)?.split_once(mark)?)));
    let Some((index, (before, after))) = found else { return (parts.to_vec(), None) };
    let piece = |text: &str| (!text.is_empty()).then(|| Part::Text(text.into()));
    let before = parts[..index].iter().cloned().chain(piece(before)).collect();
    (before, Some(piece(after).into_iter().chain(parts[index + 1..].iter().cloned()).collect()))
}

/// A URL's query as names and values. `None` if it is not of that form.
fn query_pairs(query: &[Part]) -> Option<Vec<Pair>> {
    let decoded = |parts: Vec<Part>| {
        let decode = |part: Part| match part {
            Part::Text(text) => {
                Some(Part::Text(percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into()))
            }
            reference => Some(reference),
        };
        Some(Template { parts: parts.into_iter().map(decode).collect::<Option<_>>()?, ..Template::default() })
    };
    let mut pairs = Vec::new();
    let mut rest = query.to_vec();
    while !rest.is_empty() {
        let (pair, after) = split_once(&rest, '&');
        let (name, value) = split_once(&pair, '=');
        pairs.push((decoded(name).filter(|name| !name.parts.is_empty())?, decoded(value?)?));
        rest = after.unwrap_or_default();
    }
    Some(pairs)
}
