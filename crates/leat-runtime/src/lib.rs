//! Loads a project, drives a machine, and performs its effects.

mod agents;
mod bindings;
mod callee;
mod catalog;
mod compile;
mod doctor;
mod drive;
pub mod files;
mod flow;
mod history;
mod inspect;
mod mask;
mod merge;
mod observe;
mod prepare;
mod project;
mod result;
mod run;
mod secrets;
pub mod settings;
mod testing;
mod trace;
mod world;

pub use agents::{AgentChange, AgentError, Edit, StoredAgent};
pub use flow::{Checked, Flow};
pub use history::{History, Resumption, RunDetails, RunSummary};
pub use leat_lang::{agent_schema, flow_schema, settings_schema, test_schema};
pub use leat_sandbox::{CodeError, ErrorType, javascript};
pub use observe::{Observer, Silent, Update};
pub use prepare::RunRequest;
pub use project::{Overrides, Project};
pub use result::{Pending, Problem, RunError, RunResult, Status};
pub use testing::{CaseReport, TestFile, is_test_file};
pub use trace::{StepRecord, StepStatus};
