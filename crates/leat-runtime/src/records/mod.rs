//! What a caller gives for a run, and what it is told of the run and its steps.

mod request;
mod result;
mod step;

pub use self::request::RunRequest;
pub use self::result::{Pending, RunResult};
pub use self::step::{CallKind, StepCounts, StepRecord, StepStatus};
