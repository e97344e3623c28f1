//! Proxies and private authorities.

use serde_json::json;

use crate::support::network::{Authority, Proxy};
use crate::support::{Folder, Server, assert_has, mcp};

struct Company {
    server: Server,
    authority: Authority,
    proxy: Proxy,
}

impl Company {
    fn new() -> Company {
        let server = Server::start(|request, reply| match request.path.split('?').next().unwrap() {
            "/v1/chat/completions" => {
                let mut stream = reply.stream();
                stream.say("Hello.");
                stream.finish();
            }
            "/mcp" => mcp::answer(request, reply),
            "/search" => reply.json(&json!({"results": [{"title": "Found"}]})),
            path if path.starts_with("/team/model/") => {
                reply.send(302, &[("location", "https://cdn.corp.test/gone")], "")
            }
            "/gone" => reply.text(404, ""),
            _ => reply.send(200, &[("content-type", "text/plain")], "A page."),
        });
        let authority = Authority::new();
        Company { proxy: Proxy::start(&server, &authority), server, authority }
    }

    /// Its resolver asks nobody, so no name is known but those of this machine.
    fn folder(&self, flow: &str) -> Folder {
        Folder::with_flow(flow).file("company.pem", self.authority.pem()).env("RES_OPTIONS", "attempts:0")
    }

    fn behind_proxy(&self, flow: &str) -> Folder {
        self.folder(flow).env("ALL_PROXY", &self.proxy.url()).env("SSL_CERT_FILE", "company.pem")
    }
}

const EVERYTHING: &str = "steps:
  - {id: say, type: llm, prompt: Hi}
  - {id: secure, type: http, method: GET, url: 'https://shop.corp.test/'}
  - {id: plain, type: http, method: GET, url: 'http://old.corp.test/'}
  - {id: ping, type: tool, toolType: desk/ping}
  - {id: find, type: tool, toolType: web_search, inputs: {query: tea}}
  - {id: read, type: tool, toolType: url_reader, inputs: {url: 'https://news.corp.test/'}}
answer: '{{ say.text }} {{ secure.body }} {{ plain.body }} {{ ping.text }} {{ find.count }} {{ read.content }}'";

const SETTINGS: &str = "model = 'company/small'
providers.company.base_url = 'https://models.corp.test/v1'
mcp.desk.url = 'https://desk.corp.test/mcp'
tools.searxng_url = 'https://search.corp.test'";

const GET: &str = "steps: [{id: get, type: http, method: GET, url: '{{ env.URL }}', retry: {max_retries: 0}}]\nanswer: '{{ get.body }}'";

#[test]
fn every_kind_of_call_uses_the_proxy_and_the_authority_from_either_place() {
    for in_file in [false, true] {
        let company = Company::new();
        let proxy = company.proxy.url();
        let folder = company.folder(EVERYTHING).file("leat.toml", SETTINGS).file("below/empty", "");
        let folder = if in_file {
            folder.file(".env", format!("https_proxy={proxy}\nHTTP_PROXY={proxy}\nSSL_CERT_FILE=company.pem"))
        } else {
            let folder = folder.file(".env", "HTTP_PROXY=ftp://overruled").env("SSL_CERT_FILE", "../company.pem");
            folder.env("HTTPS_PROXY", &proxy).env("http_proxy", &proxy)
        };
        let run = folder.command(&["run", "../flow.yaml", "--query", "Hi"]).current_dir(folder.path("below")).spawn();
        assert_eq!(
            crate::support::finish(run.unwrap()).exits(0).stdout.trim(),
            "Hello. A page. A page. pong 1 A page."
        );
        let seen = "desk.corp.test:443 http://old.corp.test/ models.corp.test:443 news.corp.test:443 \
            search.corp.test:443 shop.corp.test:443";
        assert_eq!(company.proxy.seen().join(" "), seen);
    }
}

#[test]
fn a_download_follows_its_redirect_through_the_proxy() {
    let company = Company::new();
    let folder = company.behind_proxy(GET).file("a.md", "Tea.").env("HF_ENDPOINT", "https://hub.corp.test");
    let folder = folder.clone().env("XDG_CACHE_HOME", folder.path("cache").to_str().unwrap());
    assert_has(&folder.leat(&["kb", "add", "shop", "a.md", "--model", "hf:team/model"]).stderr, &["hub answered 404"]);
    assert_eq!(company.proxy.seen(), ["cdn.corp.test:443", "hub.corp.test:443"]);
}

#[test]
fn traces_go_through_the_proxy() {
    let company = Company::new();
    let folder = company.behind_proxy("answer: hi").env("OTEL_EXPORTER_OTLP_ENDPOINT", "https://traces.corp.test");
    let served = folder.serve();
    served.app("flow").post("/v1/chat-messages", json!({"inputs": {}, "query": "Hi", "user": "ann"})).ok();
    company.server.wait_for_requests(1);
    assert_eq!([company.proxy.seen(), company.server.paths()], [["traces.corp.test:443"], ["/v1/traces"]]);
}

#[test]
fn a_proxy_may_speak_tls_or_socks() {
    let company = Company::new();
    let with_tls = format!("https://{}@{}", Proxy::USER, company.proxy.tls_address);
    for proxy in [with_tls, format!("socks5h://{}", company.proxy.address)] {
        for url in ["http://shop.corp.test", "https://shop.corp.test"] {
            let result = company.behind_proxy(GET).env("ALL_PROXY", &proxy).env("LEAT_ENV_URL", url).run(json!({}));
            assert_eq!(result["answer"], "A page.", "{proxy} {url} {result}");
        }
    }
}

#[test]
fn this_machine_and_the_exceptions_go_round_the_proxy() {
    let company = Company::new();
    let local = company.behind_proxy("steps: [{id: say, type: llm, prompt: Hi}]\nanswer: '{{ say.text }}'");
    assert_eq!(local.served_by(&company.server).run(json!({}))["answer"], "Hello.");
    let excepted = company.behind_proxy(GET).file(".env", "no_proxy=.corp.test");
    assert_has(&excepted.env("LEAT_ENV_URL", "https://shop.corp.test").error(json!({})), &["could not connect: "]);
    assert!(company.proxy.seen().is_empty());
}

#[test]
fn the_guard_holds_behind_a_proxy() {
    let company = Company::new();
    let folder = company.behind_proxy(GET);
    let read = |folder: &Folder, url: &str| folder.leat(&["tool", "url_reader", "-i", &format!("url={url}")]);
    for url in [&company.server.url, &company.server.url.replace("127.0.0.1", "localhost"), "https://wiki.internal"] {
        assert_has(&read(&folder, url).exits(1).stderr, &["is a private address", "allow_hosts"]);
    }
    assert_has(&read(&folder, "http://old.corp.test").exits(1).stderr, &["cannot be looked up here", "https://"]);
    assert!(company.proxy.seen().is_empty() && company.server.requests().is_empty());
    let allowed = folder.env("LEAT_ALLOW_HOSTS", "old.corp.test");
    assert_eq!(read(&allowed, "http://old.corp.test").exits(0).json()["content"], "A page.");
}

#[test]
fn a_wrong_proxy_or_authority_is_explained() {
    let company = Company::new();
    let folder = company
        .behind_proxy(GET)
        .env("LEAT_ENV_URL", "https://shop.corp.test")
        .file("other.pem", Authority::new().pem());
    let wrong_password = format!("http://ann:hunter2@{}", company.proxy.address);
    for (name, value, said) in [
        ("HTTPS_PROXY", &*wrong_password, ["through the proxy: ", "authorization required"]),
        ("HTTPS_PROXY", "ftp://ann:hunter2@proxy", ["HTTPS_PROXY is not", "http://USER:PASSWORD@HOST:PORT"]),
        ("SSL_CERT_FILE", "other.pem", ["UnknownIssuer", "SSL_CERT_FILE"]),
        ("SSL_CERT_FILE", "gone.pem", ["SSL_CERT_FILE gives no certificates", "gone.pem"]),
        ("SSL_CERT_FILE", "flow.yaml", ["flow.yaml has none", "PEM"]),
    ] {
        let error = folder.clone().env(name, value).error(json!({}));
        assert_has(&error, &said);
        assert!(!error.contains("hunter2"), "{error}");
    }
    assert!(company.server.requests().is_empty());
}
