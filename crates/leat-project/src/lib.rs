//! One version of a project's files, read and checked.
//!
//! A [`Project`] never changes, opens no socket and no store, and starts no program. It gets its text through
//! [`Sources`].

mod calls;
mod catalog;
mod compile;
mod dotenv;
pub mod files;
mod flow;
mod import;
mod index;
mod named;
mod needs;
mod problem;
mod project;
mod prompts;
mod schedule;
mod skills;
mod sources;
mod test_files;
mod values;

pub use leat_dify::{ImportOptions, Imported, Wants};
pub use leat_lang::{agent_schema, eval_schema, flow_schema, settings_schema, test_schema};

pub use crate::calls::Texts;
pub use crate::catalog::BuiltInTool;
pub use crate::files::FileKind;
pub use crate::flow::{Flow, Reading};
pub use crate::index::{AgentFile, Published};
pub use crate::needs::Needs;
pub use crate::problem::{Checked, Problem, ProblemKind, RunError, StoreFault};
pub use crate::project::{Environment, Project, root_of};
pub use crate::prompts::{Prompt, StepText};
pub use crate::sources::{Disk, Overlay, ReadError, Search, Sources, Stamp};
pub use crate::test_files::{EvalFile, TestFile};
