//! Filtering, sorting and picking from a list.

use std::cmp::Ordering;

use leat_core::effect::Failure;
use leat_core::expr::Op;
use leat_core::step::List;
use leat_core::{Map, Value, map, print};

use crate::condition::{compare, order};
use crate::scope::Scope;

impl Scope<'_> {
    pub fn list(&self, list: &List) -> Result<Map, Failure> {
        let mut items = match self.eval(&list.over)? {
            Value::Null => Vec::new(),
            Value::Array(items) => items.to_vec(),
            other => return Err(Failure::fatal(format!("a list is needed, and this is {}", other.kind()))),
        };
        for filter in &list.filters {
            let right = self.eval(&filter.right)?;
            let holds = |item: &Value| match (filter.op, part(item, &filter.key), &right) {
                // Unlike in a condition, the empty text is in every text.
                (Op::In | Op::NotIn, Value::String(left), Value::String(right)) => {
                    Ok(right.contains(&**left) == (filter.op == Op::In))
                }
                (op, left, _) => compare(left, op, &right),
            };
            let kept = items.into_iter().filter_map(|item| holds(&item).map(|kept| kept.then_some(item)).transpose());
            items = kept.collect::<Result<_, _>>()?;
        }
        if let Some(nth) = list.nth.as_ref().filter(|_| !items.is_empty()) {
            let nth = self.text(nth)?;
            let item = nth.trim().parse::<usize>().ok().and_then(|nth| items.get(nth.checked_sub(1)?));
            let beyond = || {
                Failure::fatal(format!("there is no item {nth} in a list of {}", items.len()))
                    .hint("items count from 1")
            };
            items = vec![item.ok_or_else(beyond)?.clone()];
        }
        if let Some((key, descending)) = &list.order {
            items.sort_by(|a, b| {
                if *descending { rank(part(b, key), part(a, key)) } else { rank(part(a, key), part(b, key)) }
            });
        }
        items.truncate(list.limit.unwrap_or(usize::MAX));
        let first = items.first().cloned();
        let last = items.last().cloned();
        Ok(map! { "result" => items, "first_record" => first, "last_record" => last })
    }
}

fn part<'a>(item: &'a Value, key: &str) -> &'a Value {
    item.get(key).unwrap_or(item)
}

/// Numbers by value, and before everything else, which goes by its text.
fn rank(a: &Value, b: &Value) -> Ordering {
    match (a.as_f64(), b.as_f64()) {
        (Some(_), Some(_)) => order(a, b).unwrap_or(Ordering::Equal),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        _ => print::text(a).cmp(&print::text(b)),
    }
}
