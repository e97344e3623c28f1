//! The `knowledge-retrieval` step.

use leat_core::Node;
use leat_core::expr::Expr;
use leat_core::step::{Retrieve, Step};
use leat_yaml::Keys;

use crate::Lowering;

const DEFAULT_TOP_K: u64 = 4;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let read = lowering.read;
    keys.optional("retrieval_mode").and_then(|it| read.choice(it, "retrieval mode", &[("multiple", ())]));
    let bases = keys.required("dataset_ids").map_or(&[][..], |it| match it.spelling() {
        Some(text) if text.contains("{{") => std::slice::from_ref(it),
        _ => read.list(it, 1),
    });
    let mut base = |yaml| match read.not_empty(yaml)? {
        name if name.contains("{{") => Some(lowering.expr(yaml)),
        name => Some(Expr::Value(name.into())),
    };
    let bases = bases.iter().filter_map(&mut base).collect();
    let threshold = keys.optional("score_threshold").filter(|it| !it.is_null());
    Step::Retrieve(Box::new(Retrieve {
        query: keys.required("query").map(|it| lowering.filled_template(it)).unwrap_or_default(),
        bases,
        filter: keys.optional("filter").map(|it| lowering.values(it, "`filter`")).unwrap_or_default(),
        top_k: keys.optional("top_k").and_then(|it| read.integer(it, 1..=10)).unwrap_or(DEFAULT_TOP_K) as usize,
        score_threshold: threshold.and_then(|it| read.number(it, 0.0..=1.0)),
        rerank: keys.optional("reranking_enable").and_then(|it| read.boolean(it)).unwrap_or(false),
    }))
}
