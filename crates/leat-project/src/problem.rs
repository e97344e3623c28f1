//! Why a run failed, or a command could not do its work.

use std::sync::Arc;

use leat_core::diagnostic::Located;
use leat_core::effect::{Cause, Failure};
use leat_core::{Diagnostic, Source};
use serde::{Deserialize, Serialize};

/// A file with what was found in it.
#[derive(Clone, Debug)]
pub struct Checked {
    pub source: Arc<Source>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Checked {
    pub fn located(&self) -> impl Iterator<Item = Located> {
        self.diagnostics.iter().map(|diagnostic| diagnostic.locate(&self.source))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunError {
    /// The id of the step at fault.
    pub node: Option<String>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// What the step's code printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    /// The same with its source line, for people.
    #[serde(skip)]
    pub shown: Option<Checked>,
    #[serde(skip)]
    pub store_fault: Option<StoreFault>,
}

/// The failures of the store that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreFault {
    /// It could not be used just now.
    Unavailable,
    Damaged,
    /// Another process has begun a run with this id.
    AlreadyBegun,
    /// This process has lost its hold on the run.
    HoldLost,
}

/// Why something could not be done.
#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: ProblemKind,
    pub error: Box<RunError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// A file or an input is at fault, and nothing was run.
    Invalid,
    Failed,
}

impl Problem {
    pub fn failed(message: impl Into<String>) -> Problem {
        let error = RunError { message: message.into(), ..RunError::default() };
        Problem { kind: ProblemKind::Failed, error: Box::new(error) }
    }

    pub fn invalid(message: impl Into<String>) -> Problem {
        Problem { kind: ProblemKind::Invalid, ..Problem::failed(message) }
    }

    /// A failure for which a file or an input is at fault.
    pub fn invalid_from(failure: Failure) -> Problem {
        Problem { kind: ProblemKind::Invalid, ..failure.into() }
    }

    pub fn is_invalid(&self) -> bool {
        self.kind == ProblemKind::Invalid
    }

    /// The store could not be used just now, so the same may work later.
    pub fn is_temporary(&self) -> bool {
        self.error.store_fault.is_some_and(|fault| fault != StoreFault::Damaged)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Problem {
        self.error.hint = Some(hint.into());
        self
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Problem {
        let error = RunError { message: failure.message, hint: failure.hint, ..RunError::default() };
        Problem { kind: ProblemKind::Failed, error: Box::new(error) }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        Failure { hint: problem.error.hint, ..Failure::fatal(problem.error.message) }
    }
}

impl From<Checked> for RunError {
    fn from(checked: Checked) -> RunError {
        let first = checked.diagnostics.iter().find(|it| it.is_error()).map(|it| it.locate(&checked.source));
        let file = Some(first.as_ref().map_or(&checked.source.name, |it| &it.file).clone());
        let (message, hint, line) = first.map_or_else(Default::default, |it| (it.message, it.hint, Some(it.line)));
        RunError { message, hint, file, line, shown: Some(checked), ..RunError::default() }
    }
}

impl From<Checked> for Problem {
    fn from(checked: Checked) -> Problem {
        Problem { kind: ProblemKind::Invalid, error: Box::new(checked.into()) }
    }
}
