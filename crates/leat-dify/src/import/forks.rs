//! The `branch` or `switch` that holds a node's arms, and the tests of which arm it took.

use leat_core::expr::Condition;
use leat_core::step::{Approval, Reading, Step};
use leat_core::{Map, Name, Node, NodeId, Value, map, print};

use super::lists::Place;
use super::routing::{Level, Outcome, arms};
use super::terms::{Term, quoted};
use super::{Importer, list, without_empty};

impl Importer<'_> {
    /// Nothing for a node that has one way on, or whose arms are all empty and untested.
    pub(super) fn fork(&mut self, id: NodeId, place: Place<'_>) -> Vec<Map> {
        let node = &self.graph[id];
        match &node.step {
            _ if arms(node) < 2 => Vec::new(),
            Step::Branch(cases) => self.conditions_fork(id, cases, place),
            _ if node.routes.is_empty() => self.failure_fork(id, place),
            _ => self.routes_fork(id, place),
        }
    }

    fn arm_lists(&mut self, id: NodeId, place: Place<'_>) -> Vec<Vec<Map>> {
        let count = arms(&self.graph[id]);
        let arm = |arm| self.list(Place { scope: &[place.scope, &[Level::Arm(id, arm)]].concat(), ..place });
        (0..count).map(arm).collect()
    }

    fn conditions_fork(&mut self, id: NodeId, cases: &[Condition], place: Place<'_>) -> Vec<Map> {
        self.current = id;
        let mut step = self.head(id);
        let is_tested = !self.routing.tested_arms(id).is_empty();
        let case = |name: &str| format!("{}.case == {}", print::text(&step["id"]), quoted(name));
        if let Some((value, keys)) = self.as_switch(cases) {
            self.name_arms(id, keys.iter().map(|key| case(key)).chain([case("default")]).collect());
            let arms = self.arm_lists(id, place);
            step.insert("switch".into(), switch(value, keys, arms));
            return vec![step];
        }
        let elifs = (1..cases.len()).map(|number| case(&format!("elif {number}")));
        self.name_arms(id, [case("then")].into_iter().chain(elifs).chain([case("else")]).collect());
        let mut tests: Vec<_> = cases.iter().map(|case| self.condition(case)).collect();
        let mut arms = self.arm_lists(id, place);
        match (&mut arms[..], is_tested) {
            ([then, otherwise], false) if otherwise.is_empty() => {
                return self.only_if(tests.remove(0), std::mem::take(then), |_| step);
            }
            ([then, otherwise], false)
                if then.is_empty()
                    && let Some(test) = tests[0].as_str() =>
            {
                return self.only_if(super::conditions::negated(test).into(), std::mem::take(otherwise), |_| step);
            }
            _ => step.insert("branch".into(), branch(tests, arms)),
        };
        vec![step]
    }

    fn failure_fork(&mut self, id: NodeId, place: Place<'_>) -> Vec<Map> {
        let error = format!("{}.error", self.ids.get(id));
        let mut step = map! { "id" => self.ids.beside(id, "failed") };
        self.name_arms(id, vec![format!("{}.case == 'else'", print::text(&step["id"])), error.clone()]);
        let mut arms = self.arm_lists(id, place);
        arms.reverse();
        match (&mut arms[..], self.routing.tested_arms(id).contains(&0)) {
            ([failed, fine], false) if fine.is_empty() => {
                return self.only_if(error.into(), std::mem::take(failed), |_| step);
            }
            ([failed, fine], false) if failed.is_empty() => {
                return self.only_if(format!("not {error}").into(), std::mem::take(fine), |_| step);
            }
            _ => step.insert("branch".into(), branch(vec![error.into()], arms)),
        };
        vec![step]
    }

    fn routes_fork(&mut self, id: NodeId, place: Place<'_>) -> Vec<Map> {
        let node = &self.graph[id];
        let field = route_field(node);
        let value = self.field_term(id, field).jinja();
        let mut keys: Vec<_> = node.routes.iter().map(|route| print::text(&route[field])).collect();
        if matches!(&node.step, Step::Approval(it) if it.timeout_seconds.is_some()) {
            keys.push(Approval::TIMEOUT.into());
        }
        let tests = keys.iter().map(|key| format!("{value} == {}", quoted(key)));
        self.name_arms(id, tests.chain([format!("{}.error", self.ids.get(id))]).collect());
        let mut arms = self.arm_lists(id, place);
        if arms.iter().all(Vec::is_empty) {
            return Vec::new();
        }
        arms.resize(keys.len() + 1, Vec::new());
        vec![
            map! { "id" => self.ids.beside(id, "route"), "switch" => switch(format!("{{{{ {value} }}}}"), keys, arms) },
        ]
    }

    /// Notes the expression that says of each arm whether it was taken.
    fn name_arms(&mut self, id: NodeId, tests: Vec<String>) {
        self.terms.extend(tests.into_iter().enumerate().map(|(arm, test)| ((id, arm_key(arm)), Term::Jinja(test))));
    }

    /// The expression that says whether a node is reached.
    pub(super) fn guard(&self, id: NodeId) -> String {
        let test = |outcome: &Outcome| match outcome {
            Outcome::Arm(node, arm) => self.terms.get(&(*node, arm_key(*arm))).map_or("false".into(), Term::jinja),
            Outcome::Always => "true".into(),
        };
        self.routing.routes[id.0].guard.iter().map(test).collect::<Vec<_>>().join(" or ")
    }
}

/// No field has such a name.
fn arm_key(arm: usize) -> Name {
    format!("arm {arm}").into()
}

/// A class goes by its name where that is short and its own, since its id is a number that says nothing.
fn route_field(node: &Node) -> &str {
    let names = || node.routes.iter().filter_map(|route| route.get("class_name")?.as_str());
    let is_plain = |name: &str| (1..=40).contains(&name.chars().count()) && !name.contains(['{', '\n', '\r']);
    match &node.step {
        Step::Llm(llm) if matches!(llm.reading, Reading::Class { .. }) => {
            let are_distinct = names().collect::<std::collections::HashSet<_>>().len() == node.routes.len();
            if are_distinct && names().all(is_plain) { "class_name" } else { "class_id" }
        }
        _ => node.routes[0].keys().next().map_or("", |key| key),
    }
}

fn switch(value: String, keys: Vec<Name>, mut arms: Vec<Vec<Map>>) -> Value {
    let otherwise = list(arms.pop().unwrap_or_default());
    let cases: Map = keys.into_iter().zip(arms.into_iter().map(list)).collect();
    without_empty(map! { "value" => value, "cases" => cases, "default" => otherwise }).into()
}

fn branch(tests: Vec<Value>, mut arms: Vec<Vec<Map>>) -> Value {
    let otherwise = list(arms.pop().unwrap_or_default());
    let mut cases = tests.into_iter().zip(arms).map(|(when, steps)| map! { "when" => when, "then" => list(steps) });
    let mut branch = cases.next().unwrap_or_default();
    branch.extend(without_empty(map! { "elif" => list(cases) }));
    if !otherwise.is_empty() || (branch["then"].is_empty() && !branch.contains_key("elif")) {
        branch.insert("else".into(), otherwise);
    }
    branch.into()
}
