//! What every other crate shares: values, the graph and its checker, effects, events and diagnostics.

pub mod agent;
pub mod background;
pub mod charset;
pub mod check;
pub mod diagnostic;
pub mod effect;
pub mod expr;
pub mod fence;
pub mod file;
pub mod formula;
pub mod graph;
pub mod input;
pub mod jinja;
pub mod json;
pub mod limits;
pub mod machine;
pub mod print;
pub mod recovery;
pub mod reply;
pub mod roles;
pub mod schema;
pub mod size;
pub mod source;
mod status;
pub mod step;
pub mod tool;
pub mod trigger;
pub mod types;
pub mod value;

pub use diagnostic::{Code, Diagnostic};
pub use graph::{Graph, Node, NodeId};
pub use limits::Limits;
pub use source::{Source, Span};
pub use status::Status;
pub use types::Type;
pub use value::{Map, Name, Value};
