//! A folder to run the binary in.

pub mod client;
pub mod database;
pub mod editor;
pub mod mcp;
pub mod network;
pub mod server;
pub mod serving;
pub mod temporal;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::Value;

pub use self::server::{Request, Server};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

#[derive(Clone)]
pub struct Folder {
    directory: Arc<tempfile::TempDir>,
    env: Vec<(String, String)>,
    /// What the shell does before it becomes leat.
    set_up: Option<String>,
}

#[derive(Debug)]
pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    /// With `LEAT_TEST_STORE=postgres`, its store is a new schema, so that the same tests run on both databases.
    pub fn new() -> Folder {
        let folder = Folder { directory: tempfile::tempdir().unwrap().into(), env: Vec::new(), set_up: None };
        match std::env::var("LEAT_TEST_STORE").as_deref() {
            Ok("postgres" | "temporal") => folder.on(&database::Schema::create()),
            _ => folder,
        }
    }

    pub fn on(self, schema: &database::Schema) -> Folder {
        self.env("LEAT_DATABASE_URL", &schema.url)
    }

    /// For a test of the database's own file.
    pub fn on_sqlite(self) -> Folder {
        self.env("LEAT_DATABASE_URL", "")
    }

    pub fn variable(&self, name: &str) -> &str {
        self.env.iter().rfind(|(it, _)| it == name).map_or("", |(_, value)| value)
    }

    /// With `flow.yaml`, given without its first lines.
    pub fn with_flow(flow: &str) -> Folder {
        let kind = if flow.contains("\nanswer:") || flow.starts_with("answer:") { "chatflow" } else { "workflow" };
        Folder::new().file("flow.yaml", format!("kind: {kind}\nname: test\n{}", flow.trim_start_matches('\n')))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Folder {
        self.write(name, content);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Folder {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Such as `ulimit -n 256`.
    pub fn after_shell(self, set_up: &str) -> Folder {
        Folder { set_up: Some(set_up.into()), ..self }
    }

    /// Makes the server `env.API`, and the provider of every model.
    pub fn served_by(self, server: &Server) -> Folder {
        self.env("LEAT_ENV_API", &server.url)
            .env("OPENAI_BASE_URL", &format!("{}/v1", server.url))
            .env("OPENAI_API_KEY", "test-key")
            .env("LEAT_MODEL", "openai/test")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let leat = env!("CARGO_BIN_EXE_leat");
        let mut command = Command::new(if self.set_up.is_some() { "sh" } else { leat });
        if let Some(set_up) = &self.set_up {
            command.args(["-c", &format!("{set_up} && exec \"$0\" \"$@\""), leat]);
        }
        command.args(args).current_dir(self.directory.path()).env_clear().env("LEAT_HOME", self.path("home"));
        command.envs(["PATH", "HOME"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(self.env.iter().cloned()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub fn leat(&self, args: &[&str]) -> Done {
        finish(self.spawn(args))
    }

    pub fn leat_with_stdin(&self, args: &[&str], stdin: &str) -> Done {
        let mut child = self.spawn(args);
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        finish(child)
    }

    /// What a command prints with `--json`.
    pub fn json(&self, args: &[&str]) -> Value {
        self.leat(&[args, &["--json"]].concat()).json()
    }

    /// The result of running `flow.yaml`.
    pub fn run(&self, inputs: Value) -> Value {
        self.leat(&["run", "flow.yaml", "--json", "--inputs", &inputs.to_string()]).json()
    }

    /// The outputs of a run that must succeed.
    pub fn outputs(&self, inputs: Value) -> Value {
        let result = self.run(inputs);
        assert_eq!(result["status"], "succeeded", "{result}");
        result["outputs"].clone()
    }

    /// The message and hint of a run that must not succeed.
    pub fn error(&self, inputs: Value) -> String {
        let result = self.run(inputs);
        assert_ne!(result["status"], "succeeded", "{result}");
        format!("{} ({})", result["error"]["message"].as_str().unwrap(), result["error"]["hint"].as_str().unwrap_or(""))
    }
}

/// A variable that an ignored test needs. `.ci/run` sets each of them.
pub fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("this test needs {variable}, which `.ci/run` sets"))
}

pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap() {
        let path = entry.unwrap().path();
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_folder(&path, &copy);
        } else {
            std::fs::copy(&path, &copy).unwrap();
        }
    }
}

pub fn finish(child: Child) -> Done {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let done =
        Done { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) };
    assert!(!done.stderr.contains("panicked"), "{done:?}");
    done
}

/// Reads a running command's stdout until it holds `wanted`, and gives what was read.
pub fn read_until(child: &mut Child, wanted: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(wanted.as_bytes()) {
        let mut byte = [0];
        let read = child.stdout.as_mut().unwrap().read(&mut byte).unwrap();
        assert_eq!(read, 1, "stdout ended without {wanted:?}: {}", String::from_utf8_lossy(&seen));
        seen.push(byte[0]);
    }
    String::from_utf8(seen).unwrap()
}

pub fn signal(child: &Child, name: &str) {
    assert!(Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", child.id())).status().unwrap().success());
}

impl Done {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Done {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
