//! References, and the texts, values and conditions that are built from them.

use std::fmt;
use std::sync::Arc;

use crate::effect::Failure;
use crate::file::File;
use crate::formula::Formula;
use crate::graph::NodeId;
use crate::print;
use crate::source::Span;
use crate::value::{Name, Value};

/// Where a reference starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    Step(NodeId),
    Inputs,
    Sys,
    Env,
    Secrets,
    Conversation,
    /// A name that stands for nothing. The reader has reported it, and it reads as null.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Name(Name),
    Index(usize),
}

/// `root.field.path[0]`
#[derive(Clone, Debug)]
pub struct Ref {
    pub root: Root,
    pub field: Name,
    pub path: Vec<Key>,
    pub view: View,
    pub span: Span,
}

/// What a reference makes of the value that it finds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Plain,
    Text,
    /// Text that is JSON counts as that JSON.
    Json,
    /// Text that can stand between the quotes of a JSON string.
    JsonEscaped,
    /// A list's texts, or the `content` of its passages, one on each line.
    Passages,
    /// The value as a list. A single value becomes a list of one, and null an empty list.
    Listed,
    /// Those of its files that a model can look at.
    Viewable,
    /// A file, or each in a list, also has the keys that Dify gives an upload.
    Uploads,
}

impl View {
    /// The filters that give these views in a flow's expressions.
    pub const FILTERS: [(&str, View); 6] = [
        ("text", View::Text),
        ("from_json", View::Json),
        ("json_escaped", View::JsonEscaped),
        ("passages", View::Passages),
        ("viewable", View::Viewable),
        ("dify_file", View::Uploads),
    ];

    pub fn of(self, value: Value) -> Value {
        match (self, &value) {
            (View::Text, _) => print::text(&value).into(),
            (View::Json, Value::String(text)) => Value::from_json(text).unwrap_or(value),
            (View::JsonEscaped, _) => {
                let quoted = Value::from(print::text(&value)).to_string();
                quoted[1..quoted.len() - 1].into()
            }
            (View::Passages, Value::Array(items)) => items
                .iter()
                .map(|item| print::text(item.get("content").unwrap_or(item)))
                .collect::<Vec<_>>()
                .join("\n")
                .into(),
            (View::Listed, Value::Array(_)) => value,
            (View::Listed, _) => Some(value).into_iter().filter(|it| !it.is_null()).collect(),
            (View::Viewable, _) => {
                File::all_in(&value).into_iter().flatten().filter(File::is_viewable).map(Value::from).collect()
            }
            (View::Uploads, Value::Array(items)) if items.iter().any(|it| File::of(it).is_some()) => {
                items.iter().map(|item| self.of(item.clone())).collect()
            }
            (View::Uploads, Value::Object(keys)) if let Some(file) = File::of(&value) => {
                let mut keys = (**keys).clone();
                keys.extend(crate::map! {
                    "filename" => file.name,
                    "related_id" => file.hash,
                    "transfer_method" => "local_file",
                });
                keys.into()
            }
            _ => value,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Part {
    Text(Arc<str>),
    Ref(Ref),
    Formula(Arc<Formula>),
}

impl Part {
    pub fn refs(&self) -> impl Iterator<Item = &Ref> {
        let (reference, formula) = match self {
            Part::Text(_) => (None, None),
            Part::Ref(reference) => (Some(reference), None),
            Part::Formula(formula) => (None, Some(formula)),
        };
        reference.into_iter().chain(formula.into_iter().flat_map(|formula| formula.reads.refs()))
    }

    pub fn is_block(&self) -> bool {
        matches!(self, Part::Formula(formula) if formula.is_block)
    }
}

/// Text with references in it.
#[derive(Clone, Debug, Default)]
pub struct Template {
    pub parts: Vec<Part>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Value(Value),
    /// Keeps the value's type.
    Ref(Ref),
    /// An expression, which keeps the value's type too.
    Formula(Arc<Formula>),
    /// Always gives text.
    Text(Template),
    Array(Vec<Expr>),
    Object(Vec<(Template, Expr)>),
    /// The first of these fields that has been produced, even if it is null.
    First(Vec<Ref>),
}

/// Named expressions, in order.
pub type Bindings = Vec<(Name, Expr)>;

#[derive(Clone, Debug)]
pub enum Condition {
    Compare(Comparison),
    /// Holds unless the value is empty, as in Jinja.
    Holds(Expr),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub left: Expr,
    pub op: Op,
    pub right: Expr,
    /// If set, `left` is a list, and this key of each item is compared. One item must match; for a negated operator,
    /// all must.
    pub item_key: Option<Name>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Op {
    #[default]
    Is,
    IsNot,
    Same,
    Differs,
    Contains,
    NotContains,
    StartsWith,
    EndsWith,
    In,
    NotIn,
    Empty,
    NotEmpty,
    Eq,
    Ne,
    Gt,
    Lt,
    Ge,
    Le,
    Null,
    NotNull,
    AllOf,
}

impl Op {
    pub const SPELLINGS: &[(&str, Op)] = &[
        ("is", Op::Is),
        ("is not", Op::IsNot),
        ("==", Op::Same),
        ("!=", Op::Differs),
        ("contains", Op::Contains),
        ("not contains", Op::NotContains),
        ("starts with", Op::StartsWith),
        ("ends with", Op::EndsWith),
        ("in", Op::In),
        ("not in", Op::NotIn),
        ("empty", Op::Empty),
        ("not empty", Op::NotEmpty),
        ("=", Op::Eq),
        ("≠", Op::Ne),
        (">", Op::Gt),
        ("<", Op::Lt),
        (">=", Op::Ge),
        ("<=", Op::Le),
        ("≥", Op::Ge),
        ("≤", Op::Le),
        ("null", Op::Null),
        ("not null", Op::NotNull),
        ("all of", Op::AllOf),
    ];

    pub fn name(self) -> &'static str {
        Op::SPELLINGS.iter().find(|(_, op)| *op == self).map_or("", |(name, _)| name)
    }

    pub fn is_unary(self) -> bool {
        matches!(self, Op::Empty | Op::NotEmpty | Op::Null | Op::NotNull)
    }

    pub fn is_negation(self) -> bool {
        self.name().contains("not")
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Gt | Op::Lt | Op::Ge | Op::Le)
    }
}

impl Ref {
    /// The field that stands for all of a step's fields, as one object.
    pub const ALL_FIELDS: &str = "*";

    pub fn new(root: Root, field: impl Into<Name>, span: Span) -> Ref {
        Ref { root, field: field.into(), path: Vec::new(), view: View::Plain, span }
    }

    /// The failure to find a secret or a setting.
    pub fn unset(&self) -> Failure {
        let name = &self.field;
        match self.root {
            Root::Secrets => Failure::fatal(format!("secret `{name}` is not set"))
                .hint(format!("set LEAT_SECRET_{name} in the environment or in `.env`")),
            _ => Failure::fatal(format!("`env.{name}` is not set"))
                .hint(format!("set LEAT_ENV_{name}, or add `{name}` under [env] in leat.toml")),
        }
    }

    /// Follows the path into the field's value.
    pub fn follow<'a>(&self, field: &'a Value) -> Option<&'a Value> {
        self.path.iter().try_fold(field, |value, key| match key {
            Key::Name(name) => value.get(name),
            Key::Index(index) => value.as_array()?.get(*index),
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::Name(name) => write!(f, ".{name}"),
            Key::Index(index) => write!(f, "[{index}]"),
        }
    }
}

impl Template {
    pub fn literal(text: &str) -> Template {
        Template { parts: vec![Part::Text(text.into())], span: Span::default() }
    }

    pub fn refs(&self) -> impl Iterator<Item = &Ref> {
        self.parts.iter().flat_map(Part::refs)
    }

    /// The text, if it has no references.
    pub fn as_literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Reads this as JSON text. A reference inside quotes is part of that string, and one outside stands for a whole
    /// value, so nothing that is filled in can change the document's shape.
    pub fn parse_json(&self) -> Result<Expr, serde_json::Error> {
        // Each reference becomes a marker of noncharacters, which survives the parser.
        let mut json = String::new();
        let mut quotes = JsonQuotes::default();
        for (index, part) in self.parts.iter().enumerate() {
            match part {
                Part::Text(text) => {
                    quotes.pass(text);
                    json.push_str(text);
                }
                _ if quotes.are_open => json.push_str(&format!("{INSIDE}{index}{INSIDE}")),
                _ => json.push_str(&format!("\"{WHOLE}{INSIDE}{index}{INSIDE}\"")),
            }
        }
        Ok(self.unmark_value(&Value::from_json(&json)?))
    }

    fn unmark_value(&self, value: &Value) -> Expr {
        match value {
            Value::String(text) if text.starts_with(WHOLE) => self.unmark(text).into(),
            Value::String(text) if text.contains(INSIDE) => Expr::Text(self.unmark(text)),
            Value::Array(items) => Expr::Array(items.iter().map(|item| self.unmark_value(item)).collect()),
            Value::Object(map) => {
                Expr::Object(map.iter().map(|(key, item)| (self.unmark(key), self.unmark_value(item))).collect())
            }
            other => Expr::Value(other.clone()),
        }
    }

    fn unmark(&self, text: &str) -> Template {
        let pieces = text.trim_start_matches(WHOLE).split(INSIDE).enumerate().filter(|(_, piece)| !piece.is_empty());
        let parts = pieces.map(|(position, piece)| {
            let marked =
                piece.parse().ok().filter(|_| position % 2 == 1).and_then(|index: usize| self.parts.get(index));
            marked.cloned().unwrap_or_else(|| Part::Text(piece.into()))
        });
        Template { parts: parts.collect(), span: self.span }
    }
}

/// Follows JSON text, to tell whether it has stopped inside a string.
#[derive(Default)]
pub struct JsonQuotes {
    pub are_open: bool,
    is_escaped: bool,
}

impl JsonQuotes {
    pub fn pass(&mut self, text: &str) {
        for c in text.chars() {
            self.are_open ^= c == '"' && !self.is_escaped;
            self.is_escaped = c == '\\' && !self.is_escaped;
        }
    }
}

const INSIDE: char = '\u{FDD0}';
const WHOLE: char = '\u{FDD1}';

/// A string that is one reference keeps the value's type; any other is text.
impl From<Template> for Expr {
    fn from(template: Template) -> Expr {
        match (template.parts.as_slice(), template.as_literal()) {
            ([Part::Ref(reference)], _) => Expr::Ref(reference.clone()),
            ([Part::Formula(formula)], _) if !formula.is_block => Expr::Formula(formula.clone()),
            (_, Some(text)) => Expr::Value(text.into()),
            _ => Expr::Text(template),
        }
    }
}

impl Default for Expr {
    fn default() -> Expr {
        Expr::Value(Value::Null)
    }
}

impl Expr {
    pub fn collect_refs<'a>(&'a self, refs: &mut Vec<&'a Ref>) {
        match self {
            Expr::Value(_) => {}
            Expr::Ref(reference) => refs.push(reference),
            Expr::Formula(formula) => refs.extend(formula.reads.refs()),
            Expr::First(all) => refs.extend(all),
            Expr::Text(template) => refs.extend(template.refs()),
            Expr::Array(items) => items.iter().for_each(|item| item.collect_refs(refs)),
            Expr::Object(entries) => {
                for (key, value) in entries {
                    refs.extend(key.refs());
                    value.collect_refs(refs);
                }
            }
        }
    }

    pub fn refs(&self) -> Vec<&Ref> {
        let mut refs = Vec::new();
        self.collect_refs(&mut refs);
        refs
    }
}

impl Condition {
    /// The condition, with each test of a value that is `unknown` taken as false.
    pub fn false_where(self, unknown: &dyn Fn(&Expr) -> bool) -> Condition {
        let each = |parts: Vec<Condition>| parts.into_iter().map(|part| part.false_where(unknown)).collect();
        match self {
            Condition::Compare(Comparison { left: value, .. }) | Condition::Holds(value) if unknown(&value) => {
                Condition::Any(Vec::new())
            }
            Condition::All(parts) => Condition::All(each(parts)),
            Condition::Any(parts) => Condition::Any(each(parts)),
            known => known,
        }
    }

    pub fn comparisons(&self) -> Vec<&Comparison> {
        match self {
            Condition::Compare(comparison) => vec![comparison],
            Condition::Holds(_) => Vec::new(),
            Condition::All(parts) | Condition::Any(parts) => parts.iter().flat_map(Condition::comparisons).collect(),
        }
    }

    pub fn collect_refs<'a>(&'a self, refs: &mut Vec<&'a Ref>) {
        match self {
            Condition::Compare(comparison) => {
                [&comparison.left, &comparison.right].into_iter().for_each(|side| side.collect_refs(refs))
            }
            Condition::Holds(value) => value.collect_refs(refs),
            Condition::All(parts) | Condition::Any(parts) => parts.iter().for_each(|part| part.collect_refs(refs)),
        }
    }
}
