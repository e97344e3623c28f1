//! A company's network on loopback: a private authority, and a proxy that is the only way to its `.test` hosts.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::Server;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// Both in PEM form.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("Test authority {}", fastrand::u32(..)));
        Authority(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, names: &[&str]) -> Identity {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(names.iter().map(|name| name.to_string()).collect::<Vec<_>>()).unwrap();
        Identity { certificate: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }
}

/// It speaks HTTP and SOCKS 5, and takes every request to one server. Port 443 has TLS, as `NAME.corp.test`.
pub struct Proxy {
    pub address: String,
    /// Where it speaks TLS itself.
    pub tls_address: String,
    state: Arc<State>,
    _runtime: Runtime,
}

struct State {
    upstream: String,
    tls: TlsAcceptor,
    seen: Mutex<Vec<String>>,
}

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

impl Proxy {
    /// What HTTP clients must sign in with, as it is written in a URL.
    pub const USER: &str = "ann:p%40ss";
    const BASIC: &str = "Basic YW5uOnBAc3M=";

    pub fn start(upstream: &Server, authority: &Authority) -> Proxy {
        let identity = authority.issue(&["*.corp.test", "127.0.0.1"]);
        let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let state = Arc::new(State {
            upstream: upstream.url.replace("http://", ""),
            tls: Arc::new(config.with_single_cert(vec![certificate], key).unwrap()).into(),
            seen: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listen = |with_tls| {
            let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
            let address = listener.local_addr().unwrap().to_string();
            let state = state.clone();
            runtime.spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(state.clone().serve(client, with_tls));
                }
            });
            address
        };
        Proxy { address: listen(false), tls_address: listen(true), state, _runtime: runtime }
    }

    pub fn url(&self) -> String {
        format!("http://{}@{}", Proxy::USER, self.address)
    }

    /// The `host:port` of each tunnel and the URL of each plain request, sorted and without repeats.
    pub fn seen(&self) -> Vec<String> {
        let mut seen = self.state.seen.lock().unwrap().clone();
        seen.sort();
        seen.dedup();
        seen
    }
}

impl State {
    async fn serve(self: Arc<State>, client: TcpStream, with_tls: bool) -> io::Result<()> {
        let client: Box<dyn Socket> =
            if with_tls { Box::new(self.tls.accept(client).await?) } else { Box::new(client) };
        let mut client = BufReader::new(client);
        if client.fill_buf().await?.starts_with(&[5]) {
            let target = socks_target(&mut client).await?;
            return self.relay(client, &target, "").await;
        }
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        if !head.contains(Proxy::BASIC) {
            return client.write_all(b"HTTP/1.1 407 Sign in\r\ncontent-length: 0\r\n\r\n").await;
        }
        let target = head.split(' ').nth(1).unwrap();
        if head.starts_with("CONNECT ") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            return self.relay(client, target, "").await;
        }
        self.relay(client, target, &head).await
    }

    async fn relay(&self, client: impl Socket, target: &str, already_read: &str) -> io::Result<()> {
        self.seen.lock().unwrap().push(target.into());
        let mut client: Box<dyn Socket> =
            if target.ends_with(":443") { Box::new(self.tls.accept(client).await?) } else { Box::new(client) };
        let mut upstream = TcpStream::connect(&self.upstream).await?;
        upstream.write_all(already_read.as_bytes()).await?;
        io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
    }
}

/// Takes one way of signing in, which is none, and then a request for a name.
async fn socks_target(client: &mut impl Socket) -> io::Result<String> {
    client.read_exact(&mut [0; 3]).await?;
    client.write_all(&[5, 0]).await?;
    client.read_exact(&mut [0; 4]).await?;
    let mut name = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut name).await?;
    let port = client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{}:{port}", String::from_utf8_lossy(&name)))
}
