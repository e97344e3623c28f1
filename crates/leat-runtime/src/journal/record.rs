//! The start record: everything that a run reads, other than outcomes and the values of secrets.
//!
//! It is stored, so a field may be added, with a default, but not renamed or removed.

use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use leat_core::effect::Turn;
use leat_core::expr::Root;
use leat_core::machine::Start;
use leat_core::{Graph, Map, Name, Source, Value, map};
use leat_project::{Flow, Problem, Project, Texts};
use leat_store::{Conversation, Scope};
use serde::{Deserialize, Serialize};

use crate::secrets::Masker;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartRecord {
    /// The flow's path as it was given, and from the root of the file system.
    pub file: String,
    pub path: String,
    pub text: Arc<str>,
    /// The files that it names to be called, as they were then.
    #[serde(skip_serializing_if = "Texts::is_empty")]
    pub called: Texts,
    /// Counts the corrected files that the run has been resumed with.
    pub edition: i64,
    /// The outcome of a call with side effects stands in a later edition, whatever its request is there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_side_effects: bool,
    pub inputs: Map,
    pub sys: Map,
    pub env: Map,
    /// The names of the secrets that it had.
    pub secrets: Vec<Name>,
    pub conversation: Map,
    pub history: Vec<Turn>,
    /// The model that took every call, if one did.
    pub model: Option<String>,
    /// The id of the key whose daily budget its model calls count against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_key: Option<String>,
    /// The id of the run that it replays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// It is a run of a plan, which cannot be replayed from `text`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub of_plan: bool,
    /// In its text, `{%` begins a block. A run that was stored without this took it for plain text.
    pub has_blocks: bool,
}

impl StartRecord {
    pub fn new(project: &Project, flow: &Flow, start: &Start) -> StartRecord {
        let inputs = start.inputs.clone();
        let sys = start.sys.clone();
        let conversation = start.conversation.clone();
        StartRecord { inputs, sys, conversation, history: start.history.clone(), ..StartRecord::default() }
            .with_flow(project, flow)
    }

    /// Takes the file, and the settings that it reads, as they are now.
    pub fn with_flow(self, project: &Project, flow: &Flow) -> StartRecord {
        let read = |root| flow.needs.values.iter().filter(move |(it, _)| *it == root).map(|(_, name)| name.clone());
        let env = project.blank_start(&flow.graph).env;
        let own = flow.own_secrets.iter().map(|(name, _)| name.clone());
        StartRecord {
            file: flow.source.name.clone(),
            path: flow.path.display().to_string(),
            of_plan: flow.is_generated,
            has_blocks: !flow.source.has_no_blocks,
            called: project.texts_called_by(flow),
            text: flow.source.text.clone(),
            env: read(Root::Env).filter_map(|name| Some((name.clone(), env.get(&name)?.clone()))).collect(),
            secrets: read(Root::Secrets)
                .chain(read(Root::Env))
                .filter(|name| project.secrets.contains_key(name))
                .chain(own)
                .collect(),
            model: project.forced_model.as_ref().map(ToString::to_string),
            ..self
        }
    }

    /// Takes up a conversation. A variable whose declaration no longer fits its stored value starts afresh.
    pub fn join(
        &mut self,
        graph: &Graph,
        conversation: Conversation,
        masker: &Masker,
    ) -> Result<(), serde_json::Error> {
        let stored = masker.unseal(&conversation.variables.into());
        let kept = graph
            .conversation
            .iter()
            .filter_map(|it| Some((it.name.clone(), it.ty.accept(stored.get(&it.name)?).ok()?)));
        self.conversation.extend(kept);
        self.sys.insert("turn".into(), (conversation.length + 1).into());
        self.history = masker.unseal(&conversation.turns.into_iter().map(|(_, turn)| turn).collect()).to_record()?;
        Ok(())
    }

    /// For the store. The values that may be large are not copied.
    pub fn sealed(&self, masker: &Masker) -> Value {
        let mut bare = self.clone();
        let shared = map! {
            "text" => take(&mut bare.text),
            "inputs" => take(&mut bare.inputs),
            "sys" => take(&mut bare.sys),
            "conversation" => take(&mut bare.conversation),
        };
        masker.seal(&Value::of(&bare).with(shared))
    }

    pub fn conversation_name(&self) -> Option<&str> {
        self.sys.get("conversation_id").and_then(Value::as_str)
    }

    pub fn conversation_scope(&self) -> Option<Scope> {
        self.conversation_name().map(Scope::named)
    }

    pub fn require_replayable(&self) -> Result<(), Problem> {
        let refusal = || {
            Problem::invalid("this run belongs to a plan").hint("use `leat plan` again; it passes over completed tasks")
        };
        (!self.of_plan).then_some(()).ok_or_else(refusal)
    }

    pub fn source(&self) -> Source {
        let mut source = Source::new(&self.file, self.text.clone());
        source.has_no_blocks = !self.has_blocks;
        source
    }

    pub fn path(&self) -> PathBuf {
        PathBuf::from(&self.path)
    }

    pub fn to_start(&self, project: &Project, flow: &Flow) -> Start {
        let blank = project.blank_start(&flow.graph);
        let StartRecord { inputs, sys, env, conversation, history, .. } = self.clone();
        let env = Arc::new(blank.env.as_ref().clone().into_iter().chain(env).collect());
        Start { inputs, sys, env, conversation, history, ..blank }
    }
}
