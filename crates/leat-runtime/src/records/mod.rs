//! What a caller gives for a run, and what it is told of the run and its steps.

mod approval;
mod request;
mod result;
mod step;

pub use self::approval::{GivenAnswer, Pending, Respondent};
pub use self::request::{RunRequest, pinned_text};
pub use self::result::RunResult;
pub use self::step::{CallKind, FailedAttempt, StepCounts, StepRecord, StepStatus};
