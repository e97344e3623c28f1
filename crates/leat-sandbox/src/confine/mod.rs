//! Confinement on Linux: Landlock for files, and seccomp for everything else.

mod syscalls;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules};
use seccompiler::BpfProgram;

use crate::CodeError;

/// The rights of this version cover all that the system calls allowed to Python can do with a path.
const RIGHTS_OF: ABI = ABI::V3;

pub fn describe() -> Result<String, CodeError> {
    syscalls::compute_only().map_err(CodeError::unconfinable)?;
    ruleset(&[], Path::new("/dev/null"), false)?;
    Ok("seccomp for JavaScript; Landlock, seccomp and resource limits for Python".into())
}

/// Lets a process read `readable`, and do as it likes in `scratch`. The network is left to the filters.
pub fn ruleset(readable: &[PathBuf], scratch: &Path, _network: bool) -> Result<OwnedFd, CodeError> {
    let build = || -> Result<_, RulesetError> {
        let all = AccessFs::from_all(RIGHTS_OF);
        Ruleset::default()
            .handle_access(all)?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::ReadFile | AccessFs::ReadDir))?
            .add_rules(path_beneath_rules([scratch, Path::new("/dev/null")], all & !AccessFs::Execute))
    };
    let descriptor: Option<OwnedFd> = build().map_err(CodeError::unconfinable)?.into();
    descriptor.ok_or_else(|| CodeError::unconfinable("its kernel has no Landlock, which came with Linux 5.13"))
}

/// The filters for Python's server and, last, the one for each child; in hexadecimal, as the kernel takes them.
pub fn python_filters(network: bool) -> Result<Vec<String>, CodeError> {
    let hex = |program: &BpfProgram| {
        let bytes =
            program.iter().flat_map(|it| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat());
        leat_core::print::hex(&bytes.collect::<Vec<_>>())
    };
    Ok(syscalls::python(network).map_err(CodeError::unconfinable)?.iter().map(hex).collect())
}

/// Gives the function by which a child limits itself to computing, with the descriptors that it has.
pub fn compute_only() -> impl Fn() -> Result<(), String> {
    let filter = syscalls::compute_only().map_err(|error| error.to_string());
    move || seccompiler::apply_filter(filter.as_ref()?).map_err(|error| error.to_string())
}

pub fn die_with_parent() {
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}
