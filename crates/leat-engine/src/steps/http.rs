//! The `http` step. Whatever is filled in is encoded for the place where it lands.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use leat_core::effect::{ClientCredentials, Failure, FailureKind, HttpBody, HttpRequest, HttpResponse};
use leat_core::expr::{JsonQuotes, Template, View};
use leat_core::file::File;
use leat_core::formula::Piece;
use leat_core::step::{Auth, AuthScheme, Body, Http, OAuth};
use leat_core::{Map, Name, Value, map, print};

use crate::scope::Scope;

pub fn request(http: &Http, scope: &Scope<'_>) -> Result<HttpRequest, Failure> {
    let (mut url, trusted_host) = super::url::fill(&http.url, http.open_url, scope)?;
    for (name, value) in pairs(&http.query, scope)? {
        if !url.ends_with(['?', '&']) {
            url.push(if url.contains('?') { '&' } else { '?' });
        }
        url.extend(print::url_encoded(&name).chain(["="]).chain(print::url_encoded(&value)));
    }
    let mut headers = pairs(&http.headers, scope)?;
    if let Some(auth) = &http.auth {
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case(&auth.header));
        headers.push((auth.header.clone(), credentials(auth, scope)?));
    }
    let body = match &http.body {
        Body::None => None,
        Body::Text(text) => Some(HttpBody::Text(scope.text(text)?)),
        Body::Json(json) => Some(HttpBody::Json(scope.eval(json)?)),
        Body::JsonText(text) => Some(HttpBody::Json(json_text(text, scope)?)),
        Body::File(file) => {
            Some(HttpBody::File(scope.files(file)?.pop().ok_or_else(|| Failure::fatal("there is no file to send"))?))
        }
        Body::Form(form) => Some(HttpBody::Form(pairs(form, scope)?)),
        Body::Multipart(fields) => {
            let mut parts = Vec::new();
            for (name, value) in fields {
                let name = scope.text(name)?;
                let value = scope.eval(value)?;
                // A list of files is a part for each, and a file that was not given is none.
                let values = File::all_in(&value)
                    .map_or_else(|| vec![value], |files| files.into_iter().map(Value::from).collect());
                parts.extend(values.into_iter().map(|value| (name.clone(), value)));
            }
            Some(HttpBody::Multipart(parts))
        }
    };
    let oauth = http.oauth.as_ref().map(|oauth| client(oauth, scope).map(Box::new)).transpose()?;
    Ok(HttpRequest { method: http.method, url, headers, body, timeouts: http.timeouts, trusted_host, oauth })
}

fn client(oauth: &OAuth, scope: &Scope<'_>) -> Result<ClientCredentials, Failure> {
    let (token_url, trusted_host) = super::url::fill(&oauth.token_url, false, scope)?;
    Ok(ClientCredentials {
        token_url,
        trusted_host,
        client_id: scope.text(&oauth.client_id)?.to_string(),
        client_secret: scope.text(&oauth.client_secret)?.to_string(),
        scope: Some(scope.text(&oauth.scope)?.to_string()).filter(|scope| !scope.is_empty()),
        resource: None,
    })
}

/// A value inside quotes is part of that string, and one outside stands for a whole value.
fn json_text(template: &Template, scope: &Scope<'_>) -> Result<Value, Failure> {
    let mut json = String::new();
    let mut quotes = JsonQuotes::default();
    for part in &template.parts {
        for piece in scope.pieces(part)? {
            json.push_str(&match piece {
                Piece::Text(text) => {
                    quotes.pass(&text);
                    text
                }
                Piece::Value(value) if quotes.are_open => print::text(&View::JsonEscaped.of(value)),
                Piece::Value(value) => value.to_string().into(),
            });
        }
    }
    Value::from_json(&json).map_err(|error| {
        Failure::fatal(format!("the body is not JSON: {error}; it is: {}", print::excerpt(&json, 200)))
            .hint("build the value with an expression, as in `json: \"{{ rows | list }}\"`")
    })
}

fn pairs(pairs: &[(Template, Template)], scope: &Scope<'_>) -> Result<Vec<(Name, Arc<str>)>, Failure> {
    pairs.iter().map(|(name, value)| Ok((scope.text(name)?, scope.text(value)?))).collect()
}

fn credentials(auth: &Auth, scope: &Scope<'_>) -> Result<Arc<str>, Failure> {
    let key = scope.text(&auth.key)?;
    Ok(match auth.scheme {
        AuthScheme::Bearer => format!("Bearer {key}").into(),
        AuthScheme::Basic if key.contains(':') => format!("Basic {}", BASE64_STANDARD.encode(&*key)).into(),
        AuthScheme::Basic => format!("Basic {key}").into(),
        AuthScheme::Custom => key,
    })
}

pub fn fields(http: &Http, request: &HttpRequest, response: HttpResponse) -> Result<Map, Failure> {
    let HttpResponse { status, headers, body, files, retry_after_ms } = response;
    if http.check_status && !(200..300).contains(&status) {
        let said = if body.trim().is_empty() { String::new() } else { format!(": {}", print::excerpt(&body, 500)) };
        let failure = Failure::new(FailureKind::of_status(status), format!("{request} answered {status}{said}"));
        let hint = "to branch on the status instead, set `retry: {enabled: false}`; to go on, `on_error: continue`";
        return Err(Failure {
            retry_after_ms,
            status: Some(status),
            hint: (!http.open_url).then(|| hint.into()),
            ..failure
        });
    }
    leat_core::size::check_json(&body).map_err(|fault| {
        Failure::fatal(format!("the reply to {request} {fault}")).hint("ask for it a page at a time")
    })?;
    let data = Value::from_json(&body).unwrap_or_default();
    Ok(map! { "body" => body, "status_code" => status, "headers" => headers, "files" => files, "data" => data })
}
