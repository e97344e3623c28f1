//! Loads a project, drives a machine, and performs its effects.

mod doctor;
mod drive;
pub mod files;
mod flow;
mod inspect;
mod mask;
mod merge;
mod prepare;
mod project;
mod result;
pub mod settings;
mod trace;
mod world;

pub use drive::{Observer, Silent, Update};
pub use flow::{Checked, Flow};
pub use leat_lang::json_schema as flow_schema;
pub use leat_sandbox::{CodeError, ErrorType, javascript};
pub use prepare::RunRequest;
pub use project::Project;
pub use result::{Problem, RunError, RunResult, Status};
pub use trace::{StepRecord, StepStatus};
