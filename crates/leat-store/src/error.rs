//! What can go wrong with the store.

use std::io::ErrorKind;

use leat_core::effect::Failure;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("it was written by a newer leat (its format is {found}, and this one knows up to {known})")]
    Newer { found: usize, known: usize },
    #[error("it was written by an early leat (its format is {found}, and this one reads {oldest} and later)")]
    Older { found: usize, oldest: usize },
    #[error("the disk is full")]
    Full,
    #[error("this process has too many files open")]
    NoDescriptors,
    #[error("it or its folder cannot be written")]
    ReadOnly,
    #[error("another process has kept it locked for too long")]
    Locked,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it is not the address of a PostgreSQL database: {0}")]
    BadUrl(String),
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Untrusted(String),
    #[error("the connection to it was lost, so this process no longer holds the run")]
    LetGo,
    #[error("another process has begun a run with this id")]
    Begun,
    #[error("another worker has advanced the run meanwhile")]
    Overtaken,
    #[error("it refused: {0}")]
    Refused(String),
    #[error("vectors need its pgvector extension, and {0}")]
    NoVectors(String),
    #[error("its table `{0}` has rows already")]
    NotEmpty(String),
    #[error("leat panicked while using it: {0}")]
    Panicked(String),
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// As a failure of the database at `place`.
    pub fn at(&self, place: &str) -> Failure {
        Failure::fatal(format!("cannot use {place}: {self}")).hint(self.cure())
    }

    pub fn cure(&self) -> &'static str {
        match self {
            Error::Newer { .. } => {
                "upgrade leat, or use another store, by LEAT_HOME or `database_url`; nothing was changed"
            }
            Error::Older { .. } => "open it once with leat 0.1.0, which brings it up to date; nothing was changed",
            Error::Panicked(_) => "this is a bug in leat, so please report it; the change was rolled back",
            Error::Full => {
                "free some space, as `leat runs prune` does; what was stored before is intact, and `leat runs resume` goes on from there"
            }
            Error::NoDescriptors => "raise its limit, as `ulimit -n` or systemd's `LimitNOFILE` does",
            Error::Locked => "try again when the other process has finished",
            Error::Damaged(_) => "restore it from a backup, or move it away to start afresh",
            Error::BadUrl(_) => {
                "write it as postgres://USER:PASSWORD@HOST/DATABASE, with `@` in a password as `%40`; \
                `sslmode` may be `disable`, `prefer`, `require`, `verify-ca` or `verify-full`"
            }
            Error::Unreachable(_) => "check that it is running, and the host, user and password in `database_url`",
            Error::Untrusted(_) => {
                "add `?sslrootcert=FILE`, with the PEM certificate of the authority that signed the server's (a \
                self-signed one needs `CA:FALSE`), and use a host name that the server's certificate has; for a server \
                that has no TLS, on a network that you trust, add `?sslmode=disable`"
            }
            Error::LetGo => "a server goes on with its runs by itself; for any other, use `leat runs resume`",
            Error::Begun => "`leat runs show` has that run",
            Error::Overtaken => "nothing is lost; it happens when a worker has been slow to answer Temporal",
            Error::Refused(_) => "give leat an empty database or schema of its own, in which it may create tables",
            Error::NoVectors(_) => "install pgvector, and have an administrator run `CREATE EXTENSION vector`",
            Error::NotEmpty(_) => "copy into a new database, before anything else uses it; nothing was changed",
            Error::ReadOnly | Error::Other(_) => {
                "set LEAT_HOME to a folder that you can write; `leat run` also works with `--no-history`"
            }
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::Full,
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Error::ReadOnly,
            _ => Error::Other(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Error {
        Error::Damaged(error.to_string())
    }
}
