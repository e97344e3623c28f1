//! Works out a score from what a run gave.

use std::sync::Arc;

use leat_core::effect::{Failure, Usage};
use leat_core::formula::Piece;
use leat_core::graph::Kind;
use leat_core::{Graph, Map, Type, Value, map, print};
use leat_lang::score::Score;
use leat_runtime::StepStatus;

use crate::report::RowScore;
use crate::trial::Conversation;

/// The variables of a score. `leat_lang::score::variables` has their types.
pub struct Variables {
    row: Map,
    others: Map,
}

impl Variables {
    pub fn new(graph: &Graph, row: Map, conversation: &Conversation, usage: Usage) -> Variables {
        let last = conversation.results.last().expect("a row has at least one turn");
        let mut steps = Map::new();
        let mut ran = Vec::<Value>::new();
        for step in last.steps.iter().flatten().filter(|step| !step.called && step.status != StepStatus::Skipped) {
            for name in [&*step.node, step.title()] {
                if steps.insert(name.into(), step.outputs.clone()).is_none() {
                    ran.push(name.into());
                }
            }
        }
        let answers = conversation.results.iter().map(|result| Value::from(result.answer.clone()));
        let mut others = steps.clone();
        others.extend(match graph.kind {
            Kind::Chatflow => map! { "answer" => last.answer.clone(), "answers" => answers.collect::<Value>() },
            Kind::Workflow => map! { "outputs" => last.outputs.clone() },
        });
        others.extend(map! { "steps" => steps, "ran" => ran, "usage" => usage });
        Variables { row, others }
    }

    fn for_score(&self, score: &Score) -> Arc<Map> {
        let mut row = self.row.clone();
        for column in &score.columns {
            let cell = row.entry(column.name.clone()).or_default();
            *cell = read_as(cell, &column.ty).unwrap_or_else(|| cell.clone());
        }
        let mut all = self.others.clone();
        all.insert("row".into(), row.into());
        Arc::new(all)
    }
}

/// `None` leaves the cell as it is. In a boolean column, `0.5` and `1` stay numbers, since each may be a score.
fn read_as(cell: &Value, ty: &Type) -> Option<Value> {
    let number = || leat_template::number_in(cell.as_str()?).ok()?;
    matches!(ty, Type::Number | Type::Boolean).then(number).flatten().or_else(|| ty.accept(cell).ok())
}

/// A number is the score. Anything else is 1 if Jinja takes it for true.
pub fn evaluate(score: &Score, variables: &Variables) -> RowScore {
    let pieces = match score.jinja.compiled.pieces(&variables.for_score(score)) {
        Ok(pieces) => pieces,
        Err(failure) => return RowScore::error(failure.message),
    };
    let value = match pieces.first() {
        Some(Piece::Value(Value::Bool(passed))) => f64::from(*passed),
        Some(Piece::Value(value)) => value.as_f64().unwrap_or(f64::from(!value.is_empty())),
        Some(Piece::Text(_)) | None => 0.0,
    };
    RowScore { value, ..RowScore::default() }
}

pub fn question(score: &Score, variables: &Variables) -> Result<String, Failure> {
    let text = |piece| match piece {
        Piece::Text(text) => text.to_string(),
        Piece::Value(value) => print::text(&value).to_string(),
    };
    Ok(score.jinja.compiled.pieces(&variables.for_score(score))?.into_iter().map(text).collect())
}
