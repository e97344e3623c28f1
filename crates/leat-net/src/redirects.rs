//! The rules of redirects. No client follows one by itself, since each hop has to pass the guard.

use std::error::Error;
use std::fmt;

use leat_core::effect::Failure;
use reqwest::redirect::Policy;
use url::Url;

pub const MAX_REDIRECTS: usize = 10;

/// How a client shows a redirect to its caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Redirects {
    AsReplies,
    /// A 307 or 308 is an error, which passes through a library that hides the reply.
    AsErrors,
}

impl Redirects {
    pub fn policy(self) -> Policy {
        match self {
            Redirects::AsReplies => Policy::none(),
            Redirects::AsErrors => Policy::custom(|attempt| match attempt.status().as_u16() {
                307 | 308 => {
                    let target = attempt.url().clone();
                    attempt.error(Redirected(target))
                }
                _ => attempt.stop(),
            }),
        }
    }
}

#[derive(Debug)]
struct Redirected(Url);

impl Error for Redirected {}

impl fmt::Display for Redirected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request was redirected")
    }
}

/// Where a client from [`crate::Net::client_for_hop`] was redirected to.
pub fn target_of(error: &reqwest::Error) -> Option<&Url> {
    error.source()?.downcast_ref().map(|Redirected(target)| target)
}

/// Credentials stay with their origin, except that they follow it from HTTP to HTTPS.
pub fn keeps_credentials(from: &Url, to: &Url) -> bool {
    let is_upgrade = from.scheme() == "http" && to.scheme() == "https" && from.port().is_none() && to.port().is_none();
    from.origin() == to.origin() || (is_upgrade && from.host() == to.host())
}

pub fn too_many() -> Failure {
    Failure::fatal(format!("there were more than {MAX_REDIRECTS} redirects")).hint("the server may be in a loop")
}
