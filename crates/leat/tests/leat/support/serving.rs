//! `leat serve` on a folder, at a free port, and `leat worker`.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Client;
use super::server::TIMEOUT;
use super::temporal::Temporal;
use super::{Folder, read_until, signal};

pub struct Served {
    pub folder: Folder,
    pub address: String,
    process: Logged,
    /// With `LEAT_TEST_STORE=temporal`, so that the same tests run on a cluster. The worker dies with the server.
    cluster: Option<(Logged, Temporal)>,
}

/// A process that is killed when it is dropped, and what it has written to stderr.
pub struct Logged {
    child: Child,
    log: Arc<Mutex<Vec<String>>>,
}

impl Folder {
    pub fn serve(self) -> Served {
        let wanted = std::env::var("LEAT_TEST_STORE").is_ok_and(|store| store == "temporal");
        let temporal = (wanted && !self.variable("LEAT_DATABASE_URL").is_empty()).then(Temporal::start);
        let folder = temporal.iter().fold(self, Folder::through);
        let (process, address) = folder.start_server(Arc::default());
        Served { cluster: temporal.map(|temporal| (folder.work(), temporal)), folder, address, process }
    }

    fn start_server(&self, log: Arc<Mutex<Vec<String>>>) -> (Logged, String) {
        let mut process = Logged::new(self.spawn(&["serve", "--listen", "127.0.0.1:0"]), log);
        let url = read_until(&mut process.child, "\n");
        (process, url.trim().strip_prefix("http://").unwrap().into())
    }

    pub fn work(&self) -> Logged {
        let worker = Logged::new(self.spawn(&["worker"]), Arc::default());
        worker.logged(json!({"message": "working"}));
        worker
    }
}

impl Logged {
    fn new(mut child: Child, log: Arc<Mutex<Vec<String>>>) -> Logged {
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let kept = log.clone();
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(|line| kept.lock().unwrap().push(line)));
        Logged { child, log }
    }

    pub fn signal(&self, name: &str) {
        signal(&self.child, name);
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("it exits", || self.child.try_wait().unwrap()).code()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().join("\n")
    }

    /// Waits for a line of the log that has these fields.
    #[track_caller]
    pub fn logged(&self, wanted: Value) -> Value {
        let find =
            || self.log().lines().map(|line| serde_json::from_str(line).expect(line)).find(|it| is_like(it, &wanted));
        eventually(&format!("{wanted} is logged"), find)
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        self.kill();
        assert!(std::thread::panicking() || !self.log().contains("panicked"), "{}", self.log());
    }
}

impl Deref for Served {
    type Target = Logged;

    fn deref(&self) -> &Logged {
        &self.process
    }
}

impl Served {
    pub fn key(&self, scope: &[&str]) -> String {
        self.folder.leat(&[&["keys", "create"], scope].concat()).exits(0).stdout.trim().into()
    }

    pub fn stranger(&self) -> Client {
        Client::new(&self.address)
    }

    pub fn app(&self, name: &str) -> Client {
        self.stranger().with_key(&self.key(&["--app", name]))
    }

    pub fn admin(&self) -> Client {
        self.stranger().with_key(&self.key(&["--admin"]))
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.process.exit_code()
    }

    pub fn kill(&mut self) {
        self.process.kill();
        self.cluster.iter_mut().for_each(|(worker, _)| worker.kill());
    }

    /// At another address.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.address) = self.folder.start_server(self.process.log.clone());
        self.cluster.iter_mut().for_each(|(worker, _)| *worker = self.folder.work());
    }
}

/// Asks until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = answer() {
            return answer;
        }
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Equal, except that an object may have more keys than are wanted.
pub fn is_like(value: &Value, wanted: &Value) -> bool {
    match (value, wanted) {
        (Value::Object(value), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| value.get(key).is_some_and(|value| is_like(value, wanted)))
        }
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| is_like(item, wanted))
        }
        _ => value == wanted,
    }
}

#[track_caller]
pub fn assert_like(value: &Value, wanted: Value) {
    assert!(is_like(value, &wanted), "{value}\nis not like\n{wanted}");
}
