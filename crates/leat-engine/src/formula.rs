//! Evaluates the Jinja inside a flow's texts.

use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::expr::{Part, Ref};
use leat_core::formula::{Formula, Piece, Reads};
use leat_core::{Map, Name, Value, print};

use crate::scope::Scope;

impl Scope<'_> {
    /// The value of an expression.
    pub fn evaluate(&self, formula: &Formula) -> Result<Value, Failure> {
        Ok(match self.run_formula(formula)?.pop() {
            Some(Piece::Value(value)) => value,
            _ => Value::Null,
        })
    }

    pub fn pieces(&self, part: &Part) -> Result<Vec<Piece>, Failure> {
        Ok(match part {
            Part::Text(text) => vec![Piece::Text(text.clone())],
            Part::Ref(reference) => vec![Piece::Value(self.read(reference)?)],
            Part::Formula(formula) => self.run_formula(formula)?,
        })
    }

    /// For each name that the Jinja reads, an object with the fields that it reads of it.
    pub fn context(&self, reads: &Reads) -> Result<Map, Failure> {
        let mut roots = Vec::<(&Name, Map)>::new();
        for read in &reads.all {
            let Ref { root, field, span, .. } = &read.reference;
            let value = self.read(&Ref::new(*root, field.clone(), *span))?;
            let index = roots.iter().position(|(name, _)| **name == read.name).unwrap_or(roots.len());
            roots.extend((index == roots.len()).then(|| (&read.name, Map::new())));
            match value.as_object() {
                Some(all) if &**field == Ref::ALL_FIELDS => roots[index].1.extend(all.clone()),
                _ if &**field == Ref::ALL_FIELDS => {}
                _ => drop(roots[index].1.insert(field.clone(), value)),
            }
        }
        Ok(roots.into_iter().map(|(name, fields)| (name.clone(), fields.into())).collect())
    }

    fn run_formula(&self, formula: &Formula) -> Result<Vec<Piece>, Failure> {
        let context = Arc::new(self.context(&formula.reads)?);
        let spelling = || print::excerpt(formula.spelling().lines().next().unwrap_or_default(), 80);
        let result = formula.jinja.compiled.pieces(&context);
        // A dry run cannot know what such a formula would give.
        let is_unknown = |read: &leat_core::formula::Read| {
            let reference = &read.reference;
            let field = || context.get(&read.name)?.get(&reference.field);
            let finds_nothing = || field().and_then(|field| reference.follow(field)).is_none();
            self.run.is_placeholder(reference) && (result.is_err() || finds_nothing())
        };
        if self.run.has_placeholders() && formula.reads.all.iter().any(is_unknown) {
            return Ok(vec![Piece::Value(format!("<{}>", spelling()).into())]);
        }
        result.map_err(|failure| {
            let is_null = |read: &&leat_core::formula::Read| self.read(&read.reference).is_ok_and(|it| it.is_null());
            let null = formula.reads.all.iter().find(is_null).map(|read| self.run.graph.spell(&read.reference));
            Failure {
                message: format!("in `{}`: {}", spelling(), failure.message),
                hint: failure.hint.or(null.map(|name| format!("`{name}` is null here; give it a `| default(…)`"))),
                lines: Vec::new(),
                ..failure
            }
        })
    }
}
