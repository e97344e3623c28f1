//! `[serve]`.

use schemars::JsonSchema;
use serde::Deserialize;

/// The settings of `leat serve`. They are read when it starts.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// The size of a request's body, an upload too.
    pub body_bytes: usize,
    /// The values in a JSON body, or the fields of a form.
    pub body_values: usize,
    /// For each key.
    pub requests_per_minute: u32,
    /// For each visitor of a shared chat link.
    pub visitor_requests_per_minute: u32,
    /// For each shared chat link, all its visitors together.
    pub link_requests_per_minute: u32,
    /// How many runs may be under way at once. Paused ones do not count.
    pub max_runs: u32,
    /// How long a client may send nothing of a request, or take nothing of a reply.
    pub client_timeout_seconds: u32,
    /// How long runs may go on after SIGTERM.
    pub drain_seconds: u64,
    /// Remove runs that are older than this, and conversations that have been idle as long. By default all are kept.
    pub keep_days: Option<f64>,
    /// The origins whose pages may call the APIs, or `*`.
    pub cors_origins: Vec<String>,
    /// The sites that may embed the chat page of a link, such as `https://shop.example.com`.
    pub embed_origins: Vec<String>,
    /// Gets a POST for each approval that opens, signed with the secret `NOTIFY`.
    pub notify_url: Option<String>,
    /// The server's address as staff open it, for the links in those. By default, the one that it listens on.
    pub public_url: Option<String>,
}

impl Default for ServeSettings {
    fn default() -> ServeSettings {
        ServeSettings {
            body_bytes: 32 << 20,
            body_values: 2_000_000,
            requests_per_minute: 600_000,
            visitor_requests_per_minute: 120,
            link_requests_per_minute: 1200,
            max_runs: 10_000,
            client_timeout_seconds: 60,
            drain_seconds: 25,
            keep_days: None,
            cors_origins: Vec::new(),
            embed_origins: Vec::new(),
            notify_url: None,
            public_url: None,
        }
    }
}
