//! Why a run failed, or a command could not do its work.

use leat_core::effect::{Cause, Failure};
use serde::{Deserialize, Serialize};

use crate::Checked;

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
    /// What the store said, if it was the store that failed.
    #[serde(skip)]
    pub of_store: Option<leat_store::Error>,
}

/// Why something could not be done.
#[derive(Clone, Debug)]
pub struct Problem {
    /// A file or an input is at fault, and nothing was run.
    pub invalid: bool,
    pub error: Box<RunError>,
}

impl Problem {
    pub fn failed(message: impl Into<String>) -> Problem {
        Problem { invalid: false, error: Box::new(RunError { message: message.into(), ..RunError::default() }) }
    }

    pub fn invalid(message: impl Into<String>) -> Problem {
        Problem { invalid: true, ..Problem::failed(message) }
    }

    /// The store could not be used just now, so the same may work later.
    pub fn may_pass(&self) -> bool {
        self.error.of_store.as_ref().is_some_and(|error| !matches!(error, leat_store::Error::Damaged(_)))
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Problem {
        self.error.hint = Some(hint.into());
        self
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Problem {
        Problem {
            invalid: false,
            error: Box::new(RunError { message: failure.message, hint: failure.hint, ..RunError::default() }),
        }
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
        let (message, hint, line) = first.map_or_else(Default::default, |it| (it.message, it.hint, Some(it.line)));
        let file = Some(checked.source.name.clone());
        RunError { message, hint, file, line, shown: Some(checked), ..RunError::default() }
    }
}

impl From<Checked> for Problem {
    fn from(checked: Checked) -> Problem {
        Problem { invalid: true, error: Box::new(checked.into()) }
    }
}
