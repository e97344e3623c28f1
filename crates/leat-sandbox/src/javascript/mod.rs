//! The JavaScript fork server, which is leat's own program started again. `server.rs` describes its protocol.

mod heap;
mod quickjs;

use std::fs::File;
use std::io::{self, BufRead, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::call::Reply;
use crate::server::{MOST_DESCRIPTORS, Server};
use crate::{CodeError, CodeSettings, confine};

/// Given this as its first argument, the program must call [`serve`] before it starts any thread.
pub const ARGUMENT: &str = "__javascript-server";

pub(crate) async fn start(settings: &CodeSettings) -> Result<Server, CodeError> {
    let mut command = Command::new(crate::own_program()?);
    Ok(Server::start(command.arg(ARGUMENT).current_dir("/"), &["TZ"], &settings.confine.to_string()).await?.0)
}

pub fn serve() -> io::Result<()> {
    let mut setup = String::new();
    io::stdin().lock().read_line(&mut setup)?;
    let confinement = (setup.trim() != "false").then(confine::compute_only);
    quickjs::load_time_zone();
    rustix::io::write(io::stdin(), b"ready\n")?;

    let mut children: Vec<(File, Pid)> = Vec::new();
    let served = (|| loop {
        let stdin = io::stdin();
        let leashes = children.iter().map(|(leash, _)| leash.as_fd());
        let mut watched: Vec<_> =
            leashes.chain([stdin.as_fd()]).map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        match watched.iter().position(|it| !it.revents().is_empty()) {
            Some(index) if index < children.len() => release(children.swap_remove(index)),
            _ => {
                let Ok([leash, channel, stdout, stderr]) = <[OwnedFd; 4]>::try_from(receive()?) else { return Ok(()) };
                let Some(process) = fork()? else {
                    children.clear();
                    drop(leash);
                    child(channel.into(), [stdout, stderr], confinement.as_ref());
                };
                let mut leash = File::from(leash);
                let _ = leash.write_all(&process.as_raw_pid().to_le_bytes());
                children.push((leash, process));
            }
        }
    })();
    children.into_iter().for_each(release);
    served
}

fn receive() -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::empty())?;
    let descriptors =
        |message| if let RecvAncillaryMessage::ScmRights(all) = message { Vec::from_iter(all) } else { Vec::new() };
    Ok(attached.drain().flat_map(descriptors).collect())
}

/// `None` in the child.
#[expect(unsafe_code)]
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the server has one thread, so no lock can be held by a thread that the child lacks.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        id => Ok(Pid::from_raw(id)),
    }
}

fn release((mut leash, process): (File, Pid)) {
    let _ = kill_process(process, Signal::KILL);
    if let Ok(Some((_, status))) = waitpid(Some(process), WaitOptions::empty()) {
        let _ = leash.write_all(&status.as_raw().to_le_bytes());
    }
}

fn child(
    mut channel: File,
    [stdout, stderr]: [OwnedFd; 2],
    confinement: Option<&impl Fn() -> Result<(), String>>,
) -> ! {
    confine::die_with_parent();
    // Stdin is the server's socket, on which other calls' descriptors arrive.
    let redirected = rustix::stdio::dup2_stdin(&stdout)
        .and(rustix::stdio::dup2_stdout(&stdout))
        .and(rustix::stdio::dup2_stderr(&stderr));
    let confined =
        redirected.map_err(|error| error.to_string()).and_then(|()| confinement.map_or(Ok(()), |enter| enter()));
    let mut job = Vec::new();
    let reply = match confined {
        Err(cause) => serde_json::to_vec(&Reply::Unconfinable(cause)).ok(),
        Ok(()) => channel
            .read_to_end(&mut job)
            .ok()
            .and_then(|_| serde_json::from_slice(&job).ok())
            .map(|job| quickjs::answer(&job)),
    };
    let written = reply.and_then(|reply| channel.write_all(&reply).ok());
    std::process::exit(written.is_none().into())
}
