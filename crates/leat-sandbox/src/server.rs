//! leat's side of a fork server.
//!
//! A server's stdin is a socket. It reads one line of set-up and answers with one. After that, each byte on the socket
//! carries the descriptors of one call: a leash, a channel for the request and the reply, stdout, stderr, and for
//! Python its confinement's rules. The server forks, and writes the child's id on the leash. When the leash is closed, it
//! kills and reaps the child, and writes its wait status there. When the socket is closed, it kills them all and exits.

use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::python::Python;

pub const MOST_DESCRIPTORS: usize = 5;

pub const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    process: Child,
    control: UnixStream,
    pub python: Option<Python>,
}

impl Server {
    /// Gives the server and its answer to `setup`. Of leat's environment it gets only the variables in `inherited`.
    pub async fn start(command: &mut Command, inherited: &[&str], setup: &str) -> io::Result<(Server, String)> {
        let (control, theirs) = UnixStream::pair()?;
        command.env_clear().envs(inherited.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // In a group of its own it is out of reach of Ctrl-C, which is leat's to handle.
        let process =
            command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0).spawn();
        // The command holds the other end, and would hide the server's death.
        command.stdin(Stdio::null());
        let mut server = Server { process: process?, control, python: None };
        match tokio::time::timeout(START_TIMEOUT, server.greet(setup)).await {
            Ok(Ok(greeting)) if !greeting.is_empty() => Ok((server, greeting)),
            _ => Err(server.last_words()),
        }
    }

    async fn greet(&self, setup: &str) -> io::Result<String> {
        self.control.set_nonblocking(true)?;
        let mut socket = BufReader::new(tokio::net::UnixStream::from_std(self.control.try_clone()?)?);
        socket.write_all(format!("{setup}\n").as_bytes()).await?;
        let mut greeting = String::new();
        socket.read_line(&mut greeting).await?;
        self.control.set_nonblocking(false)?;
        Ok(greeting)
    }

    fn last_words(&mut self) -> io::Error {
        let group = rustix::process::Pid::from_child(&self.process);
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        let mut said = String::new();
        self.process.stderr.take().map(|stderr| stderr.take(1 << 16).read_to_string(&mut said));
        io::Error::other(said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it did not answer").to_owned())
    }

    pub fn send(&self, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(descriptors));
        sendmsg(&self.control, &[IoSlice::new(b"f")], &mut attached, SendFlags::empty())?;
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}
