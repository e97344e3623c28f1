//! HTTP clients, each built when it is first needed.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use leat_core::effect::Failure;
use reqwest::Client;

use crate::errors::root_cause;
use crate::guard::PublicOnly;

#[derive(Default)]
pub struct Clients(Mutex<HashMap<(bool, bool, u64), Client>>);

impl Clients {
    /// A `guarded` client connects only to public addresses.
    pub fn get(&self, tls: bool, guarded: bool, connect_seconds: u64) -> Result<Client, Failure> {
        let mut clients = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (tls, guarded, connect_seconds);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let mut builder = Client::builder()
            .user_agent(concat!("leat/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(connect_seconds))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        if !tls {
            // Loading the system's certificates costs more than all the rest of a short run.
            builder = builder.tls_certs_only([]);
        }
        if guarded {
            // A proxy would look the name up again, and might get another address.
            builder = builder.no_proxy().dns_resolver(PublicOnly);
        }
        let client = builder.build().map_err(|error| {
            Failure::fatal(format!("HTTP cannot be set up: {}", root_cause(&error)))
                .hint("install the system's CA certificates, or point SSL_CERT_FILE at a bundle")
        })?;
        Ok(clients.entry(key).or_insert(client).clone())
    }
}
