//! YAML as a tree that remembers its lines, and typed reading from it that reports every problem.
//!
//! Serde stops at the first error and loses spans inside tagged enums, so the readers walk this tree instead.

pub mod edit;
mod parse;
pub mod pretty;
mod read;
mod top_level;
mod tree;
mod write;

pub use parse::parse;
pub use read::{Keys, Reader};
pub use top_level::top_level;
pub use tree::{Data, Entry, Yaml};
pub use write::write;
