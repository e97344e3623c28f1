//! Which proxy a request goes through, by `HTTPS_PROXY` and its kin.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use leat_core::effect::Failure;
use url::{Host, Position, Url};

pub use leat_settings::PROXY_VARIABLES;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

#[derive(Default)]
pub struct Proxies {
    /// A proxy that is wrongly written fails only the requests that need it.
    http: Option<Result<Url, Failure>>,
    https: Option<Result<Url, Failure>>,
    exceptions: Vec<Exception>,
}

/// One entry of `NO_PROXY`.
struct Exception {
    hosts: Hosts,
    port: Option<u16>,
}

enum Hosts {
    All,
    Network(IpNet),
    /// With its subdomains.
    Domain(String),
}

impl Proxies {
    pub fn new(variables: &BTreeMap<String, String>) -> Proxies {
        let get = |name: &str| {
            let values = [name, &name.to_lowercase()].map(|name| variables.get(name));
            values.into_iter().flatten().map(|value| value.trim()).find(|value| !value.is_empty())
        };
        let proxy = |name| get(name).map(|value| parse_proxy(name, value));
        // Under CGI, a client's `Proxy` header arrives as HTTP_PROXY.
        let is_cgi = variables.contains_key("REQUEST_METHOD");
        let exceptions = get("NO_PROXY").unwrap_or_default().split([',', ' ']).filter(|entry| !entry.is_empty());
        Proxies {
            http: proxy("HTTP_PROXY").filter(|_| !is_cgi).or_else(|| proxy("ALL_PROXY")),
            https: proxy("HTTPS_PROXY").or_else(|| proxy("ALL_PROXY")),
            exceptions: exceptions.map(Exception::parse).collect(),
        }
    }

    pub fn are_set(&self) -> bool {
        self.http.is_some() || self.https.is_some()
    }

    /// `None` if the request goes direct.
    pub fn for_url(&self, url: &Url) -> Result<Option<Url>, Failure> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        let is_direct = || is_loopback(url) || self.exceptions.iter().any(|exception| exception.covers(url));
        proxy.as_ref().filter(|_| !is_direct()).cloned().transpose()
    }
}

/// The value may hold a password, so the failure does not show it.
fn parse_proxy(name: &str, value: &str) -> Result<Url, Failure> {
    let url = if value.contains("://") { Url::parse(value) } else { Url::parse(&format!("http://{value}")) };
    let is_proxy =
        |url: &Url| SCHEMES.contains(&url.scheme()) && url.has_host() && !url[Position::AfterPort..].contains('@');
    url.ok().filter(is_proxy).ok_or_else(|| {
        Failure::fatal(format!("{name} is not the address of a proxy")).hint(
            "write it as http://USER:PASSWORD@HOST:PORT, with the password percent-encoded; \
            https:// and socks5h:// also work",
        )
    })
}

impl Exception {
    fn parse(entry: &str) -> Exception {
        // A bare IPv6 address also ends in a colon and a number.
        let with_port = entry.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let port = with_port.and_then(|(_, port)| port.parse().ok());
        let host = with_port.filter(|_| port.is_some()).map_or(entry, |(host, _)| host).trim_matches(['[', ']']);
        let hosts = match host.parse().or_else(|_| host.parse::<IpAddr>().map(IpNet::from)) {
            Ok(network) => Hosts::Network(network),
            Err(_) if host == "*" => Hosts::All,
            Err(_) => Hosts::Domain(host.trim_matches(['*', '.']).to_lowercase()),
        };
        Exception { hosts, port }
    }

    fn covers(&self, url: &Url) -> bool {
        let covers_host = match &self.hosts {
            Hosts::All => true,
            Hosts::Network(network) => address_of(url).is_some_and(|address| network.contains(&address)),
            Hosts::Domain(domain) => is_within(url, domain),
        };
        covers_host && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

/// Whether it names this machine. `0.0.0.0` does too, and is a common value of `OLLAMA_HOST`.
pub fn is_loopback(url: &Url) -> bool {
    is_within(url, "localhost")
        || address_of(url).is_some_and(|address| address.is_loopback() || address.is_unspecified())
}

pub(crate) fn is_within(url: &Url, domain: &str) -> bool {
    let rest = url.domain().and_then(|name| name.trim_end_matches('.').strip_suffix(domain));
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn address_of(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, Failure> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Ok(Proxies::new(&variables).for_url(&url.parse().unwrap())?.map(String::from))
    }

    #[test]
    fn a_scheme_has_its_own_variable_and_then_the_general_one() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "secure:3128"), ("ALL_PROXY", "socks5h://any:1080")];
        assert_eq!(proxy_for("https://a.test", &variables), Ok(Some("http://secure:3128/".into())));
        assert_eq!(proxy_for("http://a.test", &variables), Ok(Some("socks5h://any:1080".into())));
        assert_eq!(proxy_for("http://a.test", &variables[..2]), Ok(None));
    }

    #[test]
    fn this_machine_and_the_exceptions_are_reached_directly() {
        let exceptions = "a.test, .b.test,*.C.test d.test:8080,10.0.0.0/8,fd00::1,[fd00::2]:81";
        let variables = [("all_proxy", "proxy"), ("no_proxy", exceptions)];
        let direct = "localhost:11434 app.localhost 127.9.9.9 0.0.0.0 [::1] [::ffff:127.0.0.1] \
            a.test x.a.test a.test. b.test x.c.test d.test:8080 10.2.3.4 [fd00::1] [fd00::2]:81";
        for host in direct.split_whitespace() {
            assert_eq!(proxy_for(&format!("http://{host}"), &variables), Ok(None), "{host}");
        }
        for host in ["xa.test", "a.test.example", "d.test", "192.168.0.1", "[fd00::2]", "localhost.test"] {
            assert!(proxy_for(&format!("http://{host}"), &variables).unwrap().is_some(), "{host}");
        }
        assert_eq!(proxy_for("http://192.168.0.1", &[("ALL_PROXY", "proxy"), ("NO_PROXY", "*")]), Ok(None));
    }

    #[test]
    fn a_wrong_proxy_is_named_and_not_shown() {
        for value in ["ftp://ann:hunter2@proxy", "http://ann:hunter2#@proxy", "http://ann:12/hunter2@proxy"] {
            let failure = format!("{:?}", proxy_for("https://a.test", &[("HTTPS_PROXY", value)]).unwrap_err());
            assert!(failure.contains("HTTPS_PROXY is not") && !failure.contains("hunter2"), "{failure}");
        }
    }
}
