//! Dify's Bedrock plugin names a family of models, and chooses among them by a label in `model_name`.

use leat_core::Name;

use super::Data;

/// Labels, their ids, and whether AWS has a global inference profile for each.
const MODELS: &[(&str, &str, bool)] = &[
    ("Fable 5", "anthropic.claude-fable-5", true),
    ("Opus 5", "anthropic.claude-opus-5", true),
    ("Sonnet 5", "anthropic.claude-sonnet-5", true),
    ("Claude 4.8 Opus", "anthropic.claude-opus-4-8", true),
    ("Claude 4.7 Opus", "anthropic.claude-opus-4-7", true),
    ("Claude 4.6 Opus", "anthropic.claude-opus-4-6-v1", true),
    ("Claude 4.6 Sonnet", "anthropic.claude-sonnet-4-6", true),
    ("Claude 4.5 Opus", "anthropic.claude-opus-4-5-20251101-v1:0", true),
    ("Claude 4.5 Sonnet", "anthropic.claude-sonnet-4-5-20250929-v1:0", true),
    ("Claude 4.5 Haiku", "anthropic.claude-haiku-4-5-20251001-v1:0", true),
    ("Claude 4.1 Opus", "anthropic.claude-opus-4-1-20250805-v1:0", false),
    ("Claude 4.0 Opus", "anthropic.claude-opus-4-20250514-v1:0", false),
    ("Claude 4.0 Sonnet", "anthropic.claude-sonnet-4-20250514-v1:0", true),
    ("Claude 3.7 Sonnet", "anthropic.claude-3-7-sonnet-20250219-v1:0", false),
    ("Claude 3.5 Sonnet", "anthropic.claude-3-5-sonnet-20240620-v1:0", false),
    ("Claude 3.5 Sonnet V2", "anthropic.claude-3-5-sonnet-20241022-v2:0", false),
    ("Claude 3.5 Haiku", "anthropic.claude-3-5-haiku-20241022-v1:0", false),
    ("Claude 3 Opus", "anthropic.claude-3-opus-20240229-v1:0", false),
    ("Claude 3 Sonnet", "anthropic.claude-3-sonnet-20240229-v1:0", false),
    ("Claude 3 Haiku", "anthropic.claude-3-haiku-20240307-v1:0", false),
    ("Nova Premier", "amazon.nova-premier-v1:0", false),
    ("Nova Pro", "amazon.nova-pro-v1:0", false),
    ("Nova Lite", "amazon.nova-lite-v1:0", false),
    ("Nova Lite V2", "amazon.nova-2-lite-v1:0", true),
    ("Nova Micro", "amazon.nova-micro-v1:0", false),
    ("DeepSeek R1", "deepseek.r1-v1:0", false),
];

/// The id of the model, after the prefix of its inference profile. An unknown label stands for itself, so that
/// `[remap]` can match it.
pub fn model_id(model: Data<'_>) -> Option<Name> {
    let params = model.get("completion_params");
    let label = params.get("model_name").filled()?;
    let Some((_, id, is_global)) = MODELS.iter().find(|(known, ..)| *known == label.trim_end_matches(" V1")) else {
        return Some(label);
    };
    let region = params.get("cross-region");
    let prefix = match region.text() {
        "global" if *is_global => "global.",
        "japan" => "jp.",
        "global" | "geographic" => "geo.",
        _ if region.is_on() => "geo.",
        _ => "",
    };
    Some(format!("{prefix}{id}").into())
}
