//! One of leat's own functions, run on a stranger's bytes in a confined child. The child is leat started again.

use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::confine;

const STACK_BYTES: u64 = 8 << 20;

/// It gives way to the threads that serve.
const NICENESS: i32 = 10;

/// The exit code of a child that could not confine itself.
const UNCONFINABLE: u8 = 77;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub seconds: u64,
    pub memory_bytes: u64,
    /// Whether it is also kept from files, the network and other processes.
    pub confine: bool,
}

#[derive(Debug)]
pub enum Crash {
    TooSlow,
    /// It ran out of memory or stack, or broke in some other way.
    Died,
    Unconfinable,
    NotStarted(io::Error),
}

/// Gives what the child makes of the parts of `input`, which it gets as one. The child is killed if this is dropped.
///
/// Given `argument` first, the program must call [`serve`].
pub async fn call(argument: &str, bounds: Bounds, input: &[&[u8]]) -> Result<Vec<u8>, Crash> {
    let mut command = Command::new(crate::own_program().map_err(Crash::NotStarted)?);
    command.arg(argument).args([
        bounds.seconds.to_string(),
        bounds.memory_bytes.to_string(),
        bounds.confine.to_string(),
    ]);
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    // In a group of its own it is out of reach of Ctrl-C, which is leat's to handle.
    let mut child = command.process_group(0).kill_on_drop(true).spawn().map_err(Crash::NotStarted)?;
    let exchange = async {
        let mut stdin = child.stdin.take()?;
        for part in input {
            // A child that cannot take its input says why by how it ends.
            let _ = stdin.write_all(part).await;
        }
        drop(stdin);
        let mut output = Vec::new();
        child.stdout.take()?.take(bounds.memory_bytes).read_to_end(&mut output).await.ok()?;
        Some((child.wait().await.ok()?, output))
    };
    match tokio::time::timeout(Duration::from_secs(bounds.seconds), exchange).await {
        Err(_) => Err(Crash::TooSlow),
        Ok(Some((status, output))) if status.success() => Ok(output),
        Ok(Some((status, _))) if status.code() == Some(UNCONFINABLE.into()) => Err(Crash::Unconfinable),
        Ok(_) => Err(Crash::Died),
    }
}

/// The child's side.
pub fn serve(work: fn(&[u8]) -> Vec<u8>) -> ExitCode {
    let argument = |index| std::env::args().nth(index).unwrap_or_default();
    let (Ok(seconds), Ok(memory_bytes)) = (argument(2).parse::<u64>(), argument(3).parse()) else {
        return ExitCode::FAILURE;
    };
    // leat holds the deadline. The limit on CPU time ends a child whose parent has died.
    let limits = [
        (Resource::Cpu, seconds.saturating_add(1)),
        (Resource::Data, memory_bytes),
        (Resource::Stack, STACK_BYTES),
        (Resource::Core, 0),
    ];
    for (resource, most) in limits {
        let most = Some(getrlimit(resource).maximum.map_or(most, |allowed| allowed.min(most)));
        let _ = setrlimit(resource, Rlimit { current: most, maximum: most });
    }
    let _ = rustix::process::nice(NICENESS);
    if argument(4) != "false" && confine::compute_only()().is_err() {
        return UNCONFINABLE.into();
    }
    let mut input = Vec::new();
    let answered = io::stdin().read_to_end(&mut input).and_then(|_| io::stdout().write_all(&work(&input)));
    if answered.and_then(|()| io::stdout().flush()).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
