//! Differences between texts, as the `diff` macro draws them.

use serde_json::{Value, json};
use similar::TextDiff;

/// Each line, with its sign.
pub fn of_all_lines(old: &str, new: &str) -> Value {
    let old = Vec::from_iter(old.lines());
    let new = Vec::from_iter(new.lines());
    TextDiff::from_slices(&old, &new).iter_all_changes().map(|it| line(&it.tag().to_string(), it.value())).collect()
}

/// A patch that `git apply` takes. Empty if the texts are the same.
pub fn patch(path: &str, old: &str, new: &str) -> Vec<Value> {
    let text =
        TextDiff::from_lines(old, new).unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string();
    let split = |whole: &str| whole.split_at_checked(1).map(|(sign, rest)| line(sign, rest));
    text.split_terminator('\n').filter_map(split).collect()
}

fn line(sign: &str, text: &str) -> Value {
    json!({ "sign": sign, "text": text })
}
