//! Runs a plan's executor or one of its checks. It is not sandboxed: whoever runs the plan has chosen it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use leat_core::effect::{CommandRequest, Failure};
use leat_core::{Map, Value, map, print};
use tokio::process::Command;

use crate::group::Group;

/// How much of the end of its output is kept.
const KEPT_BYTES: u64 = 4000;

/// How much of the end of its output is searched for Codex's report, which must be read whole.
const SEARCHED_BYTES: u64 = 4 << 20;

/// How a shell says that it could not parse a line, or did not find its command.
const NOT_A_COMMAND: [i32; 2] = [2, 127];

struct Ended {
    /// `None` if it ran out of time.
    status: Option<ExitStatus>,
    out: String,
    err: String,
    report: Option<String>,
}

/// Gives `text`, which is Codex's report or else the end of what it printed, and whether it `passed`.
pub async fn run_command(request: &CommandRequest, folder: &Path) -> Result<Map, Failure> {
    let shown = print::excerpt(&request.words.join(" ").replace("/bin/sh -c ", ""), 80);
    let Ended { status, out, err, report } =
        run(request, folder).await.map_err(|error| Failure::fatal(format!("`{shown}` cannot be run: {error}")))?;
    let is_prose = |code| request.may_be_prose && NOT_A_COMMAND.contains(&code) && err.starts_with("/bin/sh:");
    let fault = match status {
        Some(status) if status.success() || status.code().is_some_and(is_prose) => {
            return Ok(map! { "text" => report.unwrap_or(out), "passed" => status.success() });
        }
        Some(status) => format!("ended with {status}"),
        None => format!("did not end within {} seconds", request.timeout_seconds.unwrap_or_default()),
    };
    let said = [out, err].into_iter().filter(|text| !text.is_empty()).map(|text| format!("\n{text}"));
    Err(Failure::fatal(format!("`{shown}` {fault}{}", said.collect::<String>())))
}

/// Its streams are files, so it need not read its input, and nothing that it leaves running can hold us up.
async fn run(request: &CommandRequest, folder: &Path) -> io::Result<Ended> {
    let mut stdin = tempfile::tempfile()?;
    let out = tempfile::tempfile()?;
    let err = tempfile::tempfile()?;
    let group = Group::new()?;
    stdin.write_all(request.stdin.as_bytes()).and_then(|()| stdin.rewind())?;
    let (program, arguments) = request.words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(&**program);
    command.args(arguments.iter().map(|word| &**word)).current_dir(folder).process_group(group.id());
    command.envs(request.env.iter().map(|(name, value)| (&**name, print::text(value).to_string())));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LEAT_SECRET_")) {
        command.env_remove(name);
    }
    let mut child = command.stdin(stdin).stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
    let timeout = request.timeout_seconds.map_or(Duration::MAX, Duration::from_secs);
    let status = tokio::time::timeout(timeout, child.wait()).await.ok().transpose()?;
    let report = last_message(&tail(&out, SEARCHED_BYTES)?);
    Ok(Ended { status, out: tail(&out, KEPT_BYTES)?, err: tail(&err, KEPT_BYTES)?, report })
}

fn tail(mut file: &File, length: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(length)))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}

/// Codex prints an event on each line, and its last message is its report.
fn last_message(printed: &str) -> Option<String> {
    let items = printed.lines().rev().filter_map(|line| Value::from_json(line).ok()?.get("item").cloned());
    items
        .filter(|item| item.get("type") == Some(&"agent_message".into()))
        .find_map(|item| Some(item.get("text")?.as_str()?.into()))
}
