//! An approval that waits, and the record of its answer.

use leat_core::diagnostic::suggest;
use leat_core::effect::{ApprovalRequest, PromptPart, ProposedCall};
use leat_core::input::{self, Input};
use leat_core::roles::Roles;
use leat_core::step::Step;
use leat_core::{Map, Name, Node, map, print};
use leat_project::Problem;
use serde::{Deserialize, Serialize};

use crate::secrets::Masker;

const STOCK_WAITING: &str = "This needs a person's approval, which has been asked for.";

/// An approval that waits for its answer. Unless it is `by` the run's user, they may be shown only its waiting text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    pub token: String,
    pub node: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Name>,
    pub prompt: String,
    /// The same text in parts. Empty where they are not known, and then none of it may be taken for Markdown.
    pub prompt_parts: Vec<PromptPart>,
    pub actions: Vec<Name>,
    /// What a button says, where that is not its action.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub titles: Map,
    pub fields: Vec<Input>,
    pub by: Roles,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<ProposedCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at_ms: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GivenAnswer {
    pub node: Name,
    pub action: Name,
    pub answered_by: Respondent,
    pub answered_at_ms: i64,
}

/// Who answered an approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Respondent {
    /// With the key's id and label.
    Admin {
        key: String,
        name: String,
    },
    Approver {
        key: String,
        name: String,
    },
    User {
        name: String,
    },
    /// Someone at the command line, with their login.
    Terminal {
        name: String,
    },
}

impl std::fmt::Display for Respondent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (name, how) = match self {
            Respondent::Admin { key, name } => (name, format!("admin key {key}")),
            Respondent::Approver { key, name } => (name, format!("approver key {key}")),
            Respondent::User { name } => (name, "the user".into()),
            Respondent::Terminal { name } => (name, "the command line".into()),
        };
        if name.is_empty() { f.write_str(&how) } else { write!(f, "{name} ({how})") }
    }
}

impl Pending {
    pub(crate) fn new(node: &Node, question: &ApprovalRequest, masker: &Masker) -> Pending {
        let ApprovalRequest { prompt, mut parts, actions, fields, by, waiting, call, .. } = question.clone();
        if parts.is_empty() {
            parts.push(PromptPart::Markdown(prompt.clone()));
        }
        let prompt = masker.text(&prompt).into_owned();
        let parts: Vec<_> = parts.iter().map(|part| part.map(|text| masker.text(text).into_owned())).collect();
        // A secret may stand across two parts.
        let are_masked = parts.iter().map(PromptPart::text).collect::<String>() == prompt;
        Pending {
            node: node.id.clone(),
            label: node.label.clone(),
            titles: if let Step::Approval(approval) = &node.step { approval.titles.clone() } else { Map::new() },
            prompt,
            prompt_parts: if are_masked { parts } else { Vec::new() },
            actions,
            fields,
            by,
            waiting: waiting.map(|text| masker.text(&text).into_owned()),
            call: call.map(|call| ProposedCall { arguments: masker.value(&call.arguments), ..call }),
            ..Pending::default()
        }
    }

    pub fn title_of<'a>(&'a self, action: &'a Name) -> &'a str {
        self.titles.get(action).and_then(|title| title.as_str()).unwrap_or(action)
    }

    /// What the run's user is told while these wait. A text that an author wrote comes before the stock one.
    pub fn waiting_text<'a>(pending: impl IntoIterator<Item = &'a Pending>) -> Option<&'a str> {
        let mut pending = pending.into_iter().peekable();
        pending.peek()?;
        Some(pending.find_map(|it| it.waiting.as_deref()).unwrap_or(STOCK_WAITING))
    }

    /// The step's fields for an answer, or why it cannot be taken.
    pub fn accept(&self, action: &str, fields: &Map) -> Result<Map, Problem> {
        if !self.actions.iter().any(|it| &**it == action) {
            return Err(Problem::invalid(format!("`{action}` is not an action here"))
                .hint(format!("use {}", print::list(&self.actions, "or"))));
        }
        if let Some(name) = fields.keys().find(|name| !self.fields.iter().any(|field| field.name == **name)) {
            let hint = suggest(name, self.fields.iter().map(|field| &*field.name), "its fields");
            return Err(Problem::invalid(format!("the approval has no field `{name}`")).hint(hint));
        }
        let bound = input::bind(&self.fields, fields, "field")
            .map_err(|faults| Problem::invalid(faults).hint("give it with `-i name=value`"))?;
        Ok(map! { "action" => action }.into_iter().chain(bound).collect())
    }

    pub fn is_overdue(&self) -> bool {
        self.expires_at_ms.is_some_and(|due| due <= leat_store::now())
    }
}
