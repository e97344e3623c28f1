//! Runs a project's flows: drives their machines, performs their effects, and keeps their history.
//!
//! The modules are listed from the top, as in ARCHITECTURE.md. Each imports only those below it.

pub mod runs;

pub mod doctor;

pub mod checks;

pub mod cluster;

pub mod drive;

mod journal;

pub mod watch;

mod effects;

pub mod agents;

pub mod attachments;

mod records;

mod runtime;

pub mod spending;

pub mod services;

mod secrets;

pub use crate::journal::{conversations_of, scope_of};
pub use crate::records::{
    CallKind, GivenAnswer, Pending, Respondent, RunRequest, RunResult, StepCounts, StepRecord, StepStatus, pinned_text,
};
pub use crate::runs::Runs;
pub use crate::runtime::{Overrides, Purpose, Runtime, open_project};
pub use crate::secrets::{Masker, masked};
