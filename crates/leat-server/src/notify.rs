//! Tells `notify_url` of each approval that opens, until it has taken the notice or the approval has closed.

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use leat_core::effect::{HttpBody, HttpRequest, Method};
use leat_project::Problem;
use leat_runtime::Runtime;
use leat_store::Notice;
use serde_json::json;
use url::Url;

use crate::Server;
use crate::hooks::signature;

const AT_A_TIME: i64 = 32;
const TIMEOUT: Duration = Duration::from_secs(10);
const LEASE_MS: i64 = 15_000;
const MAX_PAUSE_SECONDS: i64 = 600;

pub struct Notifier {
    url: String,
    public_url: String,
    secret: String,
}

impl Notifier {
    /// `None` unless `notify_url` is set.
    pub fn new(runtime: &Runtime, address: SocketAddr) -> Result<Option<Notifier>, Problem> {
        let settings = &runtime.project.settings.serve;
        let Some(url) = settings.notify_url.clone() else { return Ok(None) };
        let public_url = settings.public_url.clone().unwrap_or_else(|| format!("http://{address}"));
        for (name, url) in [("notify_url", &url), ("public_url", &public_url)] {
            if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
                let problem = Problem::invalid(format!("`{name}` under [serve] in leat.toml is not an HTTP address"));
                return Err(problem.hint("write it as https://host/path"));
            }
        }
        let secret = match (runtime.project.secret("NOTIFY"), &runtime.services.stores.home) {
            (Some(secret), _) => secret.to_string(),
            (None, home) => own_secret(home.as_deref().unwrap_or(&runtime.project.root)).map_err(|error| {
                Problem::failed(format!("cannot keep a secret to sign notices with: {error}"))
                    .hint("set LEAT_SECRET_NOTIFY")
            })?,
        };
        Ok(Some(Notifier { url, public_url: public_url.trim_end_matches('/').into(), secret }))
    }

    pub async fn send_due(&self, server: &Server) -> Result<(), Problem> {
        while server.store.read(|db| db.has_due_notices()).await? {
            let due = server.store.write(|db| db.take_notices(AT_A_TIME, LEASE_MS)).await?;
            join_all(due.into_iter().map(|notice| self.deliver(server, notice)))
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
        Ok(())
    }

    async fn deliver(&self, server: &Server, notice: Notice) -> Result<(), Problem> {
        let runtime = server.runtime();
        let sent = tokio::time::timeout(TIMEOUT, runtime.services.net.send(&self.request(&notice))).await;
        // The address may hold a key, so a failure's message, which quotes it, is not logged.
        let fault = match sent {
            Ok(Ok(reply)) if (200..300).contains(&reply.status) => None,
            Ok(Ok(reply)) => Some(format!("it answered {}", reply.status)),
            Ok(Err(_)) => Some("it could not be reached".into()),
            Err(_) => Some("it did not answer in time".into()),
        };
        let again_at = fault.map(|fault| {
            let seconds = MAX_PAUSE_SECONDS.min(1 << notice.attempts.min(16));
            tracing::warn!(
                run = notice.run.id,
                retry_in_seconds = seconds,
                "`notify_url` was not told of an approval: {fault}"
            );
            leat_store::now() + seconds * 1000
        });
        server.store.write(move |db| db.notify_again_at(&notice.token, again_at)).await
    }

    fn request(&self, Notice { token, run, question, .. }: &Notice) -> HttpRequest {
        let app = run.served_as.as_ref().unwrap_or(&run.app);
        let link = format!("{}/approvals/{token}", self.public_url);
        let body = json!({
            "event": "approval.opened",
            "text": format!("{app} waits for an approval: {link}"),
            "link": link,
            "app": app,
            "run_id": run.id,
            "user": run.end_user,
            "approval": question,
            "sent_at_ms": leat_store::now(),
        });
        let body = body.to_string().into_bytes();
        HttpRequest {
            method: Method::Post,
            url: self.url.clone(),
            headers: vec![("X-Hub-Signature-256".into(), signature(&self.secret, &body).into())],
            body: Some(HttpBody::Bytes { media_type: "application/json".into(), bytes: body.into() }),
            trusted_host: true,
            ..HttpRequest::default()
        }
    }
}

/// The one in the data folder, which is made on first use.
fn own_secret(home: &Path) -> std::io::Result<String> {
    let path = home.join("notify-secret");
    if !path.exists() {
        std::fs::create_dir_all(home)?;
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        write!(file, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
        // Another server may have been quicker, and then its secret stands.
        let _ = file.persist_noclobber(&path);
    }
    tracing::info!(file = %path.display(), "notices are signed with the secret in this file, as LEAT_SECRET_NOTIFY is not set");
    std::fs::read_to_string(path)
}
