//! Iterations and loops.

use leat_core::expr::{Condition, Ref, Root};
use leat_core::graph::BlockId;
use leat_core::step::{Iterate, Loop, OnItemError};
use leat_core::{Map, map};

use super::lists::Place;
use super::{Importer, flag, list, without_empty};

impl Importer<'_> {
    fn body(&mut self, block: BlockId) -> Vec<Map> {
        let id = self.current;
        self.is_written[id.0] = true;
        self.sure.push(id);
        let steps = self.list(Place { block, scope: &[], is_last: false });
        self.sure.pop();
        self.current = id;
        steps
    }

    pub(super) fn iterate(&mut self, iterate: &Iterate) -> Map {
        let id = self.current;
        let over = self.string(&iterate.over);
        let mut steps = self.body(iterate.body);
        let mut output = self.string(&iterate.output);
        let is_of_round =
            |it: &&Ref| matches!(it.root, Root::Step(node) if self.graph.ancestry(node).any(|it| it == id));
        if steps.is_empty() || !iterate.output.refs().iter().any(is_of_round) || output == "{{ none }}".into() {
            let holder = self.ids.beside(id, "result");
            let value = std::mem::replace(&mut output, format!("{{{{ {holder}.value }}}}").into());
            steps.push(map! { "id" => holder, "type" => "set", "values" => map! { "value" => value } });
        }
        let on_item_error = match iterate.on_item_error {
            OnItemError::Fail => None,
            OnItemError::Skip => Some("skip"),
            OnItemError::Null => Some("null"),
        };
        without_empty(map! {
            "over" => over,
            "concurrency" => Some(iterate.concurrency).filter(|it| *it > 1),
            "on_item_error" => on_item_error,
            "flatten" => iterate.keeps_lists.then_some(false),
            "steps" => list(steps),
            "output" => output,
        })
    }

    pub(super) fn repeat(&mut self, repeat: &Loop) -> Map {
        let id = self.current;
        let variables = self.values(&repeat.variables);
        let mut steps = self.body(repeat.body);
        if steps.is_empty() {
            steps.push(map! { "id" => self.ids.beside(id, "stop"), "type" => "break" });
        }
        let comparisons = |condition: &Option<Condition>| condition.as_ref().map_or(0, |it| it.comparisons().len());
        let tests_first = comparisons(&repeat.unless) > 0;
        let is_mixed = tests_first && comparisons(&repeat.unless) < comparisons(&repeat.until);
        self.sure.push(id);
        let until =
            repeat.until.as_ref().map(|it| if is_mixed { self.condition_in_parts(it) } else { self.condition(it) });
        self.sure.pop();
        without_empty(map! {
            "max" => repeat.max,
            "variables" => variables,
            "steps" => list(steps),
            "until" => until,
            "test_first" => flag(tests_first),
        })
    }
}
