//! A model's parameters. An app has them as its plugin names them, which is not always as the provider does.

use leat_core::expr::View;
use leat_core::{Code, Map, Value, map, print};

use super::{Data, Lowering};

const TOKEN_LIMITS: [&str; 5] =
    ["max_tokens", "max_output_tokens", "max_tokens_to_sample", "num_predict", "max_new_tokens"];

/// A plugin acts on these itself, and no provider takes them as they are written.
const SWITCHES: &[&str] = &[
    "grounding",
    "url_context",
    "code_execution",
    "include_thoughts",
    "thinking",
    "thinking_mode",
    "thinking_level",
    "media_resolution",
    "context_1m",
    "extended_output",
    "reasoning_type",
    "reasoning_budget",
    "cross-region",
    "enable_stream",
    "num_ctx",
    "keep_alive",
];

/// Whether a request to this provider can carry the parameter.
fn is_taken(provider: &str, name: &str, value: &Value) -> bool {
    match (provider, name) {
        (_, "temperature" | "top_p" | "max_tokens" | "stop") => true,
        ("anthropic", _) => name == "top_k",
        ("google" | "gemini" | "vertex_ai", _) => matches!(name, "seed" | "top_k"),
        ("bedrock", _) => name == "top_k" && !is_off(value),
        ("ollama", _) => matches!(name, "num_ctx" | "keep_alive") || !SWITCHES.contains(&name),
        (_, "thinking_budget") => matches!(provider, "siliconflow" | "tongyi"),
        (_, "thinking") if value.as_object().is_some() => true,
        _ => !SWITCHES.contains(&name) && !name.starts_with("prompt_caching"),
    }
}

/// Whether a parameter that was set for one provider means the same to this one.
fn is_portable(provider: &str, name: &str) -> bool {
    match name {
        "top_k" => matches!(provider, "anthropic" | "google" | "gemini" | "vertex_ai" | "bedrock" | "ollama"),
        "temperature" | "top_p" | "max_tokens" | "stop" | "seed" | "response_format" => true,
        other => matches!(other, "presence_penalty" | "frequency_penalty"),
    }
}

fn is_off(value: &Value) -> bool {
    matches!(&*print::text(value).to_lowercase(), "" | "false" | "0" | "0.0" | "off" | "none" | "disabled" | "[]")
}

impl Lowering<'_> {
    pub(super) fn params(&self, model: Data<'_>) -> Map {
        self.params_for(model, model.get("completion_params").or(model.get("model_settings")))
    }

    /// The written parameters that can be sent to the provider that is really called for this model.
    pub(super) fn params_for(&self, model: Data<'_>, written: Data<'_>) -> Map {
        let named = self.model_name(model).map(|it| it.short());
        let called = named.as_ref().map(|it| self.bindings.called_model(it).provider).unwrap_or_default();
        let provider = named.map(|it| it.provider).unwrap_or_default();
        let mut params = self.value(written).as_object().cloned().unwrap_or_default();
        params.retain(|_, value| !value.is_null() && *value != "".into());
        rename(&mut params, &provider);
        let never_thinks = ["thinking", "thinking_mode"].iter().any(|name| params.get(*name).is_some_and(is_off));
        params.retain(|name, value| {
            let taken = is_taken(&called, name, value) && (called == provider || is_portable(&called, name));
            if !(taken || is_off(value) || never_thinks && &**name == "thinking_budget") {
                let message = format!("the parameter `{name}` is not sent to the model");
                let hint = "the model runs without it; remove it to accept that";
                self.warn(Code::Unsupported, written.get(name).span, message, hint);
            }
            taken
        });
        params
    }
}

/// Renames parameters to the names that flows use for them.
fn rename(params: &mut Map, provider: &str) {
    // Ollama's -1 is no limit.
    let limits = TOKEN_LIMITS.map(|name| params.shift_remove(name).and_then(|it| it.as_u64()).filter(|it| *it > 0));
    params.extend(limits.into_iter().flatten().next().map(|most| ("max_tokens".into(), most.into())));
    if let Some(stops) = params.shift_remove("stop_sequences") {
        params.insert("stop".into(), stops);
    }
    if provider == "ollama" && params.get("format").and_then(Value::as_str) == Some("json") {
        params.shift_remove("format");
        params.insert("response_format".into(), "json_object".into());
    }
    if provider == "ollama" {
        params.retain(|name, value| &**name != "format" || value.as_object().is_some());
    }
    // These two are part of the model's name.
    if provider == "bedrock" && params.shift_remove("model_name").is_some() {
        params.shift_remove("cross-region");
    }
    // Dify's plugins put these two together.
    let schema = params.shift_remove("json_schema").map(|it| View::Json.of(it));
    if let Some(format) = params.get_mut("response_format") {
        *format = match (format.as_str(), schema) {
            (Some("json_schema"), Some(schema)) => map! { "type" => "json_schema", "json_schema" => schema }.into(),
            (Some("json_object" | "json_schema"), _) => "json_object".into(),
            _ => Value::Null,
        };
    }
}
