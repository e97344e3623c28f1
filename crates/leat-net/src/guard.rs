//! A host that came from data may not lead into the machine or its network, unless `allow_hosts` lists it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use leat_core::effect::{Failure, FailureKind};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::proxies::is_within;

/// Where only the proxy can look names up, this machine's resolver may never answer.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// Names in these mean something only inside a network.
const INTERNAL_DOMAINS: [&str; 9] =
    ["corp", "home", "home.arpa", "internal", "intranet", "lan", "local", "localdomain", "svc"];

pub struct Guard {
    allow_hosts: Vec<String>,
}

impl Guard {
    pub fn new(allow_hosts: Vec<String>) -> Guard {
        Guard { allow_hosts: allow_hosts.iter().map(|host| host.trim().to_lowercase()).collect() }
    }

    /// Refuses a private address at once. A name is checked as it is looked up, so for one this gives `true`.
    pub fn must_check_name(&self, url: &Url) -> Result<bool, Failure> {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let spellings = [host, host.trim_matches(['[', ']']), &with_port];
        if self.allow_hosts.iter().any(|allowed| spellings.contains(&allowed.as_str())) {
            return Ok(false);
        }
        let address = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => return Ok(true),
        };
        if is_public(address) { Ok(true) } else { Err((&Refused { host: host.to_owned() }).into()) }
    }
}

/// Checks a name before it is handed to a proxy, which looks it up again.
pub(crate) async fn check_for_proxy(url: &Url) -> Result<(), Failure> {
    let Some(name) = url.domain() else { return Ok(()) };
    let found = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, 0))).await;
    let addresses: Vec<_> = found.into_iter().flatten().flatten().map(|address| address.ip()).collect();
    check_lookup(url, &addresses)
}

/// A name with no known address passes only over HTTPS. If it leads to a private service, that service has no
/// certificate for it, and so is sent no request.
fn check_lookup(url: &Url, addresses: &[IpAddr]) -> Result<(), Failure> {
    let refused = Refused { host: url.host_str().unwrap_or_default().to_owned() };
    if !addresses.is_empty() {
        return if addresses.iter().copied().all(is_public) { Ok(()) } else { Err((&refused).into()) };
    }
    let is_one_word = !refused.host.trim_end_matches('.').contains('.');
    if is_one_word || INTERNAL_DOMAINS.iter().any(|domain| is_within(url, domain)) {
        return Err((&refused).into());
    }
    if url.scheme() == "https" {
        return Ok(());
    }
    let message = format!("`{}` came from data and cannot be looked up here, so it may be private", refused.host);
    Err(Failure::new(FailureKind::Unsent, message).hint(format!("use `https://`; or, {}", refused.cure())))
}

pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => match address.segments() {
            // These carry an IPv4 address: mapped, NAT64 and 6to4.
            [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
            }
            [0x2001, 0..0x200 | 0xdb8, ..] => false,
            _ => is_global_unicast(address),
        },
    }
}

fn is_global_unicast(address: Ipv6Addr) -> bool {
    address.segments()[0] & 0xe000 == 0x2000
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special =
        matches!(address.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
    !(special || address.is_private() || address.is_loopback() || address.is_link_local() || address.is_documentation())
}

/// Checks addresses on their way to the connection, so that the one checked is the one used.
pub(crate) struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let host = name.as_str().to_owned();
            let addresses: Vec<_> = tokio::net::lookup_host((host.clone(), 0)).await?.collect();
            if !addresses.iter().all(|address| is_public(address.ip())) {
                return Err(Refused { host }.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[derive(Debug)]
pub(crate) struct Refused {
    host: String,
}

impl Refused {
    fn cure(&self) -> String {
        format!("if it is meant, add \"{}\" to `allow_hosts` in leat.toml, or to LEAT_ALLOW_HOSTS", self.host)
    }
}

impl std::error::Error for Refused {}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is a private address, and it came from data, not from the flow", self.host)
    }
}

impl From<&Refused> for Failure {
    fn from(refused: &Refused) -> Failure {
        Failure::fatal(refused.to_string()).hint(refused.cure())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.8.0.1 169.254.0.9 172.31.0.1 192.168.1.1 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 fc00::1 fe80::1 ff02::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:8.8.8.8 64:ff9b::808:808 2606:4700::1".split_whitespace()
        {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_name_goes_to_a_proxy_if_it_is_public_or_if_tls_vouches_for_it() {
        for (url, addresses, passes) in [
            ("http://a.test", "1.1.1.1 2606:4700::1", true),
            ("https://a.test", "1.1.1.1 10.0.0.1", false),
            ("https://a.test", "", true),
            ("http://a.test", "", false),
            ("https://wiki", "", false),
            ("https://wiki.", "", false),
            ("https://wiki.internal.", "", false),
        ] {
            let addresses: Vec<_> = addresses.split_whitespace().map(|address| address.parse().unwrap()).collect();
            assert_eq!(check_lookup(&url.parse().unwrap(), &addresses).is_ok(), passes, "{url} {addresses:?}");
        }
    }

    #[test]
    fn other_spellings_of_an_address_are_seen_through() {
        let guard = Guard::new(vec!["10.0.0.7:8080".into()]);
        for url in ["http://2130706433/", "http://0x7f.1/", "http://a@[::ffff:127.0.0.1]/", "http://10.0.0.7/"] {
            assert!(guard.must_check_name(&url.parse().unwrap()).is_err(), "{url}");
        }
        assert_eq!(guard.must_check_name(&"http://10.0.0.7:8080/".parse().unwrap()), Ok(false));
    }
}
