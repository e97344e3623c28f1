//! `leat serve` on a folder, at a free port.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::client::Client;
use super::server::PATIENCE;
use super::{Folder, read_until, signal};

pub struct Served {
    pub folder: Folder,
    pub address: String,
    process: Child,
    log: Arc<Mutex<Vec<String>>>,
}

impl Folder {
    pub fn serve(self) -> Served {
        let log = Arc::default();
        let (process, address) = start(&self, &log);
        Served { folder: self, address, process, log }
    }
}

fn start(folder: &Folder, log: &Arc<Mutex<Vec<String>>>) -> (Child, String) {
    let (mut process, log) = (folder.spawn(&["serve", "--listen", "127.0.0.1:0"]), log.clone());
    let lines = BufReader::new(process.stderr.take().unwrap()).lines();
    std::thread::spawn(move || lines.map_while(Result::ok).for_each(|line| log.lock().unwrap().push(line)));
    let url = read_until(&mut process, "\n");
    (process, url.trim().strip_prefix("http://").unwrap().into())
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

    pub fn signal(&self, name: &str) {
        signal(&self.process, name);
    }

    /// `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the server exits", || self.process.try_wait().unwrap()).code()
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// At another address.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.address) = start(&self.folder, &self.log);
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

impl Drop for Served {
    fn drop(&mut self) {
        self.kill();
        assert!(std::thread::panicking() || !self.log().contains("panicked"), "{}", self.log());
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
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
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
