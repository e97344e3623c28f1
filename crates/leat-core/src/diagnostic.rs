//! Problems found in a file, and how they are shown.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use crate::print;
use crate::source::{Source, Span};

macro_rules! codes {
    ($($variant:ident = $name:literal),* $(,)?) => {
        /// The lasting name of a kind of problem. `docs/diagnostics.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($variant),*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$variant => $name),*
                }
            }
        }
    };
}

codes! {
    Unreadable = "unreadable-file",
    Syntax = "syntax",
    Limit = "limit",
    DuplicateKey = "duplicate-key",
    UnknownKey = "unknown-key",
    MissingKey = "missing-key",
    ConflictingKeys = "conflicting-keys",
    WrongType = "wrong-type",
    BadValue = "bad-value",
    BadName = "bad-name",
    DuplicateName = "duplicate-name",
    BadReference = "bad-reference",
    UnknownName = "unknown-name",
    UnknownTool = "unknown-tool",
    UnknownAgent = "unknown-agent",
    BadSkill = "bad-skill",
    UnknownField = "unknown-field",
    ForwardReference = "forward-reference",
    BadUrl = "bad-url",
    BadJson = "bad-json",
    BadSchema = "bad-schema",
    SecretMisplaced = "secret-misplaced",
    BadSetting = "bad-setting",
    JinjaUnbound = "jinja-unbound",
    JinjaSyntax = "jinja-syntax",
    CodeSyntax = "code-syntax",
    CodeUnchecked = "code-unchecked",
    MainMismatch = "main-mismatch",
    AboveCeiling = "above-ceiling",
    CrossLane = "cross-lane",
    AlwaysNull = "always-null",
    InsideLoop = "inside-loop",
    NotAList = "not-a-list",
    UnlikeTypes = "unlike-types",
    Unbound = "unbound",
    Unreachable = "unreachable",
    Unsupported = "unsupported",
    PlanSchema = "plan-schema",
    Cycle = "cycle",
    Unused = "unused",
    SecretExposed = "secret-exposed",
    PastedKey = "pasted-key",
    NotInDify = "not-in-dify",
    StepFailed = "step-failed",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub span: Span,
    pub hint: Option<String>,
    /// Another place that explains the problem, such as the first use of a name.
    pub related: Option<(Span, String)>,
}

/// A [`Diagnostic`] as `--json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Located {
    pub severity: Severity,
    pub code: &'static str,
    pub message: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn error(code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, code, message: message.into(), span, hint: None, related: None }
    }

    pub fn warning(code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(code, span, message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Diagnostic {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    pub fn related(self, span: Span, label: impl Into<String>) -> Diagnostic {
        Diagnostic { related: Some((span, label.into())), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The same diagnostic against the included file that it lies in, if it lies in one.
    fn in_included(&self, source: &Source) -> Option<(Diagnostic, std::sync::Arc<Source>)> {
        let (file, span) = source.included_at(self.span)?;
        Some((Diagnostic { span, related: None, ..self.clone() }, file))
    }

    pub fn locate(&self, source: &Source) -> Located {
        if let Some((diagnostic, file)) = self.in_included(source) {
            return diagnostic.locate(&file);
        }
        let (line, column) = source.position(self.span.start);
        let Diagnostic { severity, code, message, hint, .. } = self.clone();
        Located { severity, code: code.name(), message, file: source.name.clone(), line, column, hint }
    }

    /// The message with its source line and caret, in colour.
    pub fn render(&self, source: &Source) -> String {
        if let Some((diagnostic, file)) = self.in_included(source) {
            return diagnostic.render(&file);
        }
        let mut marks = vec![(AnnotationKind::Primary, self.span, None)];
        let related = self.related.iter().filter(|(span, _)| source.included_at(*span).is_none());
        marks.extend(related.map(|(span, label)| (AnnotationKind::Context, *span, Some(label.as_str()))));
        // Only the lines in question are handed over, since the renderer's work grows with its source.
        let lines = || marks.iter().map(|(_, span, _)| source.position(span.start).0);
        let first = lines().min().unwrap_or(1);
        let shown = source.lines(first, lines().max().unwrap_or(1));
        let text = &source.text[shown.clone()];
        let annotations = marks.iter().map(|(kind, span, label)| {
            let start = (span.start - shown.start).min(text.len());
            let marked = &text[start..(span.end - shown.start).clamp(start, text.len())];
            kind.span(start..start + marked.lines().next().unwrap_or("").trim_end().len()).label(*label)
        });
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let snippet = Snippet::source(text).line_start(first).path(&source.name).annotations(annotations);
        let title = level.primary_title(&self.message);
        // A failed run has no code to look up, so its message begins with `error:`, like any other failure.
        let title = if self.code == Code::StepFailed { title } else { title.id(self.code.name()) };
        let mut group = if source.text.is_empty() { Group::with_title(title) } else { title.element(snippet) };
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.message(hint));
        }
        Renderer::styled().render(&[group])
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    all_nearest(name, candidates).first().copied()
}

/// Up to three, if they are equally near.
pub fn all_nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let allowed = length.max(3) / 3;
        let close = candidate.chars().count().abs_diff(length) <= allowed;
        let edits = close.then(|| strsim::osa_distance(&name, &candidate)).filter(|it| *it <= allowed && *it < length);
        let shortened = length >= 3 && candidate.len() >= 3 && (candidate.contains(&name) || name.contains(&candidate));
        edits.or(shortened.then_some(usize::MAX))
    };
    let near: Vec<_> = candidates.into_iter().filter_map(|it| Some((distance(it)?, it))).collect();
    let fewest = near.iter().map(|(edits, _)| *edits).min();
    let best = near.into_iter().filter(|(edits, _)| Some(*edits) == fewest).map(|(_, it)| it);
    best.collect::<indexmap::IndexSet<_>>().into_iter().take(3).collect()
}

/// The hint that [`Diagnostic::fixes`] reads. `None` if there is no name.
pub fn did_you_mean(names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{DID_YOU_MEAN}{}?", print::list(names, "or")))
}

pub(crate) const DID_YOU_MEAN: &str = "did you mean ";

/// A hint for a name that is not among `candidates`: the nearest, or else all of them after `intro`.
pub fn suggest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str> + Clone, intro: &str) -> String {
    did_you_mean(&all_nearest(name, candidates.clone())).unwrap_or_else(|| match print::list(candidates, "and") {
        all if all.is_empty() => format!("{intro}: none"),
        all => format!("{intro}: {all}"),
    })
}
