//! leat's side of one call.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use leat_core::Value;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use crate::scratch::Scratch;
use crate::server::{START_TIMEOUT, Server};
use crate::{Budget, CodeError, ErrorType, Ran};

/// What a reply may take beyond its result, and so the room for an error.
const ENVELOPE_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Body,
    Main,
    /// Parses without running.
    InspectBody,
    InspectMain,
    /// Python only: statements, of which the last may be an expression.
    Script,
}

/// The request, as the child reads it.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub mode: Mode,
    pub code: Arc<str>,
    /// JSON text, which the child parses within its own limits.
    pub input: String,
    pub budget: Budget,
    pub folder: Option<String>,
}

impl Job {
    pub fn new(mode: Mode, code: Arc<str>, input: Value, budget: Budget) -> Job {
        Job { mode, code, input: input.to_string(), budget, folder: None }
    }
}

/// What the child answers.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Result(Value),
    Threw {
        message: String,
        lines: Vec<usize>,
        #[serde(default)]
        hint: Option<String>,
    },
    Exceeded {
        limit: String,
        what: String,
    },
    Unconfinable(String),
}

/// A child that is waiting for its job.
pub struct Child {
    id: i32,
    leash: UnixStream,
    channel: UnixStream,
    printed: [pipe::Receiver; 2],
    scratch: Option<Scratch>,
    /// Last, so that the server outlasts the rest.
    _server: Arc<Server>,
}

/// Our end for the event loop, and theirs, which blocks.
fn socket_pair() -> io::Result<(UnixStream, std::os::unix::net::UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs))
}

fn output_pipe() -> io::Result<(pipe::Receiver, io::PipeWriter)> {
    let (ours, theirs) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(ours.into())?, theirs))
}

impl Child {
    pub async fn fork(server: Arc<Server>) -> Result<Child, CodeError> {
        let (scratch, ruleset) = server.python.as_ref().map(|python| python.prepare()).transpose()?.unzip();
        let (mut leash, their_leash) = socket_pair()?;
        let (channel, their_channel) = socket_pair()?;
        let (stdout, their_stdout) = output_pipe()?;
        let (stderr, their_stderr) = output_pipe()?;
        let mut descriptors =
            vec![their_leash.as_fd(), their_channel.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()];
        descriptors.extend(ruleset.iter().flatten().map(AsFd::as_fd));
        server.send(&descriptors)?;
        // macOS may destroy a socket that is closed on its way. Elsewhere, closing ours shows a dead server at once.
        let _on_their_way =
            cfg!(target_os = "macos").then_some((their_leash, their_channel, their_stdout, their_stderr));
        let id = tokio::time::timeout(START_TIMEOUT, leash.read_i32_le()).await.map_err(CodeError::sandbox)??;
        Ok(Child { id, leash, channel, printed: [stdout, stderr], scratch, _server: server })
    }

    pub fn scratch(&self) -> Option<&Scratch> {
        self.scratch.as_ref()
    }

    /// When this returns the process is gone, and its folder lasts until `self` is dropped.
    pub async fn run(&mut self, mut job: Job, unwanted: CancellationToken) -> Ran {
        let budget = job.budget;
        job.folder = self.scratch.as_ref().map(|scratch| scratch.path().display().to_string());
        let [stdout, stderr] = &mut self.printed;
        let channel = &mut self.channel;
        let mut reply = Vec::new();
        let mut out = Vec::new();
        let mut err = Vec::new();
        let too_much = |what| budget.exceeded("max_output_bytes", what);
        let exchange = async {
            // A child that cannot take its job says why in its reply, or by how it dies.
            let _ = channel.write_all(&serde_json::to_vec(&job).expect("a job is JSON")).await;
            let _ = channel.shutdown().await;
            let most = budget.max_output_bytes.saturating_add(ENVELOPE_BYTES);
            read_at_most(channel, &mut reply, most).await.ok_or_else(|| too_much("the result is too large"))
        };
        let listen = async |pipe, bytes| {
            read_at_most(pipe, bytes, budget.max_output_bytes)
                .await
                .ok_or_else(|| too_much("the code printed too much"))
        };
        let watch = async {
            match &self.scratch {
                Some(scratch) => scratch.until_over(budget.max_disk_bytes, self.id).await,
                None => std::future::pending().await,
            }
        };
        let too_full = || budget.exceeded("max_disk_bytes", "the code wrote too much to disk");
        let talk = async { tokio::try_join!(exchange, listen(stdout, &mut out), listen(stderr, &mut err)) };
        let deadline = tokio::time::sleep(Duration::from_millis(budget.timeout_ms));
        let ended = tokio::select! {
            ended = talk => ended.map(drop),
            () = deadline => Err(budget.exceeded("timeout_ms", "the code ran too long")),
            () = watch => Err(too_full()),
            () = unwanted.cancelled() => Err(CodeError::sandbox("the call was cancelled")),
        };
        let _ = self.leash.shutdown().await;
        let status = self.leash.read_i32_le().await.map(ExitStatus::from_raw);
        let result = match ended {
            Ok(()) if self.scratch.as_ref().is_some_and(|it| it.holds_more_than(budget.max_disk_bytes)) => {
                Err(too_full())
            }
            ended => ended.and_then(|()| interpret(&reply, status, budget)),
        };
        Ran { result, stdout: String::from_utf8_lossy(&out).into(), stderr: String::from_utf8_lossy(&err).into() }
    }
}

/// `None` if there is more than `most`. A broken connection is an end like any other.
async fn read_at_most(from: impl AsyncRead + Unpin, into: &mut Vec<u8>, most: u64) -> Option<()> {
    let _ = from.take(most.saturating_add(1)).read_to_end(into).await;
    (into.len() as u64 <= most).then_some(())
}

fn interpret(reply: &[u8], status: io::Result<ExitStatus>, budget: Budget) -> Result<Value, CodeError> {
    let user_error = |message: String| CodeError::new(ErrorType::UserCodeError, message);
    match (leat_core::json::read(reply), status) {
        (Ok(Reply::Result(value)), _) => Ok(value),
        (Ok(Reply::Threw { message, lines, hint }), _) => Err(CodeError { lines, hint, ..user_error(message) }),
        (Ok(Reply::Exceeded { limit, what }), _) => Err(budget.exceeded(&limit, what)),
        (Ok(Reply::Unconfinable(cause)), _) => Err(CodeError::unconfinable(cause)),
        (Err(error), _) if error.is_syntax() => Err(user_error(format!("the result cannot be read as JSON: {error}"))),
        (Err(_), Err(_)) => Err(CodeError::sandbox("its fork server died during the call")),
        (Err(_), Ok(status)) if status.signal() == Some(libc::SIGKILL) => {
            Err(CodeError::sandbox("the call was killed"))
        }
        (Err(_), Ok(status)) => Err(user_error(format!("the code ended its process without a result ({status})"))
            .hint("a native library may have crashed, perhaps for want of memory")),
    }
}
