//! Scripts on E2B. Each gets a sandbox of its own, which is killed however the call ends.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use leat_core::effect::{Failure, FailureKind, HttpBody, HttpRequest, Method};
use leat_core::{Name, Value, map, print};
use leat_net::{Net, Part, Reply};
use leat_sandbox::{CodeError, ErrorType, NamedBytes, Ran, Script, Scripted};
use serde::Deserialize;

use crate::Context;

const DOMAIN: &str = "e2b.app";
const TEMPLATE: &str = "code-interpreter-v1";
const HOME: &str = "/home/user";
const LIFETIME_SECONDS: u64 = 60;
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const FILES_PORT: u16 = 49983;
const EXECUTE_PORT: u16 = 49999;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    #[serde(rename = "sandboxID")]
    id: String,
    envd_version: Option<String>,
    envd_access_token: Option<String>,
    traffic_access_token: Option<String>,
    domain: Option<String>,
}

/// A line of the reply to `/execute`.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Stdout {
        text: String,
    },
    Stderr {
        text: String,
    },
    Result {
        text: Option<String>,
        is_main_result: Option<bool>,
        png: Option<String>,
    },
    Error {
        name: String,
        value: String,
        traceback: Option<String>,
    },
    #[serde(other)]
    Other,
}

struct Remote<'a> {
    net: &'a Net,
    created: Created,
    /// In place of E2B's own host for sandboxes.
    url: Option<&'a str>,
}

/// The request that kills a sandbox. If the call is dropped before it is sent, it goes out in the background.
struct Kill(Option<reqwest::RequestBuilder>);

impl Kill {
    /// Its failure must not cost the script's result, and the sandbox expires anyway.
    async fn send(mut self) {
        if let Some(request) = self.0.take() {
            let _ = tokio::spawn(request.send()).await;
        }
    }
}

impl Drop for Kill {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(request.send());
        }
    }
}

pub async fn run(script: Script, context: &Context<'_>) -> Result<Scripted, Failure> {
    let key = context.variable("E2B_API_KEY").ok_or_else(|| {
        Failure::fatal("E2B_API_KEY is not set")
            .hint("set it in the environment or in .env, or remove `e2b = true` from leat.toml to run code here")
    })?;
    let api = context.variable("E2B_API_URL").unwrap_or("https://api.e2b.app").trim_end_matches('/');
    let client = context.net.client_for(api)?;

    let body = HttpBody::Json(map! { "templateID" => TEMPLATE, "timeout" => LIFETIME_SECONDS }.into());
    let create = request(format!("{api}/v2/sandboxes"), vec![("X-API-Key".into(), key.into())], Some(body));
    let reply = accepted(context.net.send(&create).await?, "create a sandbox")?;
    let created: Created = serde_json::from_slice(&reply.bytes).map_err(unreadable)?;

    let kill = client.delete(format!("{api}/sandboxes/{}", created.id)).header("X-API-Key", key).timeout(KILL_TIMEOUT);
    let kill = Kill(Some(kill));
    let scripted = Remote { net: context.net, created, url: context.variable("E2B_SANDBOX_URL") }.run(script).await;
    kill.send().await;
    scripted
}

impl Remote<'_> {
    async fn run(&self, script: Script) -> Result<Scripted, Failure> {
        for NamedBytes { name, bytes } in &script.inputs {
            let part = Part { name: "file", file: Some((name, "application/octet-stream")), bytes };
            let reply = self.send(FILES_PORT, &self.file_route(name), Some(leat_net::multipart(&[part]))).await?;
            accepted(reply, &format!("upload `{name}`"))?;
        }
        let body = map! {
            "code" => script.code, "context_id" => Value::Null, "language" => Value::Null, "env_vars" => Value::Null,
        };
        let reply = self.send(EXECUTE_PORT, "/execute", Some(HttpBody::Json(body.into()))).await;
        let reply = reply.map_err(|failure| match failure.kind {
            FailureKind::Transient => failure.hint(expiry_hint()),
            _ => failure,
        })?;
        let (mut ran, png) = read_events(&accepted(reply, "run the code")?.bytes)?;
        let file = match (script.output, png) {
            _ if ran.result.is_err() => None,
            (Some(name), _) => match self.send(FILES_PORT, &self.file_route(&name), None).await? {
                Reply { status: 404, .. } => {
                    ran.result = Err(Script::missing_output(&name));
                    None
                }
                reply => Some(NamedBytes { bytes: accepted(reply, &format!("download `{name}`"))?.bytes, name }),
            },
            (None, Some(png)) => {
                let bytes = BASE64_STANDARD.decode(png.replace('\n', "")).map_err(unreadable)?;
                Some(NamedBytes { name: Script::CHART.into(), bytes })
            }
            (None, None) => None,
        };
        Ok(Scripted { ran, file })
    }

    fn file_route(&self, name: &str) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("path", &format!("{HOME}/{name}"));
        // Before 0.4, the sandbox's daemon has no default user.
        let version = self.created.envd_version.as_deref().unwrap_or_default();
        if ["0.0.", "0.1.", "0.2.", "0.3."].iter().any(|old| version.starts_with(old)) {
            query.append_pair("username", "user");
        }
        format!("/files?{}", query.finish())
    }

    async fn send(&self, port: u16, route: &str, body: Option<HttpBody>) -> Result<Reply, Failure> {
        let Created { id, domain, envd_access_token, traffic_access_token, .. } = &self.created;
        let base = match (self.url, domain.as_deref()) {
            (Some(url), _) => url.trim_end_matches('/').to_owned(),
            (None, None | Some("" | DOMAIN)) => format!("https://sandbox.{DOMAIN}"),
            (None, Some(domain)) => format!("https://{port}-{id}.{domain}"),
        };
        let headers = [
            ("E2b-Sandbox-Id", Some(id.clone())),
            ("E2b-Sandbox-Port", Some(port.to_string())),
            ("X-Access-Token", envd_access_token.clone()),
            ("E2B-Traffic-Access-Token", traffic_access_token.clone().filter(|_| port == EXECUTE_PORT)),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        self.net.send(&request(base + route, headers, body)).await
    }
}

fn request(url: String, headers: Vec<(Name, Arc<str>)>, body: Option<HttpBody>) -> HttpRequest {
    let method = if body.is_some() { Method::Post } else { Method::Get };
    HttpRequest { method, url, headers, body, trusted_host: true, ..HttpRequest::default() }
}

fn accepted(reply: Reply, action: &str) -> Result<Reply, Failure> {
    let hint = match reply.status {
        200..300 => return Ok(reply),
        401 | 403 => "check E2B_API_KEY".into(),
        429 | 503 => "E2B is busy, or the account is at its limit; try again later".into(),
        502 => expiry_hint(),
        507 => "the sandbox's disk is full; use smaller files".into(),
        _ => "check E2B's status, and E2B_API_URL and E2B_SANDBOX_URL if they are set".into(),
    };
    let text = reply.text();
    let json = Value::from_json(&text).unwrap_or(Value::Null);
    let said = print::excerpt(json.get("message").and_then(Value::as_str).unwrap_or(&text), 300);
    let message = format!("E2B could not {action}: {} {said}", reply.status);
    let failure = Failure::new(FailureKind::of_status(reply.status), message.trim_end()).hint(hint);
    Err(Failure { retry_after_ms: leat_net::retry_after_ms(&reply.headers), ..failure })
}

fn expiry_hint() -> String {
    format!("the sandbox may have expired; the code has to finish within {LIFETIME_SECONDS} s")
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::fatal(format!("E2B's reply cannot be read: {error}"))
        .hint("check E2B_API_URL and E2B_SANDBOX_URL if they are set")
}

/// How the code ended, and its last picture, in base64.
fn read_events(lines: &[u8]) -> Result<(Ran, Option<String>), Failure> {
    let mut ran = Ran { result: Ok(Value::Null), stdout: String::new(), stderr: String::new() };
    let mut picture = None;
    for event in serde_json::Deserializer::from_slice(lines).into_iter() {
        match event.map_err(unreadable)? {
            Event::Stdout { text } => ran.stdout += &text,
            Event::Stderr { text } => ran.stderr += &text,
            Event::Result { text, is_main_result, png } => {
                picture = png.or(picture);
                if is_main_result == Some(true) {
                    ran.result = ran.result.and(Ok(text.into()));
                }
            }
            Event::Error { name, value, traceback } => {
                let error = CodeError::new(ErrorType::UserCodeError, print::excerpt(&format!("{name}: {value}"), 4000));
                ran.result = Err(CodeError { lines: lines_in(&traceback.unwrap_or_default()), ..error });
            }
            Event::Other => {}
        }
    }
    Ok((ran, picture))
}

/// IPython heads each frame of the code with `Cell In[1], line 3`, perhaps in colour, and puts the innermost last.
fn lines_in(traceback: &str) -> Vec<usize> {
    let number = |frame: &str| {
        let (_, rest) = frame.lines().next()?.split_once(", line ")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    traceback.rmatch_indices("In[").filter_map(|(at, _)| number(&traceback[at..])).collect()
}
