//! What a caller gives for one run.

use leat_core::{Map, Name, Value, size};

#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    pub inputs: Map,
    /// The inputs that the caller's key pins. They win over `inputs`.
    pub pinned: Map,
    pub query: Option<String>,
    pub user: Option<String>,
    /// The files that come with the query.
    pub files: Vec<Value>,
    /// The name of the conversation that the run is a turn of. It is made on first use.
    pub conversation: Option<String>,
    /// The earlier turns, from a caller that holds the conversation itself.
    pub history: Vec<leat_core::effect::Turn>,
    /// The app that a server runs it as. Each app has conversations of its own.
    pub served_as: Option<String>,
    /// The id of the caller's key, if that has a daily budget.
    pub budget_key: Option<String>,
    /// The id of the run that this one replays.
    pub replay_of: Option<String>,
    /// By default, a new one.
    pub run_id: Option<String>,
    /// The id of the trigger that started it.
    pub trigger: Option<Name>,
    /// Names the row of a batch, so that the run can be found again.
    pub batch_row: Option<String>,
    /// Makes no outside call; whatever is missing is a placeholder.
    pub dry: bool,
}

impl RunRequest {
    pub(crate) fn is_bulky(&self) -> bool {
        size::is_bulky_map(&self.inputs) || self.query.as_ref().is_some_and(|query| query.len() > size::BULKY_BYTES)
    }

    /// The one that is given, or a new one.
    pub fn id(&self) -> String {
        self.run_id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().to_string())
    }
}

/// The same text for the same pinned inputs, by which keys that pin different ones are kept apart.
pub fn pinned_text(pinned: &Map) -> Option<String> {
    let mut sorted = pinned.clone();
    sorted.sort_keys();
    (!sorted.is_empty()).then(|| Value::from(sorted).to_string())
}
