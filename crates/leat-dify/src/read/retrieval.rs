//! The nodes that search, and the bases that an agent searches.

use leat_core::agent::BaseChoice;
use leat_core::expr::{Bindings, Expr, Root, Template};
use leat_core::step::{Retrieve, Step};
use leat_core::{Code, Map, NodeId, Span, Value};

use super::{Data, Lowering};

pub fn read(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let query = lowering.selected_text(data.get("query_variable_selector"));
    let search = lowering.search(query, data.get("dataset_ids").items(), data.get("multiple_retrieval_config"));
    Step::Retrieve(Box::new(Retrieve { filter: lowering.metadata_filter(data, &|_| None), ..search }))
}

/// It searches spaces, which are bound as datasets are.
pub fn read_v2(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let other_filters = data.get("metadata_filters");
    if other_filters.entries().any(|(_, filter)| !lowering.value(filter).is_empty()) {
        let hint = "write them as `metadata_filtering_conditions`";
        lowering.error(Code::Unsupported, other_filters.span, "leat cannot filter documents in this way", hint);
    }
    let query = lowering.selected_text(data.get("query_variable_selector"));
    Step::Retrieve(Box::new(Retrieve {
        filter: lowering.metadata_filter(data, &|_| None),
        top_k: data.get("top_n").count().unwrap_or(10).max(1) as usize,
        rerank: data.get("reranking_model").exists() && lowering.bindings.has_reranker(),
        ..lowering.search(query, data.get("control_space_ids").items(), data)
    }))
}

impl Lowering<'_> {
    /// Only Dify can call the reranker that an app names, so results are reranked only if the project has its own.
    pub(super) fn search<'y>(
        &self,
        query: Template,
        ids: impl Iterator<Item = Data<'y>>,
        config: Data<'_>,
    ) -> Retrieve {
        let threshold_is_off = config.get("score_threshold_enabled").is_off();
        Retrieve {
            query,
            bases: ids.map(|id| Expr::Value(self.bindings.dataset(id.text()).into())).collect(),
            filter: Vec::new(),
            top_k: config.get("top_k").count().unwrap_or(4).max(1) as usize,
            score_threshold: config.get("score_threshold").number().filter(|_| !threshold_is_off),
            rerank: config.get("reranking_enable").is_on() && self.bindings.has_reranker(),
        }
    }

    /// The bases of an agent, whose filter can hold no reference but the user.
    pub(super) fn base_choices<'y>(
        &self,
        ids: impl Iterator<Item = Data<'y>>,
        filter: Bindings,
        span: Span,
    ) -> Vec<BaseChoice> {
        let constant = |value: &Expr| match value {
            Expr::Value(value) => value.clone(),
            Expr::Ref(it) if it.root == Root::Sys && &*it.field == "user" => "{{ sys.user }}".into(),
            _ => {
                let hint = "write the value out, or search in a node of its own";
                self.error(Code::Unsupported, span, "an agent's metadata filter cannot read a variable", hint);
                Value::Null
            }
        };
        let values = |value: &Expr| {
            if let Expr::Array(each) = value { each.iter().map(constant).collect() } else { constant(value) }
        };
        let filter: Map = filter.iter().map(|(name, value)| (name.clone(), values(value))).collect();
        let choice = |name| {
            if filter.is_empty() {
                BaseChoice::Whole(name)
            } else {
                BaseChoice::Filtered { name, filter: filter.clone() }
            }
        };
        ids.map(|id| choice(self.bindings.dataset(id.text()))).collect()
    }
}
