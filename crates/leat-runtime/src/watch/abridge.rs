//! Keeps a trace from growing with the square of a run's work.
//!
//! A step that runs in many rounds may read the same large list in each, or a text that has grown since the last. Its
//! record keeps large values whole the first time, and then for as long as its budget lasts.

use std::collections::HashMap;

use leat_core::{Map, Value, size};

/// For each step of a flow, in one run.
const BUDGET_BYTES: usize = 4 << 20;

/// A value up to this size is always kept whole.
const SMALL_BYTES: usize = 4096;

const CHARS_KEPT: usize = 200;
const ITEMS_KEPT: usize = 3;
const KEYS_KEPT: usize = 20;
const LEVELS_KEPT: usize = 3;

/// A step's inputs or its outputs: the address of its graph, its place there, and which of the two.
pub type Account = (usize, leat_core::NodeId, Side);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Inputs,
    Outputs,
}

/// The bytes that each account has left.
#[derive(Default)]
pub struct Budgets(HashMap<Account, usize>);

impl Budgets {
    /// `None` if the value is to be kept whole. `mask` is for a text that was cut, perhaps inside a secret.
    pub fn abridge(&mut self, account: Account, value: &Value, mask: &dyn Fn(&str) -> String) -> Option<Value> {
        if is_small(value) {
            return None;
        }
        let is_first = !self.0.contains_key(&account);
        let left = self.0.entry(account).or_insert(BUDGET_BYTES);
        let bytes = size::bytes_within(value, *left);
        *left -= bytes.unwrap_or(*left);
        (bytes.is_none() && !is_first).then(|| abridged(value, LEVELS_KEPT, mask))
    }
}

fn is_small(value: &Value) -> bool {
    size::bytes_within(value, SMALL_BYTES).is_some()
}

fn abridged(value: &Value, levels: usize, mask: &dyn Fn(&str) -> String) -> Value {
    let more = |count: usize, what: &str| format!("… ({count} more {what})");
    match value {
        _ if size::bytes_within(value, if levels + 1 >= LEVELS_KEPT { SMALL_BYTES } else { CHARS_KEPT * 4 })
            .is_some() =>
        {
            value.clone()
        }
        Value::String(text) => {
            let end = text.char_indices().nth(CHARS_KEPT).map_or(text.len(), |(end, _)| end);
            mask(&format!("{}{}", &text[..end], more(text.len() - end, "bytes"))).into()
        }
        Value::Array(items) => {
            let kept = if levels == 0 { 0 } else { ITEMS_KEPT.min(items.len()) };
            let rest = (kept < items.len()).then(|| more(items.len() - kept, "items").into());
            items[..kept].iter().map(|item| abridged(item, levels - 1, mask)).chain(rest).collect()
        }
        Value::Object(map) => {
            let kept = if levels == 0 { 0 } else { KEYS_KEPT.min(map.len()) };
            let rest = (kept < map.len()).then(|| (more(map.len() - kept, "keys").into(), Value::Null));
            let entries = map.iter().take(kept).map(|(key, item)| (key.clone(), abridged(item, levels - 1, mask)));
            entries.chain(rest).collect::<Map>().into()
        }
        _ => value.clone(),
    }
}
