//! A process group that ends when it is dropped, or when leat does.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Leads the group, and ends it when its stdin closes. The kernel closes that even if leat is killed, and the group
/// holds what a launcher such as `npx` has started.
const WATCHDOG: &str = "trap '' TERM; read -r line; kill -s TERM 0; sleep 1; kill -s KILL 0";

pub struct Group(Child);

impl Group {
    pub fn new() -> io::Result<Group> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().map(Group)
    }

    pub fn id(&self) -> i32 {
        self.0.id().expect("it has not been waited for").cast_signed()
    }
}
