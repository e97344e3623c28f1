//! What the tests of tools share: a [`Context`] to call them in, and a scripted server on loopback.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use leat_core::Value;
use leat_core::effect::Failure;
use leat_documents::Reader;
use leat_net::Net;
use leat_sandbox::{Sandbox, Tenant};
use leat_store::Files;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::{BUILT_IN, Context, ToolSettings};

const RESPONSE_BYTES: usize = 1_000_000;

/// Owns what a [`Context`] borrows. It takes nothing from the real environment.
pub struct Bench {
    pub settings: ToolSettings,
    net: Net,
    files: Files,
    sandbox: Sandbox,
    documents: Reader,
    tenant: Tenant,
    timezone: Option<&'static str>,
    variables: BTreeMap<String, String>,
    _home: TempDir,
}

impl Bench {
    pub fn new() -> Bench {
        let home = TempDir::new().unwrap();
        Bench {
            settings: ToolSettings::default(),
            net: Net::new(Vec::new(), RESPONSE_BYTES),
            files: Files::new(home.path()),
            sandbox: Sandbox::new(Default::default(), home.path().to_owned(), Vec::new()),
            documents: Reader::new(&Default::default(), true),
            tenant: Tenant::default(),
            timezone: None,
            variables: BTreeMap::new(),
            _home: home,
        }
    }

    /// Lets `mock`, and nothing else, through the guard.
    pub fn allow(self, mock: &Mock) -> Bench {
        Bench { net: Net::new(vec![mock.url.replace("http://", "")], RESPONSE_BYTES), ..self }
    }

    pub fn timezone(self, name: &'static str) -> Bench {
        Bench { timezone: Some(name), ..self }
    }

    pub fn variable(mut self, name: &str, value: &str) -> Bench {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn context(&self) -> Context<'_> {
        let Bench { settings, net, files, sandbox, documents, tenant, timezone, variables, .. } = self;
        Context { net, files, sandbox, documents, tenant, settings, timezone: *timezone, variables }
    }

    /// Validates and calls as a step does, and checks that the tool declares each output that it gives.
    pub async fn call(&self, name: &str, inputs: serde_json::Value) -> Result<serde_json::Value, Failure> {
        let tool = BUILT_IN.iter().find(|tool| tool.name == name).unwrap();
        let spec = (tool.spec)();
        let inputs = crate::accept(&spec, Value::from(inputs).as_object().unwrap()).map_err(Failure::fatal)?;
        let outputs = (tool.call)(inputs, &self.context()).await?;
        let fields = spec.fields.unwrap();
        for (name, value) in &outputs {
            assert_eq!(fields.get(name).map(|ty| ty.mismatch(value)), Some(None), "output `{name}`");
        }
        Ok(Value::from(outputs).to_json())
    }
}

pub struct Mock {
    /// Without a slash at its end.
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// Gives one reply to each request, in order, and then stops listening.
    pub async fn start(replies: impl Into<Vec<Vec<u8>>>) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Mock { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let replies = replies.into();
        let requests = mock.requests.clone();
        tokio::spawn(async move {
            for reply in replies {
                let (mut stream, _) = listener.accept().await.unwrap();
                let request = read_request(&mut stream).await;
                requests.lock().unwrap().push(request);
                // A client may hang up on a reply that is too large.
                stream.write_all(&reply).await.ok();
            }
        });
        mock
    }

    /// Each as it was sent, with its head and body.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers = headers.iter().flat_map(|header| [header, "\r\n"]).collect::<String>();
    let body = body.as_ref();
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    [head.as_bytes(), body].concat()
}

async fn read_request(stream: &mut TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).await.unwrap() > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).await.unwrap();
    format!("{head}{}", String::from_utf8_lossy(&body))
}
