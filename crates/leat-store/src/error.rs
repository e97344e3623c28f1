//! What can go wrong with the store.

use std::io::ErrorKind;

use leat_core::effect::Failure;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("it was written by a newer leat (its format is {found}, and this one knows up to {known})")]
    Newer { found: usize, known: usize },
    #[error("the disk is full")]
    Full,
    #[error("it or its folder cannot be written")]
    ReadOnly,
    #[error("another process has kept it locked for too long")]
    Locked,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// As a failure of the database at `path`.
    pub fn at(&self, path: &std::path::Path) -> Failure {
        Failure::fatal(format!("cannot use {}: {self}", path.display())).hint(self.cure())
    }

    fn cure(&self) -> &'static str {
        match self {
            Error::Newer { .. } => "upgrade leat, or set LEAT_HOME to another folder; nothing was changed",
            Error::Full => {
                "free some space; what was stored before is intact, and `leat runs resume` goes on from there"
            }
            Error::Locked => "try again when the other process has finished",
            Error::Damaged(_) => "restore it from a backup, or move it away to start afresh",
            Error::ReadOnly | Error::Other(_) => "set LEAT_HOME to a folder that you can write, or pass `--no-history`",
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
