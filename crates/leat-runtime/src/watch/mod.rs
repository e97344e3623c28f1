//! What a caller can see of a run while it goes.

mod abridge;
mod merge;
mod output_text;
mod trace;

pub(crate) use self::merge::Merger;
pub(crate) use self::output_text::OutputText;
pub(crate) use self::trace::Steps;
pub use self::trace::Trace;
use crate::records::StepRecord;

/// Secrets are masked throughout.
pub enum Update<'a> {
    /// A step has started, is to be tried again, has ended or was skipped. With its position in the trace.
    Step(usize, &'a StepRecord),
    /// More of the answer.
    Text(&'a str),
    /// The answer so far, in place of all that was sent.
    Replace(&'a str),
    /// A step's id, and more of its text, which is an output of the workflow.
    OutputText(&'a str, &'a str),
}

pub trait Observer: Send {
    fn observe(&mut self, update: Update<'_>);

    fn wants_steps(&self) -> bool {
        false
    }

    /// Text that has gone to an observer cannot be taken back, so a model call that sent some is not retried.
    fn wants_text(&self) -> bool {
        false
    }

    fn wants_output_text(&self) -> bool {
        false
    }
}

pub struct Silent;

impl Observer for Silent {
    fn observe(&mut self, _: Update<'_>) {}
}
