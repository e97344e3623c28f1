//! A turn of a conversation, as it is stored. A field may be added, with a default, but not renamed or removed.

use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Message, ProposedCall, Role};
use crate::fence::{FenceFilter, REASONING};
use crate::reply::after_unopened_reasoning;
use crate::value::{Map, Name, Value};

/// One exchange of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub query: Arc<str>,
    pub answer: Arc<str>,
    /// An agent's tool calls and their results, between the two.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_use: Vec<Message>,
    /// It has no answer. Only an agent is told of such a turn, so that it does nothing twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
    #[serde(flatten)]
    pub extras: Extras,
}

/// How far an agent came with a turn that is paused, or that failed or was stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    pub is_waiting: bool,
    pub calls: Vec<(ProposedCall, CallFate)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallFate {
    Done(Map),
    Failed(String),
    Waiting,
    /// It was under way when the turn ended.
    Unknown,
}

impl Turn {
    pub fn is_waiting(&self) -> bool {
        self.unfinished.as_ref().is_some_and(|unfinished| unfinished.is_waiting)
    }

    /// The query and the answer, less either that is empty.
    pub fn messages(&self) -> impl Iterator<Item = Message> {
        let both = [Message::new(Role::User, self.query.clone()), Message::new(Role::Assistant, self.bare_answer())];
        both.into_iter().filter(|message| !message.text.is_empty())
    }

    /// The answer without the reasoning that a model put in it, which is not to be sent back.
    pub fn bare_answer(&self) -> Arc<str> {
        if !self.answer.contains("think>") {
            return self.answer.clone();
        }
        FenceFilter::split(&[REASONING], after_unopened_reasoning(&self.answer)).0.into()
    }
}

/// What comes with an answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Option<Vec<Citation>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestions: Option<Vec<Name>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub menu_items: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// The answer asks what the user meant.
    #[serde(skip_serializing_if = "Not::not")]
    pub clarifying: bool,
    /// The answer is a fixed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// A person should take the conversation up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Escalation>,
}

/// A passage that the model was shown. `[1]` in an answer means the first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Citation {
    pub title: Name,
    pub excerpt: Name,
    pub base: Name,
    pub document: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<Name>,
    pub score: f64,
}

impl Citation {
    /// From a passage as a search gives it.
    pub fn of(passage: &Value) -> Citation {
        let text = |value: Option<&Value>| value.map(crate::print::text).unwrap_or_default();
        let detail = |key| passage.get("metadata").and_then(|metadata| metadata.get(key));
        Citation {
            title: text(passage.get("title")),
            excerpt: crate::print::excerpt(&text(passage.get("content")), 300).into(),
            base: text(detail("dataset_id")),
            document: text(detail("document_id")),
            page: detail("page").and_then(Value::as_u64),
            sheet: detail("sheet").and_then(Value::as_str).map(Name::from),
            score: detail("score").and_then(Value::as_f64).unwrap_or(1.0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Injection,
    NoMatch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub reason: Refusal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Form {
    #[serde(alias = "fields")]
    pub questions: Vec<Question>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    #[serde(alias = "question")]
    pub label: Name,
    #[serde(rename = "type", default)]
    pub kind: QuestionKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "as_texts")]
    pub options: Vec<Name>,
}

fn as_texts<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Name>, D::Error> {
    Ok(Vec::<Value>::deserialize(deserializer)?.iter().map(crate::print::text).collect())
}

/// A line for each question, for where a form cannot be shown.
impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let line = |Question { label, kind, options }: &Question| {
            let options = options.join(if *kind == QuestionKind::Multiple { ", " } else { " / " });
            if options.is_empty() { format!("- {label}") } else { format!("- {label} ({options})") }
        };
        f.write_str(&self.questions.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QuestionKind {
    #[serde(alias = "single_choice")]
    Single,
    #[serde(alias = "multi", alias = "multiple_choice")]
    Multiple,
    #[default]
    Text,
}
