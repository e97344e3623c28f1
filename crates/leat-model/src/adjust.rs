//! Changes to a call that a model has refused, found from the words of its refusal.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use leat_core::Value;
use leat_core::effect::ModelRequest;
use leat_core::lock;

use crate::call::Call;
use crate::errors::{ProviderError, numbers};
use crate::protocols::Protocol;
use crate::providers::{self, ReasoningBack};
use crate::routes::Target;

/// `N` is a parameter's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Adjustment<N = String> {
    LeaveOut(N),
    Rename(N, N),
    /// Lowers `max_tokens` to this.
    LimitTokens(u64),
    /// Lowers `max_tokens` to what this prompt leaves of the context.
    FitReply(u64),
    /// Asks for reasoning by a number of tokens, as older models want it, and not by an effort.
    ThinkByBudget,
    SchemaInPrompt,
    SendReasoningBack(ReasoningBack),
    UseResponses,
    Omit(Extra),
}

/// What leat adds to a request of its own accord, and can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    StreamOptions,
    EncryptedReasoning,
    CacheMark,
    /// Images and PDFs that tools gave.
    ToolFiles,
}

impl Adjustment<&str> {
    pub fn to_owned_names(&self) -> Adjustment {
        match *self {
            Adjustment::LeaveOut(name) => Adjustment::LeaveOut(name.into()),
            Adjustment::Rename(from, to) => Adjustment::Rename(from.into(), to.into()),
            Adjustment::LimitTokens(most) => Adjustment::LimitTokens(most),
            Adjustment::FitReply(room) => Adjustment::FitReply(room),
            Adjustment::ThinkByBudget => Adjustment::ThinkByBudget,
            Adjustment::SchemaInPrompt => Adjustment::SchemaInPrompt,
            Adjustment::SendReasoningBack(when) => Adjustment::SendReasoningBack(when),
            Adjustment::UseResponses => Adjustment::UseResponses,
            Adjustment::Omit(extra) => Adjustment::Omit(extra),
        }
    }
}

/// Words that say that a field is not taken at all. A value that is out of range is the author's to mend.
const REFUSALS: &[&str] = &[
    "unsupported",
    "not support",
    "n't support",
    "no longer support",
    "only support",
    "deprecated",
    "not permitted",
    "not allowed",
    "not enabled",
    "unavailable",
    "not available",
    "unknown",
    "unrecognized",
    "unexpected",
    "cannot both",
    "may only be",
    "must be unset",
    "when thinking is enabled",
    "must be one of",
    "not one of the allowed",
    "only works",
    "cannot be disabled",
    "only 1 is allowed",
    "extraneous key",
];

/// Other words by which providers speak of a parameter, in lower case and without underscores.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("stop", &["stopsequences"]),
    ("max_tokens", &["maxoutputtokens", "maxcompletiontokens"]),
    ("presence_penalty", &["penalty"]),
    ("frequency_penalty", &["penalty"]),
    ("reasoning_effort", &["reasoning", "effort", "thinking", "thinkinglevel", "thinkingconfig", "thinkingbudget"]),
    ("think", &["thinking"]),
];

const SCHEMA_WORDS: &[&str] =
    &["schema", "jsonschema", "responsejsonschema", "responseformat", "format", "outputconfig", "grammar"];

const EXTRAS: &[(Extra, &[&str])] = &[
    (Extra::StreamOptions, &["streamoptions", "includeusage"]),
    (Extra::EncryptedReasoning, &["include", "encrypted", "encryptedcontent"]),
    (Extra::CacheMark, &["cachecontrol"]),
];

const FILE_WORDS: &[&str] = &["image", "images", "imageurl", "vision", "multimodal", "file", "document"];

/// What to change so that the model may take the call, if its error says.
pub fn after(error: &ProviderError, call: &Call<'_>) -> Option<Adjustment> {
    if error.is_too_long() {
        return error.room_for_reply().filter(|room| Some(*room) < call.max_tokens()).map(Adjustment::FitReply);
    }
    if !matches!(error.status, 400 | 404 | 422) {
        return None;
    }
    let text = format!("{} {}", error.param, error.message).to_lowercase();
    let words: Vec<_> =
        text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').map(|it| it.replace('_', "")).collect();
    let mentions = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let refuses = REFUSALS.iter().any(|phrase| text.contains(phrase));

    if call.protocol == Protocol::ChatCompletions && call.may_use_responses && text.contains("v1/responses") {
        return Some(Adjustment::UseResponses);
    }
    if mentions(&["reasoningcontent", "reasoningdetails"]) {
        return Some(Adjustment::SendReasoningBack(if refuses { ReasoningBack::Never } else { ReasoningBack::Always }));
    }
    // Signed reasoning holds only for the very messages that came before it, and the same provider.
    if text.contains("bound to a different conversation") || (mentions(&["signature"]) && mentions(&["invalid"])) {
        return Some(Adjustment::SendReasoningBack(ReasoningBack::Never));
    }
    if refuses && call.params.contains_key("max_tokens") && text.contains("use 'max_completion_tokens'") {
        return Some(Adjustment::Rename("max_tokens".into(), "max_completion_tokens".into()));
    }
    if mentions(&["maxtokens", "maxcompletiontokens", "maxoutputtokens"]) || text.contains("maximum tokens") {
        let sent = call.max_tokens();
        // Google gives the first number that is too high.
        let limits = numbers(&text).map(|number| number - u64::from(text.contains(&format!("{number} (exclusive)"))));
        if let Some(most) = limits.filter(|number| Some(*number) < sent).max() {
            return Some(Adjustment::LimitTokens(most));
        }
    }
    if refuses && let Some(name) = first_named(call, &words, text.contains("cannot both")) {
        let by_budget = name == "reasoning_effort" && call.protocol.has_thinking_budget() && !call.thinks_by_budget;
        return Some(if by_budget { Adjustment::ThinkByBudget } else { Adjustment::LeaveOut(name.to_owned()) });
    }
    if call.schema.is_some() && mentions(SCHEMA_WORDS) {
        return Some(Adjustment::SchemaInPrompt);
    }
    if call.has_tool_files && mentions(FILE_WORDS) {
        return Some(Adjustment::Omit(Extra::ToolFiles));
    }
    let extra = EXTRAS.iter().find(|(extra, names)| refuses && call.sends(*extra) && mentions(names));
    extra.map(|(extra, _)| Adjustment::Omit(*extra))
}

/// The parameter that an error names first, since a later one is a suggestion or a reason. Of two that cannot go
/// together, the second gives way.
fn first_named<'a>(call: &'a Call<'_>, words: &[String], of_a_pair: bool) -> Option<&'a str> {
    let is_word_for = |name: &str, word: &str| {
        name.replace('_', "").eq_ignore_ascii_case(word)
            || SYNONYMS.iter().any(|(known, synonyms)| *known == name && synonyms.contains(&word))
    };
    let mut named = words.iter().filter_map(|word| call.params.keys().find(|name| is_word_for(name, word)));
    if of_a_pair { named.next_back() } else { named.next() }.map(String::as_str)
}

/// The adjustments that have worked, so that a process is refused each thing once.
#[derive(Default)]
pub struct Lessons(Mutex<HashMap<String, Vec<Adjustment>>>);

impl Lessons {
    pub fn recall(&self, target: &Target, request: &ModelRequest) -> Vec<Adjustment> {
        let lessons = self.lock();
        let learned = if lessons.is_empty() { None } else { lessons.get(&Lessons::key(target, request)) };
        learned.cloned().unwrap_or_else(|| providers::known_adjustments(&target.name.model))
    }

    pub fn learn(&self, target: &Target, request: &ModelRequest, mut adjustments: Vec<Adjustment>) {
        // These may be about one conversation, and not about the model.
        adjustments.retain(|adjustment| {
            !matches!(
                adjustment,
                Adjustment::SendReasoningBack(ReasoningBack::Never)
                    | Adjustment::Omit(Extra::ToolFiles)
                    | Adjustment::FitReply(_)
            )
        });
        self.lock().insert(Lessons::key(target, request), adjustments);
    }

    /// A model may take a parameter beside some settings and not beside others.
    fn key(target: &Target, request: &ModelRequest) -> String {
        let params = Value::from(request.params.clone());
        let schema = request.schema.clone().unwrap_or_default();
        format!("{} {params} {schema} {} {}", target.name, request.reasoning, request.tools.is_empty())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Vec<Adjustment>>> {
        lock(&self.0)
    }
}
