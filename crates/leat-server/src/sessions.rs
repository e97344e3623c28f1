//! An operator's session: a cookie that was made from an admin's or an approver's key, or from a link that works once.

use axum::http::{HeaderMap, Method, header};
use leat_project::Problem;
use leat_store::KeyKind;

use crate::Server;
use crate::error::{ApiError, Result};
use crate::keys::{self, Key};

const SESSION_SECONDS: i64 = 7 * 24 * 3600;
const ONCE_SECONDS: i64 = 3600;

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut pairs =
        headers.get_all(header::COOKIE).iter().filter_map(|it| it.to_str().ok()).flat_map(|it| it.split(';'));
    pairs.find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

pub fn set_cookie(request: &HeaderMap, name: &str, value: &str, seconds: i64) -> [(header::HeaderName, String); 1] {
    let secure = if request.get("x-forwarded-proto").is_some_and(|it| it == "https") { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

/// For a page in another site's frame. The browser keeps it apart for each such site, and only over HTTPS or on loopback.
pub fn set_cookie_in_frame(name: &str, value: &str, seconds: i64) -> [(header::HeaderName, String); 1] {
    let cookie = format!("{name}={value}; Path=/chat; Max-Age={seconds}; HttpOnly; SameSite=None; Secure; Partitioned");
    [(header::SET_COOKIE, cookie)]
}

/// A browser sends cookies whoever asks. But it lets only our own pages add this header, since CORS never allows
/// cookies.
pub fn require_own_page(method: &Method, headers: &HeaderMap) -> Result<()> {
    let is_own =
        headers.contains_key("x-leat-page") && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin");
    (method.is_safe() || is_own)
        .then_some(())
        .ok_or_else(|| ApiError::new(403, "forbidden", "this request did not come from one of leat's pages"))
}

impl Server {
    /// Cookies are shared between the ports of a host, so each store has a name of its own.
    fn session_cookie(&self) -> String {
        format!("leat_{}", &leat_core::print::sha256(self.folder.as_os_str().as_encoded_bytes())[..8])
    }

    async fn passing_key(
        &self,
        kind: KeyKind,
        parent: Option<String>,
        seconds: i64,
    ) -> std::result::Result<String, Problem> {
        keys::create(
            &self.store,
            Key { kind, parent, expires_at: Some(leat_store::now() + seconds * 1000), ..Key::default() },
        )
        .await
    }

    /// A path that signs in whoever opens it first.
    pub async fn sign_in_link(&self) -> std::result::Result<String, Problem> {
        Ok(format!("/signin?code={}", self.passing_key(KeyKind::Once, None, ONCE_SECONDS).await?))
    }

    /// Gives the header that sets the cookie. The session ends if the key is revoked.
    /// An address may end up in a log, so what comes in one must be a code that works once, and not a key.
    pub(crate) async fn sign_in(
        &self,
        secret: &str,
        takes_keys: bool,
        request: &HeaderMap,
    ) -> Result<[(header::HeaderName, String); 1]> {
        let parent = match keys::find(&self.store, secret).await? {
            Some(key) if matches!(key.kind, KeyKind::Admin | KeyKind::Approver) && takes_keys => Some(key.id),
            Some(key) if key.kind == KeyKind::Once && keys::revoke(&self.store, &key.id).await? => None,
            _ => return Err(crate::auth::unauthorized("that is not an admin's or an approver's key")),
        };
        Ok(set_cookie(
            request,
            &self.session_cookie(),
            &self.passing_key(KeyKind::Session, parent, SESSION_SECONDS).await?,
            SESSION_SECONDS,
        ))
    }

    pub(crate) async fn sign_out(&self, request: &HeaderMap) -> Result<[(header::HeaderName, String); 1]> {
        if let Some(session) = self.session(&Method::GET, request).await? {
            keys::revoke(&self.store, &session.id).await?;
        }
        Ok(set_cookie(request, &self.session_cookie(), "", 0))
    }

    pub(crate) async fn session(&self, method: &Method, headers: &HeaderMap) -> Result<Option<Key>> {
        let Some(secret) = cookie(headers, &self.session_cookie()) else { return Ok(None) };
        let Some(session) = keys::find(&self.store, secret).await?.filter(|key| key.kind == KeyKind::Session) else {
            return Ok(None);
        };
        require_own_page(method, headers).and_then(|()| self.count_request(&session.id)).map(|()| Some(session))
    }
}
