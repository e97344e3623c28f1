//! Searching the agent's bases, and numbering what is found so that an answer can cite it.

use leat_core::agent::{Base, part};
use leat_core::effect::{Citation, Failure, Outcome, Request, SearchRequest};
use leat_core::{Name, Value, map, print};

use crate::executor::join_all;
use crate::prompt;
use crate::turn::{Fallible, TurnContext};

/// For each query, from each base.
const PASSAGES_PER_SEARCH: usize = 4;

pub struct SearchHit {
    /// Its position among the agent's bases.
    base: usize,
    passage: Value,
}

impl TurnContext<'_> {
    pub async fn search_for_query(&self) -> Fallible<Vec<SearchHit>> {
        // "The blue one" means little without the question that it narrows.
        match self.start.history.last().filter(|turn| turn.extras.clarifying || turn.extras.form.is_some()) {
            Some(asked) => self.research(&format!("{}\n{}", asked.query, self.query), "0").await,
            None => self.research(&self.query, "0").await,
        }
    }

    pub async fn research(&self, question: &str, place: &str) -> Fallible<Vec<SearchHit>> {
        let bases = &self.equipment.bases;
        let split = self.settings.deep_research && !bases.is_empty();
        let queries = if split { self.queries(question, place).await } else { vec![question.into()] };
        let mut searches = Vec::new();
        for query in queries {
            for base in 0..bases.len() {
                searches.push(self.search(query.clone(), base, format!("{place}.{}", searches.len())));
            }
        }
        Ok(join_all(searches).await.into_iter().collect::<Fallible<Vec<_>>>()?.into_iter().flatten().collect())
    }

    async fn search(&self, query: Name, base: usize, place: String) -> Fallible<Vec<SearchHit>> {
        let Base { name, min_score, .. } = self.equipment.bases[base].clone();
        let user = self.start.sys.get("user").cloned().unwrap_or_default();
        let choice = self.settings.knowledge_bases.iter().find(|choice| *choice.name() == name);
        let request = SearchRequest {
            filter: choice.map(|choice| choice.filter(&user)).unwrap_or_default(),
            query,
            bases: vec![name],
            top_k: PASSAGES_PER_SEARCH,
            score_threshold: Some(min_score),
            rerank: false,
        };
        let mut step = self.executor.begin(part::SEARCH, place);
        let result = match step.call(Request::Search(request), false).await {
            Ok(Outcome::Value(result)) => Some(result),
            Ok(Outcome::Outputs(fields)) => fields.get("result").cloned(),
            Ok(Outcome::Placeholder) => step.placeholders().get("result").cloned(),
            other => return Err(step.fail(other.err().unwrap_or_else(Failure::wrong_outcome))),
        };
        step.succeed(map! { "result" => result.clone() });
        let passages = result.as_ref().and_then(Value::as_array).unwrap_or_default().iter().cloned();
        Ok(passages
            .filter(|it| Citation::of(it).score >= min_score)
            .map(|passage| SearchHit { base, passage })
            .collect())
    }
}

/// The passages that the model has been shown in this turn, each once.
#[derive(Default)]
pub struct Passages(Vec<Value>);

impl Passages {
    /// The text for the model: each base's instructions, then its passages. `None` if nothing was found.
    pub fn add(&mut self, found: Vec<SearchHit>, context: &TurnContext<'_>) -> Option<String> {
        let mut parts = Vec::new();
        let mut listed = Vec::new();
        for (index, base) in context.equipment.bases.iter().enumerate() {
            let mut instructions = base.instructions.clone();
            for SearchHit { passage, .. } in found.iter().filter(|it| it.base == index) {
                let number = self.number(passage);
                if !listed.contains(&number) {
                    listed.push(number);
                    let [title, content] =
                        ["title", "content"].map(|key| passage.get(key).map(print::text).unwrap_or_default());
                    parts.extend(instructions.take());
                    parts.push(prompt::as_data(context.settings, &format!("[{number}] {title}\n{content}")));
                }
            }
        }
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    fn number(&mut self, passage: &Value) -> usize {
        let known = self.0.iter().position(|it| it.get("content") == passage.get("content"));
        self.0.extend(known.is_none().then(|| passage.clone()));
        known.map_or(self.0.len(), |index| index + 1)
    }

    pub fn citations(&self) -> Option<Vec<Citation>> {
        Some(self.0.iter().map(Citation::of).collect())
    }
}
