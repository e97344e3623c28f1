//! The `http` step. Whatever is filled in is encoded for the place where it lands.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use leat_core::effect::{Failure, FailureKind, HttpBody, HttpRequest, HttpResponse};
use leat_core::expr::{Part, Root, Template};
use leat_core::file::File;
use leat_core::step::{Auth, AuthScheme, Body, Http};
use leat_core::{Map, Name, Value, map, print};

use crate::scope::Scope;

pub fn request(http: &Http, scope: &Scope<'_>) -> Result<HttpRequest, Failure> {
    let mut url = url(&http.url, scope)?;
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
        Body::Form(form) => Some(HttpBody::Form(pairs(form, scope)?)),
        Body::Multipart(fields) => {
            let mut parts = Vec::new();
            for (name, value) in fields {
                let (name, value) = (scope.text(name)?, scope.eval(value)?);
                // A list of files is a part for each, and a file that was not given is none.
                let values = File::all_in(&value)
                    .map_or_else(|| vec![value], |files| files.into_iter().map(Value::from).collect());
                parts.extend(values.into_iter().map(|value| (name.clone(), value)));
            }
            Some(HttpBody::Multipart(parts))
        }
    };
    Ok(HttpRequest { method: http.method, url, headers, body, timeouts: http.timeouts, trusted_host: true })
}

fn url(template: &Template, scope: &Scope<'_>) -> Result<String, Failure> {
    let mut url = String::with_capacity(128);
    for (index, part) in template.parts.iter().enumerate() {
        match part {
            Part::Text(text) if index == 1 && url.ends_with('/') && text.starts_with('/') => url.push_str(&text[1..]),
            Part::Text(text) => url.push_str(text),
            Part::Ref(base) if index == 0 && base.root == Root::Env => {
                url.push_str(print::text(&scope.read(base)?).trim())
            }
            Part::Ref(reference) => {
                let text = print::text(&scope.read(reference)?);
                // No encoding hides these from a server, which would take them for a move to another path.
                if matches!(&*text, "." | "..") && url.ends_with(['/', '.']) && !url.contains('?') {
                    let name = scope.run.graph.spell(reference);
                    return Err(Failure::fatal(format!(
                        "`{name}` is \"{text}\", which cannot be part of a URL's path"
                    )));
                }
                url.extend(print::url_encoded(&text));
            }
        }
    }
    // A fragment is never sent, and a query added after it would be lost with it.
    url.truncate(url.find('#').unwrap_or(url.len()));
    Ok(url)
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
        return Err(Failure { retry_after_ms, ..failure.hint(hint) });
    }
    let data = Value::from_json(&body).unwrap_or_default();
    Ok(map! { "body" => body, "status_code" => status, "headers" => headers, "files" => files, "data" => data })
}
