//! How a run stands.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Succeeded,
    Failed,
    /// The file or the inputs were refused, and nothing was run.
    #[default]
    Invalid,
    /// Waiting for a person.
    Paused,
    Stopped,
    Running,
    /// Its process died.
    Interrupted,
}

impl Status {
    /// Those that a stored run can have.
    pub const STORED: [Status; 6] =
        [Status::Succeeded, Status::Failed, Status::Paused, Status::Stopped, Status::Running, Status::Interrupted];

    pub fn name(self) -> &'static str {
        match self {
            Status::Succeeded => "succeeded",
            Status::Failed => "failed",
            Status::Invalid => "invalid",
            Status::Paused => "paused",
            Status::Stopped => "stopped",
            Status::Running => "running",
            Status::Interrupted => "interrupted",
        }
    }

    /// It has not ended, and no process is driving it.
    pub fn is_idle(self) -> bool {
        matches!(self, Status::Paused | Status::Interrupted)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(text: &str) -> Result<Status, String> {
        let found = Status::STORED.into_iter().chain([Status::Invalid]).find(|status| status.name() == text);
        found.ok_or_else(|| {
            format!("`{text}` is not a status; use {}", crate::print::list(Status::STORED.map(Status::name), "or"))
        })
    }
}
