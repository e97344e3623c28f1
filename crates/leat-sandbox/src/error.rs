//! Why a call gave no result.

use leat_core::effect::{Failure, FailureKind};
use serde::Serialize;

/// The names are those of `leat code`'s contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ErrorType {
    UserCodeError,
    TimeoutError,
    ResourceError,
    ContractError,
    SandboxError,
}

#[derive(Clone, Debug)]
pub struct CodeError {
    pub kind: ErrorType,
    pub message: String,
    pub hint: Option<String>,
    /// The line of the code that is at fault, then the lines of its callers.
    pub lines: Vec<usize>,
}

impl CodeError {
    pub fn new(kind: ErrorType, message: impl Into<String>) -> CodeError {
        CodeError { kind, message: message.into(), hint: None, lines: Vec::new() }
    }

    pub fn hint(self, hint: impl Into<String>) -> CodeError {
        CodeError { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn sandbox(cause: impl std::fmt::Display) -> CodeError {
        CodeError::new(ErrorType::SandboxError, format!("the sandbox failed: {cause}"))
    }

    pub(crate) fn unconfinable(cause: impl std::fmt::Display) -> CodeError {
        CodeError::new(ErrorType::SandboxError, format!("code cannot be confined on this machine: {cause}"))
            .hint("to run it with all of leat's own rights, set `confine = false` under [code] in leat.toml")
    }
}

impl From<std::io::Error> for CodeError {
    fn from(error: std::io::Error) -> CodeError {
        CodeError::sandbox(error)
    }
}

impl From<CodeError> for Failure {
    fn from(CodeError { message, hint, lines, .. }: CodeError) -> Failure {
        Failure { hint, lines, ..Failure::new(FailureKind::Fault, message) }
    }
}
