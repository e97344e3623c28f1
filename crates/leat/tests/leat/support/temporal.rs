//! A Temporal server of one test's own, started by the program that `LEAT_TEST_TEMPORAL` names.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use super::serving::eventually;
use super::{Folder, required};

pub struct Temporal {
    program: String,
    port: String,
    data: tempfile::TempDir,
    process: Option<Child>,
}

impl Temporal {
    pub fn start() -> Temporal {
        let program = required("LEAT_TEST_TEMPORAL");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut temporal = Temporal { program, port, data: tempfile::tempdir().unwrap(), process: None };
        temporal.restart();
        temporal
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = (process.kill(), process.wait());
        }
    }

    /// At the same address, with the same data.
    pub fn restart(&mut self) {
        self.kill();
        let mut server =
            self.command(&["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &self.port]);
        server.args([
            "--db-filename",
            "temporal.db",
            "--dynamic-config-value",
            "frontend.enableServerVersionCheck=false",
        ]);
        self.process = Some(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("Temporal answers", || self.ask(&["workflow", "count"]));
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(self.data.path()).env_clear().env("HOME", self.data.path());
        command
    }

    /// What its command line prints, if it succeeds.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        let output = self.command(args).args(["--address", &self.address()]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }
}

impl Drop for Temporal {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Folder {
    pub fn through(self, temporal: &Temporal) -> Folder {
        self.env("LEAT_TEMPORAL_ADDRESS", &temporal.address())
    }
}
