use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leat_core::Value;
use leat_net::Net;
use leat_sandbox::{CodeSettings, Sandbox};
use leat_store::Files;
use serde_json::json;

use super::*;
use crate::{BuiltIn, ToolSettings};

struct World {
    net: Net,
    files: Files,
    sandbox: Sandbox,
    settings: ToolSettings,
    variables: BTreeMap<String, String>,
    home: tempfile::TempDir,
}

impl World {
    fn local(code: serde_json::Value) -> World {
        let home = tempfile::tempdir().unwrap();
        let code: CodeSettings = serde_json::from_value(code).unwrap();
        World {
            net: Net::new(Vec::new(), 1 << 20),
            files: Files::new(home.path()),
            sandbox: Sandbox::new(code, home.path().into(), Vec::new()),
            settings: ToolSettings::default(),
            variables: BTreeMap::new(),
            home,
        }
    }

    fn on_e2b(mock: &Mock) -> World {
        let mut world = World::local(json!({}));
        world.settings.e2b = true;
        let variables = [("E2B_API_KEY", "key"), ("E2B_API_URL", &*mock.url), ("E2B_SANDBOX_URL", &*mock.url)];
        world.variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        world
    }

    async fn call(&self, inputs: serde_json::Value) -> Result<Value, Failure> {
        let World { net, files, sandbox, settings, variables, .. } = self;
        let documents = &leat_documents::Reader::new(&Default::default(), true);
        let tenant = &Default::default();
        let context = Context { net, files, sandbox, documents, tenant, settings, timezone: None, variables };
        let tool = BuiltIn::of::<CodeInterpreter>();
        let inputs = (tool.spec)().accept(Value::from(inputs).as_object().unwrap()).map_err(Failure::fatal)?;
        (tool.call)(inputs, &context).await.map(Value::from)
    }

    async fn refusal(&self, inputs: serde_json::Value) -> String {
        self.call(inputs).await.unwrap_err().message
    }

    async fn generated(&self, outputs: &Value) -> (String, Vec<u8>) {
        let file = File::of(outputs.get("generatedFile").unwrap()).unwrap();
        (format!("{} {}", file.name, file.kind), self.files.get(&file).await.unwrap())
    }

    async fn stored(&self) -> File {
        self.files.put("in.csv", None, b"a,b".to_vec()).await.unwrap()
    }
}

/// Gives its replies in order, and keeps the requests in lower case. Status 0 is no reply at all.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    fn start(replies: &[(u16, &'static str)]) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Mock { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let replies = replies.to_vec();
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for (status, body) in replies {
                let mut stream = BufReader::new(listener.accept().unwrap().0);
                let mut request = String::new();
                while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap() > 0 {}
                let head = request.to_lowercase();
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                requests.lock().unwrap().push(request.to_lowercase());
                if status == 0 {
                    unanswered.push(stream);
                    continue;
                }
                let head = format!("connection: close\r\nretry-after: 2\r\ncontent-length: {}", body.len());
                write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").unwrap();
            }
        });
        mock
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    fn saw_kill(&self) -> bool {
        self.requests()
            .last()
            .is_some_and(|it| it.starts_with("delete /sandboxes/s1 ") && it.contains("x-api-key: key"))
    }

    async fn until(&self, holds: impl Fn(&Mock) -> bool) {
        let wait = async {
            while !holds(self) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(10), wait).await.unwrap();
    }
}

#[tokio::test]
async fn a_script_gives_its_streams_and_last_expression() {
    let world = World::local(json!({}));
    let code = "```python\nimport sys\nprint(__name__)\nprint('careful', file=sys.stderr)\n6 * 7\n```\n";
    assert_eq!(
        world.call(json!({ "code": code })).await.unwrap().to_json(),
        json!({ "logs": "__main__\n", "errors": "careful\n", "result": "42", "generatedFile": null })
    );
    for code in ["x = 1", "print()", "# nothing", "raise SystemExit(0)\n1"] {
        assert!(world.call(json!({ "code": code })).await.unwrap().get("result").unwrap().is_null(), "{code}");
    }
    let failure = world.call(json!({ "code": "print('so far')\ndef f():\n  1 / 0\nf()" })).await.unwrap_err();
    assert_eq!(failure.message, "ZeroDivisionError: division by zero (line 3 of the code)");
    assert_eq!((failure.kind, failure.log.as_deref()), (FailureKind::Fault, Some("so far")));
    assert!(world.refusal(json!({ "code": "1\nx = = 2" })).await.contains("line 2"));
}

#[tokio::test]
async fn files_go_in_and_one_comes_out() {
    let mut world = World::local(json!({}));
    let mock = Mock::start(&[(200, "web"), (404, "")]);
    let inputs = json!({
        "code": "out = open('out.txt', 'wb')\nout.write(open('in.csv', 'rb').read() + open('w', 'rb').read() + b'\\xff')",
        "inputFiles": [world.stored().await, { "name": "w", "url": mock.url }],
        "outputFileName": "out.txt",
    });
    assert!(world.call(inputs.clone()).await.is_err());
    assert!(mock.requests().is_empty(), "the guard let a private address through");
    world.net = Net::new(vec!["127.0.0.1".into()], 1 << 20);
    let outputs = world.call(inputs.clone()).await.unwrap();
    assert_eq!(world.generated(&outputs).await, ("out.txt text/plain".into(), b"a,bweb\xff".to_vec()));
    assert!(world.refusal(inputs).await.ends_with("gave 404"));
}

#[tokio::test]
async fn bad_files_are_refused() {
    // Only unconfined code can make a link or a pipe.
    let world = World::local(json!({ "confine": false, "main": { "max_disk_bytes": 100_000 } }));
    for (code, name, expected) in [
        ("1", "out", "did not write"),
        ("1", "../out", "cannot be a file's name"),
        ("import os; os.mkdir('out')", "out", "not a regular file"),
        ("import os; os.mkfifo('out')", "out", "not a regular file"),
        ("import os; open('a', 'w'); os.symlink('a', 'out')", "out", "not a regular file"),
    ] {
        let message = world.refusal(json!({ "code": code, "outputFileName": name })).await;
        assert!(message.contains(expected), "{code}: {message}");
    }
    let outside = world.home.path().join("outside");
    std::fs::write(&outside, "x").unwrap();
    for (files, expected) in [
        (json!([{ "name": "a", "url": format!("file://{}", outside.display()) }]), "not a stored file"),
        (json!([world.stored().await, world.stored().await]), "two input files"),
        (json!([world.files.put("big", None, vec![0; 100_001]).await.unwrap()]), "input files hold 100001 bytes"),
    ] {
        let message = world.refusal(json!({ "code": "1", "inputFiles": files })).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs matplotlib"]
async fn matplotlib_draws_under_confinement() {
    let python = std::env::var("LEAT_TEST_MATPLOTLIB_PYTHON").expect("LEAT_TEST_MATPLOTLIB_PYTHON names a Python");
    let world = World::local(json!({ "python": python, "main": { "timeout_ms": 60_000 } }));
    for (ending, name, expected, start) in [
        ("", "", "chart.png image/png", &b"\x89PNG"[..]),
        ("plt.show(); plt.close()", "", "chart.png image/png", b"\x89PNG"),
        ("plt.show(); plt.savefig('a.pdf')", "a.pdf", "a.pdf application/pdf", b"%PDF"),
    ] {
        let code = format!("import matplotlib.pyplot as plt\nplt.plot([1, 3, 2])\nplt.title('Sales')\n{ending}");
        let outputs = world.call(json!({ "code": code, "outputFileName": name })).await.unwrap();
        let (described, bytes) = world.generated(&outputs).await;
        assert_eq!(described, expected);
        assert!(bytes.starts_with(start) && bytes.len() > 5000, "{ending}");
        assert_eq!(outputs.get("errors").unwrap().as_str(), Some(""));
    }
    let code = "import glob, os
[path] = glob.glob('.cache/matplotlib/*')
before = os.stat(path).st_mtime_ns
import matplotlib.font_manager
os.stat(path).st_mtime_ns == before and os.listdir('.cache/matplotlib') == [os.path.basename(path)]";
    let reused_font_list = world.call(json!({ "code": code })).await.unwrap();
    assert_eq!(reused_font_list.get("result").unwrap().as_str(), Some("True"));
}

const CREATED: (u16, &str) =
    (201, r#"{"sandboxID":"s1","envdVersion":"0.3.9","envdAccessToken":"envd","trafficAccessToken":"traffic"}"#);
const KILLED: (u16, &str) = (204, "");
const EVENTS: &str = r#"{"type":"number_of_executions","execution_count":1}
{"type":"stdout","text":"out\n","timestamp":1}
{"type":"stderr","text":"err\n","timestamp":2}
{"type":"result","text":"42","is_main_result":true}
{"type":"result","text":"<Figure>","is_main_result":false,"png":"UE5H\n"}
"#;

#[tokio::test]
async fn e2b_is_spoken_to_as_its_sdk_does() {
    let mock =
        Mock::start(&[CREATED, (200, "[]"), (200, EVENTS), (200, "made"), KILLED, CREATED, (200, EVENTS), (500, "")]);
    let world = World::on_e2b(&mock);
    let inputs = json!({ "code": "6 * 7", "inputFiles": [world.stored().await], "outputFileName": "a&b.txt" });
    let outputs = world.call(inputs).await.unwrap();
    assert_eq!(
        ["logs", "errors", "result"].map(|key| outputs.get(key).unwrap().as_str().unwrap()),
        ["out\n", "err\n", "42"]
    );
    assert_eq!(world.generated(&outputs).await, ("a&b.txt text/plain".into(), b"made".to_vec()));
    assert!(mock.saw_kill());
    let expected: [&[&str]; 4] = [
        &["post /v2/sandboxes ", "x-api-key: key", r#"{"templateid":"code-interpreter-v1","timeout":60}"#],
        &["post /files?path=%2fhome%2fuser%2fin.csv&username=user ", "port: 49983", "name=\"file\"", "\r\n\r\na,b\r\n"],
        &[
            "post /execute ",
            "port: 49999",
            "e2b-sandbox-id: s1",
            "e2b-traffic-access-token: traffic",
            r#""code":"6 * 7""#,
        ],
        &["get /files?path=%2fhome%2fuser%2fa%26b.txt", "x-access-token: envd"],
    ];
    for (request, parts) in mock.requests().iter().zip(expected) {
        assert!(parts.iter().all(|part| request.contains(part)), "{request}");
        assert_ne!(request.contains("x-api-key"), request.contains("e2b-sandbox-id"));
    }
    let despite_failed_kill = world.call(json!({ "code": "plot()" })).await.unwrap();
    assert_eq!(world.generated(&despite_failed_kill).await, ("chart.png image/png".into(), b"PNG".to_vec()));
}

#[tokio::test]
async fn e2b_failures_are_classed_and_leave_no_sandbox() {
    use FailureKind::{Fault, Final, Transient, Unsent};
    let threw = r#"{"type":"error","name":"KeyError","value":"'a'","traceback":"Cell In[1], line 4\nCell \u001b[32mIn[1], line 2\u001b[0m"}"#;
    let uploaded = (200, "[]");
    for (replies, kind, expected) in [
        (vec![(401, r#"{"message":"bad key"}"#)], Final, "create a sandbox: 401 bad key"),
        (vec![(429, "slow")], Unsent, "429 slow"),
        (vec![(201, "<html>")], Final, "cannot be read"),
        (vec![CREATED, (507, ""), KILLED], Transient, "upload `in.csv`: 507"),
        (vec![CREATED, uploaded, (502, ""), KILLED], Transient, "run the code: 502"),
        (vec![CREATED, uploaded, (200, threw), KILLED], Fault, "KeyError: 'a' (line 2 of the code)"),
        (vec![CREATED, uploaded, (200, EVENTS), (404, ""), KILLED], Fault, "did not write the file `out`"),
    ] {
        let mock = Mock::start(&replies);
        let world = World::on_e2b(&mock);
        let inputs = json!({ "code": "1", "inputFiles": [world.stored().await], "outputFileName": "out" });
        let failure = world.call(inputs).await.unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(expected), "{failure:?}");
        assert!(kind != Unsent || failure.retry_after_ms == Some(2000));
        assert_eq!(mock.saw_kill(), replies[0] == CREATED, "{expected}");
    }
    let mut keyless = World::on_e2b(&Mock::start(&[]));
    keyless.variables.remove("E2B_API_KEY");
    assert_eq!(keyless.refusal(json!({ "code": "1" })).await, "E2B_API_KEY is not set");
}

#[tokio::test]
async fn a_cancelled_call_kills_its_e2b_sandbox() {
    let mock = Mock::start(&[CREATED, (0, ""), KILLED]);
    let world = World::on_e2b(&mock);
    tokio::select! {
        ended = world.call(json!({ "code": "1" })) => panic!("{ended:?}"),
        () = mock.until(|mock| mock.requests().len() == 2) => {}
    }
    mock.until(Mock::saw_kill).await;
}
