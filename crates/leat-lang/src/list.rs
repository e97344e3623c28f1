//! The `list` step.

use leat_core::expr::Op;
use leat_core::step::{Filter, List, Step};
use leat_core::{Name, Node};
use leat_yaml::{Keys, Yaml};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let read = lowering.read;
    let filters = keys.optional("where").map_or(&[][..], |it| read.list(it, 1));
    let key = keys.optional("sort_by").and_then(|it| read.text(it));
    let is_descending =
        keys.optional("order").and_then(|it| read.choice(it, "order", &[("asc", false), ("desc", true)]));
    let sorts = key.is_some() || is_descending.is_some();
    Step::List(Box::new(List {
        over: keys.required("over").map(|it| lowering.varying(it, "over")).unwrap_or_default(),
        filters: filters.iter().filter_map(|it| lowering.filter(it)).collect(),
        nth: keys.optional("nth").map(|it| lowering.parse_template(it.spelling().map(|text| &**text), it.span)),
        order: sorts.then(|| (key.unwrap_or_default(), is_descending.unwrap_or(false))),
        limit: keys.optional("limit").and_then(|it| read.integer(it, 0..=u32::MAX.into())).map(|it| it as usize),
    }))
}

impl Lowering<'_> {
    fn filter(&mut self, yaml: &Yaml) -> Option<Filter> {
        let mut keys = self.read.keys(yaml, "a filter")?;
        let key: Name = keys.optional("key").and_then(|it| self.read.text(it)).unwrap_or_default();
        let right = keys.optional("right").map(|it| self.expr(it)).unwrap_or_default();
        Some(Filter { key, op: self.read.choice(keys.required("op")?, "operator", Op::SPELLINGS)?, right })
    }
}
