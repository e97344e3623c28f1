//! What a call costs: by the project's own prices, or else by the table of the `genai-prices` project.

use std::sync::Once;
use std::thread;

use genai_prices::{PriceRequest, UsageKey};
use leat_core::effect::{ModelName, Usage};
use leat_settings::Price;

use crate::{Routes, providers};

/// A built-in provider's first name, and its id in the table.
const TABLE_IDS: [(&str, &str); 21] = [
    ("anthropic", "anthropic"),
    ("azure", "azure"),
    ("bedrock", "aws"),
    ("bigmodel", "zhipuai"),
    ("cohere", "cohere"),
    ("deepseek", "deepseek"),
    ("fireworks", "fireworks"),
    ("gemini", "google"),
    ("groq", "groq"),
    ("kimi", "moonshotai"),
    ("minimax", "minimax"),
    ("mistral", "mistral"),
    ("moonshot", "moonshotai"),
    ("openai", "openai"),
    ("openai_responses", "openai"),
    ("openrouter", "openrouter"),
    ("together", "together"),
    ("vertex", "google"),
    ("xai", "x-ai"),
    ("zai", "zai"),
    ("zhipuai", "zhipuai"),
];

impl Routes {
    pub fn knows_price(&self, model: &ModelName) -> bool {
        self.own_price(model).is_some() || table_cost(&model.provider, &model.model, Usage::NONE, 0).is_some()
    }

    /// The project's own, then those of the table, and last each provider's name for any other.
    pub fn known_models(&self) -> Vec<String> {
        let own = self.default.iter().chain(self.remap.values()).chain(self.prices.keys().map(|name| &name.0));
        let mut all: Vec<_> = own.map(ModelName::to_string).filter(|name| !name.ends_with('*')).collect();
        for provider in genai_prices::Calculator::bundled().providers() {
            let ours = TABLE_IDS.iter().find(|(_, id)| *id == provider.id());
            all.extend(
                ours.into_iter().flat_map(|(name, _)| provider.models().map(move |it| format!("{name}/{}", it.id()))),
            );
        }
        all.extend(self.names().map(|provider| format!("{provider}/")));
        all
    }

    /// The table takes some 40 ms to decode, so that is done while the first model that needs it is answering.
    pub(crate) fn prepare_cost(&self, model: &ModelName) {
        static DECODING: Once = Once::new();
        if !DECODING.is_completed() && self.own_price(model).is_none() && table_id(&model.provider).is_some() {
            DECODING.call_once(|| drop(thread::Builder::new().spawn(genai_prices::Calculator::bundled)));
        }
    }

    /// `answered_as` is the model's name in its reply, which says what an alias or a deployment stands for.
    pub(crate) fn cost(&self, model: &ModelName, answered_as: &str, usage: Usage, cache_writes: u64) -> Option<f64> {
        if self.own_price(model).is_some() {
            return self.own_cost(model, usage);
        }
        let by_name = |name| table_cost(&model.provider, name, usage, cache_writes);
        // No call takes no tokens, so the provider has not said how many.
        by_name(answered_as).or_else(|| by_name(&model.model)).filter(|_| usage.total_tokens > 0)
    }

    /// By `[prices]` alone.
    pub fn own_cost(&self, model: &ModelName, usage: Usage) -> Option<f64> {
        let Price { input, output, cached_input } = self.own_price(model)?;
        let cached = usage.cached_tokens.min(usage.prompt_tokens);
        let millionths = (usage.prompt_tokens - cached) as f64 * input.0
            + cached as f64 * cached_input.unwrap_or(input).0
            + billed_output(usage) as f64 * output.0;
        let is_free = input.0 == 0.0 && output.0 == 0.0;
        (usage.total_tokens > 0 || is_free).then(|| Usage::round_cost(millionths / 1e6))
    }

    fn own_price(&self, model: &ModelName) -> Option<Price> {
        let of_provider = || self.prices.iter().filter(|(name, _)| name.0.short().provider == model.provider);
        let begins = |pattern: &str| pattern.strip_suffix('*').is_some_and(|start| model.model.starts_with(start));
        let exact = of_provider().find(|(name, _)| name.0.model == model.model);
        exact.or_else(|| of_provider().find(|(name, _)| begins(&name.0.model))).map(|(_, price)| *price)
    }
}

/// Some providers, such as xAI, count reasoning in the total and not in the completion.
fn billed_output(usage: Usage) -> u64 {
    usage.completion_tokens.max(usage.total_tokens.saturating_sub(usage.prompt_tokens))
}

fn table_id(provider: &str) -> Option<&'static str> {
    let provider = providers::find(provider)?.names[0];
    TABLE_IDS.iter().find(|(name, _)| *name == provider).map(|(_, id)| *id)
}

fn table_cost(provider: &str, model: &str, usage: Usage, cache_writes: u64) -> Option<f64> {
    let id = table_id(provider)?;
    let counts = [
        (UsageKey::INPUT_TOKENS, usage.prompt_tokens),
        (UsageKey::CACHE_READ_TOKENS, usage.cached_tokens),
        (UsageKey::CACHE_WRITE_TOKENS, cache_writes),
        (UsageKey::OUTPUT_TOKENS, billed_output(usage)),
        (UsageKey::OUTPUT_REASONING_TOKENS, usage.reasoning_tokens.min(billed_output(usage))),
    ];
    let counts = genai_prices::Usage::from(counts.map(|(key, count)| (key, count as f64)));
    let price = genai_prices::calculate(&PriceRequest::new(model, &counts).with_provider_id(id)).ok()?;
    Some(Usage::round_cost(price.total_price))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_names_a_provider_of_ours_and_one_of_the_table() {
        for (name, id) in TABLE_IDS {
            assert_eq!(providers::find(name).map(|profile| profile.names[0]), Some(name));
            assert!(genai_prices::Calculator::bundled().providers().any(|provider| provider.id() == id), "{id}");
        }
    }

    #[test]
    fn reads_and_writes_of_a_cache_have_their_own_prices() {
        let usage = Usage { prompt_tokens: 6000, cached_tokens: 2000, completion_tokens: 100, ..Usage::NONE };
        // Anthropic's list: $3 for input, $0.30 for a read, $3.75 for a write, and $15 for output.
        let expected = (1000.0 * 3.0 + 2000.0 * 0.3 + 3000.0 * 3.75 + 100.0 * 15.0) / 1e6;
        assert_eq!(table_cost("anthropic", "claude-sonnet-4-5", usage, 3000), Some(expected));
    }
}
