//! The system calls that code may make. Any other fails with `EPERM`.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::SeccompCmpOp::MaskedEq;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Memory, clocks, and the descriptors that the process has already.
#[rustfmt::skip]
const COMPUTE: &[c_long] = &[
    SYS_read, SYS_write, SYS_writev, SYS_close, SYS_exit, SYS_exit_group,
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_futex, SYS_sched_yield,
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_getrandom,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
];

/// What an interpreter and its libraries need beside. Landlock decides which paths these may touch.
#[rustfmt::skip]
const INTERPRETER: &[c_long] = &[
    SYS_readv, SYS_pread64, SYS_pwrite64, SYS_lseek, SYS_sendfile, SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_msync,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_fstatfs, SYS_statfs, SYS_flock, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64,
    SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_unlinkat, SYS_renameat, SYS_renameat2,
    SYS_dup, SYS_dup3, SYS_pipe2, SYS_eventfd2, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_sendto, SYS_recvfrom, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_shutdown,
    SYS_nanosleep, SYS_clock_nanosleep, SYS_setitimer, SYS_getitimer, SYS_times, SYS_getrusage,
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_uname, SYS_sysinfo,
    SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_sched_getaffinity, SYS_getcpu, SYS_membarrier,
];

const NETWORK: &[c_long] = &[SYS_connect, SYS_setsockopt, SYS_sendmsg, SYS_sendmmsg, SYS_recvmsg];

/// Landlock does not cover these, and refusing them would break `shutil.copy`. They report success and do nothing.
const PRETENDED: &[c_long] =
    &[SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_umask, SYS_listxattr, SYS_llistxattr];

/// Older calls for the same things, which newer processors never had.
#[cfg(target_arch = "x86_64")]
mod older {
    use libc::*;

    #[rustfmt::skip]
    pub const INTERPRETER: &[c_long] = &[
        SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink, SYS_rmdir, SYS_rename, SYS_dup2, SYS_pipe,
        SYS_poll, SYS_select, SYS_epoll_wait, SYS_alarm, SYS_pause, SYS_time, SYS_getrlimit,
    ];
    pub const PRETENDED: &[c_long] = &[SYS_chmod, SYS_chown, SYS_lchown];
    pub const OPEN: &[(c_long, u8)] = &[(SYS_open, 1)];
    pub const MKDIR: &[(c_long, u8)] = &[(SYS_mkdir, 1)];
}

#[cfg(not(target_arch = "x86_64"))]
mod older {
    pub const INTERPRETER: &[libc::c_long] = &[];
    pub const PRETENDED: &[libc::c_long] = &[];
    pub const OPEN: &[(libc::c_long, u8)] = &[];
    pub const MKDIR: &[(libc::c_long, u8)] = &[];
}

fn always(lists: &[&[c_long]]) -> Rules {
    lists.concat().into_iter().map(|call| (call, Vec::new())).collect()
}

/// Holds where the masked argument is one of `values`.
fn argument(index: u8, mask: c_int, values: &[c_int]) -> Result<Vec<SeccompRule>, BackendError> {
    let wide = |bits: c_int| u64::from(bits.cast_unsigned());
    let is = |value: &c_int| SeccompCondition::new(index, SeccompCmpArgLen::Dword, MaskedEq(wide(mask)), wide(*value));
    values.iter().map(|value| SeccompRule::new(vec![is(value)?])).collect()
}

fn compile(rules: Rules, matched: SeccompAction, otherwise: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, otherwise, matched, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn allow_only(mut rules: Rules) -> Result<BpfProgram, BackendError> {
    // Shared anonymous memory, and memory that passes for a stack, escape the limit on data.
    let kinds = MAP_ANONYMOUS | MAP_SHARED | MAP_GROWSDOWN;
    rules.insert(SYS_mmap, argument(3, kinds, &[0, MAP_ANONYMOUS, MAP_SHARED])?);
    compile(rules, SeccompAction::Allow, SeccompAction::Errno(EPERM.cast_unsigned()))
}

pub fn compute_only() -> Result<BpfProgram, BackendError> {
    allow_only(always(&[COMPUTE]))
}

/// A filter has one answer for the calls that it matches, so there are three. The server installs the first two once,
/// and their answers stand for what the child's own filter lets through.
pub fn python(network: bool) -> Result<[BpfProgram; 3], BackendError> {
    // The flags of `clone3` cannot be inspected. Told that it is missing, the C library uses `clone`.
    let absent = [SYS_clone3];
    let granted = if network { NETWORK } else { &[] };
    let mut rules = always(&[COMPUTE, INTERPRETER, older::INTERPRETER, PRETENDED, older::PRETENDED, &absent, granted]);
    for (call, flags) in [&[(SYS_openat, 2)], older::OPEN].concat() {
        // Before Landlock 3, `O_RDONLY | O_TRUNC` empties a file that may only be read.
        let harmless = [O_RDONLY, O_WRONLY, O_RDWR, O_WRONLY | O_TRUNC, O_RDWR | O_TRUNC];
        rules.insert(call, argument(flags, O_ACCMODE | O_TRUNC, &harmless)?);
    }
    for (call, mode) in [&[(SYS_mkdirat, 2)], older::MKDIR].concat() {
        // leat must be able to measure and remove each folder.
        rules.insert(call, argument(mode, 0o700, &[0o700])?);
    }
    let commands = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK];
    let requests = [TCGETS, TIOCGWINSZ, FIONBIO, FIONREAD, FIOCLEX, FIONCLEX].map(|request| request as c_int);
    rules.extend([
        (SYS_clone, argument(0, CLONE_THREAD, &[CLONE_THREAD])?),
        (SYS_prlimit64, argument(0, !0, &[0])?),
        // Others, such as `F_SETOWN`, can signal another process.
        (SYS_fcntl, argument(1, !0, &commands)?),
        (SYS_ioctl, argument(1, !0, &requests)?),
        // asyncio needs a pair. A datagram pair could also write to any socket on the machine.
        (SYS_socketpair, argument(1, 0xf, &[SOCK_STREAM])?),
    ]);
    if network {
        rules.insert(SYS_socket, argument(0, !0, &[AF_INET, AF_INET6])?);
    }
    Ok([
        compile(always(&[PRETENDED, older::PRETENDED]), SeccompAction::Errno(0), SeccompAction::Allow)?,
        compile(always(&[&absent]), SeccompAction::Errno(ENOSYS.cast_unsigned()), SeccompAction::Allow)?,
        allow_only(rules)?,
    ])
}
