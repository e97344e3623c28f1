//! The `http` step.

use leat_core::effect::{FailureKind, Method, Timeouts};
use leat_core::expr::{Part, Ref, Root, Template};
use leat_core::recovery::Retry;
use leat_core::step::{Auth, AuthScheme, Body, Http, OAuth, Step};
use leat_core::{Code, Diagnostic, Name, Node, Span, Value, print};
use leat_yaml::{Data, Entry, Keys, Yaml};

use crate::Lowering;
use crate::reference::SECRET_HINT;
use crate::steps::WRITTEN_RETRY;

const LINE_BREAKS: [char; 10] =
    ['\r', '\n', '\u{b}', '\u{c}', '\u{1c}', '\u{1d}', '\u{1e}', '\u{85}', '\u{2028}', '\u{2029}'];

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let body = match keys.optional("json") {
        Some(json) => {
            keys.forbid("body", "a step has `json` or `body`, not both", "remove one of them");
            let is_text = matches!(json.scalar(), Some(Value::String(_)));
            if is_text { lowering.json_body(json) } else { Some(Body::Json(lowering.expr(json))) }
        }
        None => keys.optional("body").and_then(|it| lowering.request_body(it)),
    };
    let usual = if body.is_some() { Method::Post } else { Method::Get };
    let method = keys.optional("method").and_then(|it| lowering.method(it)).unwrap_or(usual);
    let is_oauth = |yaml: &&Yaml| yaml.get("type").and_then(Yaml::spelling).is_some_and(|it| &**it == "oauth2");
    let authorization = keys.optional("authorization");
    if lowering.retries_as_usual(keys) {
        let up_to = if method.is_idempotent() { FailureKind::Transient } else { FailureKind::Unsent };
        node.retry = Retry { up_to, ..WRITTEN_RETRY };
    }
    let open_url = keys.optional("open_url").and_then(|it| lowering.read.boolean(it)).unwrap_or(false);
    let url = if open_url { Lowering::filled_template } else { Lowering::url };
    Step::Http(Box::new(Http {
        method,
        url: keys.required("url").map(|it| url(lowering, it)).unwrap_or_default(),
        query: keys.optional("query").map(|it| lowering.pairs(it, Lowering::check_query)).unwrap_or_default(),
        headers: keys.optional("headers").map(|it| lowering.pairs(it, Lowering::check_header)).unwrap_or_default(),
        body: body.unwrap_or_default(),
        auth: authorization.filter(|it| !is_oauth(it)).and_then(|it| lowering.authorization(it)),
        oauth: authorization.filter(is_oauth).and_then(|it| lowering.oauth(it)),
        timeouts: keys.optional("timeout").and_then(|it| lowering.timeouts(it)).unwrap_or_default(),
        open_url,
        check_status: node.retry != Retry::default(),
    }))
}

impl Lowering<'_> {
    fn method(&self, yaml: &Yaml) -> Option<Method> {
        let lower =
            Method::ALL.into_iter().find(|it| yaml.spelling().is_some_and(|word| **word == it.name().to_lowercase()));
        lower.or_else(|| self.read.choice(yaml, "method", &Method::ALL.map(|method| (method.name(), method))))
    }

    fn url(&mut self, yaml: &Yaml) -> Template {
        let url = self.filled_template(yaml);
        if let Err((span, message, hint)) = check_url(&url) {
            self.read.report(Diagnostic::error(Code::BadUrl, span, message).hint(hint));
        }
        url
    }

    /// Names with scalar values, as in a query, headers or a form.
    fn pairs(&mut self, yaml: &Yaml, check: fn(&Self, &Entry)) -> Vec<(Template, Template)> {
        let entries = self.named_entries(yaml);
        let pair = |(name, entry): (Template, &Entry)| {
            if name.as_literal().is_some() && !matches!(yaml.data, Data::List(_)) {
                check(self, entry);
            }
            let text = match entry.value.scalar() {
                None | Some(Value::Null) => self.read.wrong_type(
                    &entry.value,
                    "text, a number or a boolean",
                    "put it in quotes to send it as text",
                ),
                Some(value) => Some(print::text(&value)),
            };
            (name, self.parse_template(text.as_deref(), entry.value.span))
        };
        entries.into_iter().map(pair).collect()
    }

    /// Of a map, or of a list of maps. In a list a name may come twice, and may hold references.
    fn named_entries<'y>(&mut self, yaml: &'y Yaml) -> Vec<(Template, &'y Entry)> {
        let read = self.read;
        let Data::List(maps) = &yaml.data else {
            return read.entries(yaml).iter().map(|entry| (Template::literal(&entry.key), entry)).collect();
        };
        let entries = maps.iter().flat_map(|map| read.entries(map));
        entries.map(|entry| (self.parse_template(Some(&entry.key), entry.key_span), entry)).collect()
    }

    fn check_query(&self, entry: &Entry) {
        let key = &entry.key;
        if key.is_empty() || key.trim() != &**key || key.contains(':') || key.contains(LINE_BREAKS) {
            let message = format!("{key:?} cannot name a query parameter");
            let hint = "a name has no `:`, line break or outer space; any other can be written in the URL, encoded";
            self.read.report(Diagnostic::error(Code::BadName, entry.key_span, message).hint(hint));
        }
        self.check_one_line(&entry.value);
    }

    fn check_header(&self, entry: &Entry) {
        self.check_header_name(&entry.key, entry.key_span);
        self.check_one_line(&entry.value);
    }

    fn check_header_name(&self, name: &str, span: Span) {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+.^_`|~-".contains(c)) {
            let error = Diagnostic::error(Code::BadName, span, format!("{name:?} cannot name a header"));
            self.read.report(error.hint("use letters, digits and `-`"));
        }
    }

    fn check_one_line(&self, yaml: &Yaml) {
        if yaml.spelling().is_some_and(|text| text.contains(LINE_BREAKS)) {
            let error = Diagnostic::error(Code::BadValue, yaml.span, "this value has a line break");
            self.read.report(error.hint("keep it to one line; YAML's `>-` joins lines and drops the last break"));
        }
    }

    fn request_body(&mut self, yaml: &Yaml) -> Option<Body> {
        let mut keys = self.read.keys(yaml, "`body`")?;
        keys.optional("data");
        let types =
            ["none", "json", "raw-text", "x-www-form-urlencoded", "form-data", "binary"].map(|name| (name, name));
        match self.read.choice(keys.required("type")?, "body type", &types)? {
            "none" => {
                keys.forbid("data", "a body of type `none` has no `data`", "remove `data`, or choose another type");
                None
            }
            "json" => self.json_body(keys.required("data")?),
            "form-data" => {
                let entries = self.named_entries(keys.required("data")?).into_iter();
                Some(Body::Multipart(entries.map(|(name, entry)| (name, self.expr(&entry.value))).collect()))
            }
            "binary" => Some(Body::File(self.files(keys.required("data")?))),
            "raw-text" => Some(Body::Text(self.template(keys.required("data")?))),
            _ => Some(Body::Form(self.pairs(keys.required("data")?, |_, _| {}))),
        }
    }

    fn json_body(&mut self, yaml: &Yaml) -> Option<Body> {
        match (&yaml.data, yaml.scalar()) {
            (Data::Map(_), _) => Some(Body::Json(self.expr(yaml))),
            (_, Some(Value::String(_))) => match self.template(yaml) {
                text if text.parts.iter().any(Part::is_block) => Some(Body::JsonText(text)),
                text => text.parse_json().map(Body::Json).map_or_else(
                    |error| {
                        let hint = "correct the JSON, or write it as a YAML map";
                        self.read.refuse(Code::BadJson, yaml.span, format!("this body is not JSON: {error}"), hint)
                    },
                    Some,
                ),
            },
            _ => self.read.wrong_type(yaml, "a map or JSON text", "write any other JSON as text, such as '[1, 2]'"),
        }
    }

    fn authorization(&mut self, yaml: &Yaml) -> Option<Auth> {
        let read = self.read;
        let mut keys = read.keys(yaml, "`authorization`")?;
        keys.optional("config");
        if !read.choice(
            keys.required("type")?,
            "authorization type",
            &[("no-auth", false), ("api-key", true), ("oauth2", false)],
        )? {
            keys.forbid("config", "`no-auth` has no `config`", "remove `config`, or use `type: api-key`");
            return None;
        }
        let mut config = read.keys(keys.required("config")?, "this `config`")?;
        let schemes = [("bearer", AuthScheme::Bearer), ("basic", AuthScheme::Basic), ("custom", AuthScheme::Custom)];
        let scheme = config.required("type").and_then(|it| read.choice(it, "key type", &schemes));
        let header =
            if scheme == Some(AuthScheme::Custom) { config.required("header") } else { config.optional("header") };
        let header = header.and_then(|it| read.text(it).inspect(|name| self.check_header_name(name, it.span)));
        let key = self.secret(config.required("api_key")?, "api_key")?;
        Some(Auth { scheme: scheme?, header: header.unwrap_or_else(|| Name::from("Authorization")), key })
    }

    fn oauth(&mut self, yaml: &Yaml) -> Option<OAuth> {
        let mut keys = self.read.keys(yaml, "an `oauth2` authorization")?;
        keys.required("type");
        let token_url = keys.required("token_url").map(|it| self.url(it));
        let client_id = keys.required("client_id").map(|it| self.filled_template(it));
        let client_secret = keys.required("client_secret").and_then(|it| self.secret(it, "client_secret"));
        let scope = keys.optional("scope").map(|it| self.template(it)).unwrap_or_default();
        Some(OAuth { token_url: token_url?, client_id: client_id?, client_secret: client_secret?, scope })
    }

    fn secret(&mut self, yaml: &Yaml, name: &str) -> Option<Template> {
        let key = self.template(yaml);
        if !matches!(&key.parts[..], [Part::Ref(it)] if matches!(it.root, Root::Secrets | Root::Unknown)) {
            return self.read.refuse(
                Code::SecretMisplaced,
                key.span,
                format!("`{name}` must be a reference to a secret"),
                SECRET_HINT,
            );
        }
        Some(key)
    }

    fn timeouts(&self, yaml: &Yaml) -> Option<Timeouts> {
        if yaml.spelling().is_some() {
            let seconds = self.read.number(yaml, 0.001..=86_400.0)?;
            let each = Some(seconds.ceil() as u64 + 1);
            let total = Some(std::time::Duration::from_secs_f64(seconds));
            return Some(Timeouts { total, ..Timeouts::from_seconds(each, each, each) });
        }
        let mut keys = self.read.keys(yaml, "`timeout`")?;
        let [connect, read, write] =
            ["connect", "read", "write"].map(|key| self.read.integer(keys.optional(key)?, 0..=u64::MAX));
        Some(Timeouts::from_seconds(connect, read, write))
    }
}

fn check_url(url: &Template) -> Result<(), (Span, String, &'static str)> {
    // The URL with a stand-in for each reference.
    let mut sample = String::new();
    for (index, part) in url.parts.iter().enumerate() {
        let past_host = sample.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?', '#']));
        match part {
            Part::Text(text) if text.contains(char::is_whitespace) => {
                return Err((url.span, "this URL has whitespace".into(), "write a space as `%20`, or use `query`"));
            }
            Part::Text(text) => sample.push_str(text),
            Part::Ref(reference) if reference.root == Root::Unknown => return Ok(()),
            Part::Ref(reference) if reference.root == Root::Env && index == 0 => sample.push_str("http://host"),
            Part::Ref(_) | Part::Formula(_) if past_host => sample.push('x'),
            Part::Ref(Ref { span, .. }) => return Err(host_from_data(*span)),
            Part::Formula(formula) => return Err(host_from_data(formula.jinja.span)),
        }
    }
    let hint = "write it as `https://host/path`";
    let authority =
        ["http://", "https://"].iter().find_map(|it| sample.to_lowercase().strip_prefix(it).map(str::to_owned));
    match (authority, url::Url::parse(&sample)) {
        _ if url.parts.is_empty() => Ok(()),
        (None, _) => Err((url.span, "this URL does not begin with `http://` or `https://`".into(), hint)),
        (Some(authority), _) if authority.starts_with('/') => Err((url.span, "this URL has no host".into(), hint)),
        (_, Err(error)) => Err((url.span, format!("this is not a URL: {error}"), hint)),
        _ => Ok(()),
    }
}

fn host_from_data(span: Span) -> (Span, String, &'static str) {
    let hint = "write the host out, or begin the URL with a setting, as in `{{ env.API }}/path`";
    (span, "a URL's host and port cannot come from a reference".into(), hint)
}
