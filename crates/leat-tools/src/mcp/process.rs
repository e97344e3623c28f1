//! The process of a stdio server, which ends with its connection or with leat.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use leat_core::effect::{Failure, FailureKind};
use leat_net::{CERTIFICATE_VARIABLES, PROXY_VARIABLES};
use leat_settings::mcp::Variables;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use crate::group::Group;

const INHERITED: &[&str] = &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL"];

const KEPT_STDERR_BYTES: usize = 2000;

pub struct Process {
    group: Group,
    stderr: JoinHandle<Vec<u8>>,
}

/// A server needs the same proxies and certificates as leat does.
pub fn network_variables(variables: &Variables) -> Vec<(&str, String)> {
    let is_wanted = |name: &str| {
        PROXY_VARIABLES.iter().chain(&CERTIFICATE_VARIABLES).any(|wanted| wanted.eq_ignore_ascii_case(name))
    };
    variables.iter().filter(|(name, _)| is_wanted(name)).map(|(name, value)| (name.as_str(), value.clone())).collect()
}

impl Process {
    pub fn start(
        command: &str,
        args: &[String],
        env: Vec<(&str, String)>,
        root: &Path,
    ) -> Result<(Process, (ChildStdout, ChildStdin)), Failure> {
        let cannot_start = |program: &str, error: io::Error| {
            Failure::new(FailureKind::Unsent, format!("`{program}` cannot be started: {error}"))
        };
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let group = Group::new().map_err(|error| cannot_start("/bin/sh", error))?;
        let server = Command::new(if command.contains('/') { root.join(command) } else { command.into() })
            .args(args)
            .current_dir(root)
            .env_clear()
            .envs(inherited)
            .envs(env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.id())
            .spawn()
            .map_err(|error| {
                cannot_start(command, error).hint("`command` names one installed program; its arguments go in `args`")
            })?;
        let Child { stdin: Some(stdin), stdout: Some(stdout), stderr: Some(stderr), .. } = server else {
            unreachable!("all three are piped")
        };
        Ok((Process { group, stderr: tokio::spawn(tail(stderr)) }, (stdout, stdin)))
    }

    /// Ends a server that failed to start, and adds the end of its stderr to the failure.
    pub async fn explain(self, failure: Failure) -> Failure {
        drop(self.group);
        let said = tokio::time::timeout(Duration::from_secs(2), self.stderr).await;
        let said = said.ok().and_then(Result::ok).unwrap_or_default();
        let message = match String::from_utf8_lossy(&said).trim() {
            "" => failure.message,
            said => format!("{}; it said:\n{said}", failure.message),
        };
        Failure { message, ..failure }
    }
}

/// Reads to the end, since a full pipe would stall the server.
async fn tail(mut stderr: ChildStderr) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut chunk = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    kept
}
