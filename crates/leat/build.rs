//! Has the linker pack the binary's relocations. As they are, loading them costs each process 3 MB of memory.

use std::env::var;
use std::process::Command;

/// The first that can load them.
const GLIBC: [u32; 2] = [2, 36];

fn glibc_version() -> Option<[u32; 2]> {
    let said = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = said.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A linker that was chosen, as for the packages, may be there to suit an older glibc.
    let is_for_this_machine = var("TARGET") == var("HOST") && var("RUSTC_LINKER").is_err();
    if is_for_this_machine && glibc_version().is_some_and(|version| version >= GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
