//! `[temporal]` in `leat.toml`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// With these, `leat serve` hands its runs to `leat worker` processes. They are read at the start.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TemporalSettings {
    /// `HOST:PORT`. LEAT_TEMPORAL_ADDRESS wins.
    pub address: String,
    pub namespace: String,
    /// Each database needs one of its own. LEAT_TEMPORAL_TASK_QUEUE wins.
    pub task_queue: String,
    /// By default, on if there is an API key or any of the next four is set.
    pub tls: Option<bool>,
    /// A PEM file of the authority that signed the server's certificate, if the system does not trust it.
    pub ca_file: Option<PathBuf>,
    /// The name on that certificate, if it is not the host in `address`.
    pub server_name: Option<String>,
    /// A PEM file, for a server that asks for a client's certificate.
    pub cert_file: Option<PathBuf>,
    /// The PEM file of its private key.
    pub key_file: Option<PathBuf>,
    /// How many calls one worker makes at once.
    pub max_calls: std::num::NonZeroUsize,
    /// From LEAT_TEMPORAL_API_KEY.
    #[serde(skip)]
    pub api_key: Option<String>,
}

impl Default for TemporalSettings {
    fn default() -> TemporalSettings {
        TemporalSettings {
            address: "127.0.0.1:7233".into(),
            namespace: "default".into(),
            task_queue: "leat".into(),
            tls: None,
            ca_file: None,
            server_name: None,
            cert_file: None,
            key_file: None,
            max_calls: 1000.try_into().expect("it is not zero"),
            api_key: None,
        }
    }
}
