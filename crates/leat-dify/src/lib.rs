//! Dify's app files.
//!
//! They are written by an editor, over many versions, and Dify itself takes much that is loose or stale. So the reader
//! passes over keys that it does not know, and is strict only about what could not run at all.

mod compile;
mod import;
pub mod package;
mod read;
mod write;

pub use compile::compile;
pub use import::{ImportOptions, Imported, Wants, import};
pub use read::{Binding, Bindings, is_app, lower, plugin_call};
