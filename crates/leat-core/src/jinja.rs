//! A Jinja template, as a graph holds it.
//!
//! Readers compile templates with `leat-template`. The checker and the engine see only the [`Compiled`] trait, so they
//! do not depend on a Jinja implementation.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::effect::Failure;
use crate::formula::Piece;
use crate::source::Span;
use crate::value::Map;

/// A template's text, its place in the file, and its compiled form. It is cheap to clone.
#[derive(Clone)]
pub struct Jinja {
    pub text: Arc<str>,
    pub span: Span,
    pub compiled: Arc<dyn Compiled>,
}

/// What the checker and the engine ask of a template. Every method is pure.
pub trait Compiled: Send + Sync {
    /// Why the template does not parse. Rendering it then fails with the same error.
    fn syntax_error(&self) -> Option<&Failure>;

    /// The filters and tests that the template uses and that do not exist.
    fn unknown_names(&self) -> Vec<UnknownName<'_>>;

    /// The variables that the template reads without setting them.
    fn free_names(&self) -> BTreeSet<String>;

    fn render(&self, variables: &Arc<Map>) -> Result<String, Failure>;

    /// What it writes, with the value of each `{{ }}` kept apart from the text around it.
    fn pieces(&self, variables: &Arc<Map>) -> Result<Vec<Piece>, Failure>;
}

/// A use of a filter or a test that does not exist.
#[derive(Debug, PartialEq)]
pub struct UnknownName<'a> {
    pub kind: NameKind,
    pub name: &'a str,
    /// The line of the template, counted from 1.
    pub line: usize,
    /// A known name that is spelled much the same.
    pub nearest: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Filter,
    Test,
}

impl NameKind {
    pub fn name(self) -> &'static str {
        match self {
            NameKind::Filter => "filter",
            NameKind::Test => "test",
        }
    }
}

impl fmt::Debug for Jinja {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}
