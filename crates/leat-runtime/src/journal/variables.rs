//! What a turn writes to its conversation's variables. Other turns may have been taken while it was paused.

use leat_core::expr::Root;
use leat_core::step::{Change, Step};
use leat_core::{Graph, Map, Name, Value};

/// The variables that a flow only ever appends to.
pub fn append_only(graph: &Graph) -> Vec<Name> {
    let steps = graph.nodes.iter().filter_map(|node| if let Step::Assign(all) = &node.step { Some(all) } else { None });
    let assignments: Vec<_> = steps.flatten().filter(|it| it.target.root == Root::Conversation).collect();
    let only_grows = |name: &Name| assignments.iter().all(|it| it.target.field != *name || it.change == Change::Append);
    graph.conversation.iter().map(|variable| variable.name.clone()).filter(only_grows).collect()
}

/// Puts what the turn appended after what is `stored` now. `before` has those variables as the turn found them.
pub fn rebase(changed: &mut Map, before: &Map, stored: &Map) {
    for (name, value) in changed {
        *value = match (&*value, before.get(name), stored.get(name)) {
            (Value::Array(new), Some(Value::Array(old)), Some(Value::Array(now))) if new.starts_with(old) => {
                now.iter().chain(&new[old.len()..]).cloned().collect()
            }
            (Value::String(new), Some(Value::String(old)), Some(Value::String(now))) if new.starts_with(&**old) => {
                format!("{now}{}", &new[old.len()..]).into()
            }
            _ => continue,
        };
    }
}
