//! HTTP clients, each built when it is first needed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leat_core::effect::{Failure, Timeouts};
use leat_core::lock;
use reqwest::{Client, Proxy};

use crate::authorities::Authorities;
use crate::errors::root_cause;
use crate::guard::PublicOnly;
use crate::proxies::Proxies;
use crate::redirects::Redirects;

#[derive(Default)]
pub struct Clients {
    pub proxies: Arc<Proxies>,
    authorities: Authorities,
    built: Mutex<HashMap<Options, Client>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Options {
    /// The server or its proxy speaks TLS.
    pub tls: bool,
    /// It connects directly, and only to public addresses.
    pub public_only: bool,
    pub connect_seconds: u64,
    pub redirects: Redirects,
}

impl Default for Options {
    fn default() -> Options {
        let connect_seconds = Timeouts::default().connect;
        Options { tls: true, public_only: false, connect_seconds, redirects: Redirects::AsReplies }
    }
}

impl Clients {
    pub fn new(variables: &BTreeMap<String, String>) -> Clients {
        Clients {
            proxies: Arc::new(Proxies::new(variables)),
            authorities: Authorities::new(variables),
            built: Mutex::default(),
        }
    }

    pub fn get(&self, options: Options) -> Result<Client, Failure> {
        let mut built = lock(&self.built);
        if let Some(client) = built.get(&options) {
            return Ok(client.clone());
        }
        let client = self.build(options)?;
        built.insert(options, client.clone());
        Ok(client)
    }

    fn build(&self, options: Options) -> Result<Client, Failure> {
        let mut builder = Client::builder()
            .user_agent(concat!("leat/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(options.connect_seconds))
            .redirect(options.redirects.policy())
            .retry(reqwest::retry::never())
            .no_proxy();
        if !options.tls {
            // Loading the system's certificates costs more than all the rest of a short run.
            builder = builder.tls_certs_only([]);
        } else if let Some(certificates) = self.authorities.load()? {
            builder = builder.tls_certs_only(certificates);
        }
        if options.public_only {
            builder = builder.dns_resolver(PublicOnly);
        } else if self.proxies.are_set() {
            let proxies = self.proxies.clone();
            builder = builder.proxy(Proxy::custom(move |url| proxies.for_url(url).ok().flatten()));
        }
        builder.build().map_err(|error| {
            Failure::fatal(format!("HTTP cannot be set up: {}", root_cause(&error)))
                .hint("install the system's CA certificates, or point SSL_CERT_FILE at a bundle")
        })
    }
}
