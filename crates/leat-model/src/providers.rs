//! The providers that are built in, and all that sets one apart from another.

use crate::adjust::Adjustment::{self, LeaveOut, Rename, ThinkByBudget};
use crate::clouds::Cloud;
use crate::protocols::Protocol;

#[derive(Clone, Copy)]
pub struct Profile {
    /// Its name, then Dify's and others that are in common use.
    pub names: &'static [&'static str],
    pub protocol: Protocol,
    /// Other protocols, for the models whose names begin so.
    pub protocol_by_model: &'static [(&'static str, Protocol)],
    /// The protocol at `base_url` itself, where other servers that take its name do not speak that.
    pub protocol_at_home: Option<Protocol>,
    /// Empty where each customer has an address of their own.
    pub base_url: &'static str,
    /// Variables that change its address as they do in its maker's client, each with the path that then follows.
    /// `<NAME>_BASE_URL` changes any provider's.
    pub url_variables: &'static [(&'static str, &'static str)],
    /// The variables that may hold its key. The first that is set counts.
    pub keys: &'static [&'static str],
    pub needs_key: bool,
    /// Whose credentials serve where there is no key.
    pub cloud: Option<Cloud>,
    pub quirks: Quirks,
}

#[derive(Clone, Copy)]
pub struct Quirks {
    /// The header that takes the key, if it is not the protocol's usual one.
    pub key_header: Option<&'static str>,
    pub schema: SchemaSupport,
    pub reasoning_back: ReasoningBack,
    /// Parameters that it has its own name for.
    pub renames: &'static [(&'static str, &'static str)],
    /// The output limit that is sent where the step sets none.
    pub default_max_tokens: Option<u64>,
    /// What goes before the name of a model that has no slash.
    pub model_prefix: &'static str,
    /// Whether a user's message may follow a tool's.
    pub user_after_tool: bool,
    /// How many texts it embeds at a time.
    pub embedding_batch: usize,
    /// Where it reranks, if that is not under its usual address.
    pub rerank_base_url: Option<&'static str>,
}

/// How a model is given the schema that its reply has to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaSupport {
    /// In a field of the request.
    Field,
    /// In a system message.
    Prompt,
    /// In both, since the field only narrows what the model may write, and the model is not shown it.
    Both,
}

/// When the reasoning that led to a tool call is sent back with that call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasoningBack {
    Never,
    WithinTurn,
    Always,
}

const USUAL: Quirks = Quirks {
    key_header: None,
    schema: SchemaSupport::Field,
    reasoning_back: ReasoningBack::WithinTurn,
    renames: &[],
    default_max_tokens: None,
    model_prefix: "",
    user_after_tool: true,
    // The lowest limit that is common.
    embedding_batch: 32,
    rerank_base_url: None,
};

/// Many hosts pass over a schema for some of their models, and say nothing.
const HOSTED: Quirks = Quirks { schema: SchemaSupport::Prompt, ..USUAL };
const KEEPS_REASONING: Quirks = Quirks { reasoning_back: ReasoningBack::Always, ..HOSTED };
const ALIBABA: Quirks = Quirks { embedding_batch: 10, ..HOSTED };

/// A provider that `leat.toml` adds.
pub const CUSTOM: Profile = Profile { needs_key: false, quirks: USUAL, ..compatible(&[], "", &[]) };

/// One that speaks OpenAI's Chat Completions.
const fn compatible(names: &'static [&str], base_url: &'static str, keys: &'static [&str]) -> Profile {
    Profile {
        names,
        protocol: Protocol::ChatCompletions,
        protocol_by_model: &[],
        protocol_at_home: None,
        base_url,
        url_variables: &[],
        keys,
        needs_key: true,
        cloud: None,
        quirks: HOSTED,
    }
}

const OPENAI: &str = "https://api.openai.com/v1";
const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";
const BIGMODEL: &str = "https://open.bigmodel.cn/api/paas/v4";

pub const PROVIDERS: &[Profile] = &[
    Profile {
        protocol_at_home: Some(Protocol::Responses),
        quirks: USUAL,
        ..compatible(&["openai"], OPENAI, &["OPENAI_API_KEY"])
    },
    Profile {
        protocol: Protocol::Responses,
        quirks: USUAL,
        ..compatible(&["openai_responses", "openai_resp"], OPENAI, &["OPENAI_API_KEY"])
    },
    Profile {
        protocol: Protocol::Anthropic,
        url_variables: &[("ANTHROPIC_BASE_URL", "/v1")],
        quirks: USUAL,
        ..compatible(&["anthropic"], "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"])
    },
    Profile {
        protocol: Protocol::Gemini,
        url_variables: &[("GOOGLE_GEMINI_BASE_URL", "/v1beta"), ("GEMINI_BASE_URL", "/v1beta")],
        quirks: USUAL,
        ..compatible(
            &["gemini", "google", "gemini_ix"],
            "https://generativelanguage.googleapis.com/v1beta",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        )
    },
    Profile {
        protocol: Protocol::Ollama,
        url_variables: &[("OLLAMA_HOST", "")],
        needs_key: false,
        quirks: Quirks { schema: SchemaSupport::Both, ..USUAL },
        ..compatible(&["ollama"], "http://localhost:11434", &["OLLAMA_API_KEY"])
    },
    Profile { protocol: Protocol::Ollama, ..compatible(&["ollama_cloud"], "https://ollama.com", &["OLLAMA_API_KEY"]) },
    Profile {
        url_variables: &[("AZURE_OPENAI_ENDPOINT", "/openai/v1")],
        cloud: Some(Cloud::Azure),
        quirks: Quirks { key_header: Some("api-key"), ..USUAL },
        ..compatible(&["azure", "azure_openai"], "", &["AZURE_OPENAI_API_KEY"])
    },
    Profile {
        protocol: Protocol::Converse,
        url_variables: &[("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", ""), ("AWS_ENDPOINT_URL", "")],
        cloud: Some(Cloud::Aws),
        ..compatible(
            &["bedrock", "bedrock_api"],
            "https://bedrock-runtime.{region}.amazonaws.com",
            &["BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"],
        )
    },
    Profile {
        protocol: Protocol::VertexGemini,
        protocol_by_model: &[("claude", Protocol::VertexAnthropic)],
        cloud: Some(Cloud::Google),
        quirks: USUAL,
        ..compatible(
            &["vertex", "vertex_ai"],
            "https://{host}/v1/projects/{project}/locations/{location}",
            &["VERTEX_API_KEY"],
        )
    },
    Profile {
        quirks: KEEPS_REASONING,
        ..compatible(&["deepseek"], "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"])
    },
    Profile { quirks: KEEPS_REASONING, ..compatible(&["kimi"], "https://api.moonshot.ai/v1", &["KIMI_API_KEY"]) },
    Profile {
        quirks: KEEPS_REASONING,
        ..compatible(&["moonshot"], "https://api.moonshot.cn/v1", &["MOONSHOT_API_KEY"])
    },
    Profile { quirks: KEEPS_REASONING, ..compatible(&["mimo"], "https://api.mimo.com/openai/v1", &["MIMO_API_KEY"]) },
    Profile {
        quirks: Quirks { reasoning_back: ReasoningBack::Never, ..HOSTED },
        ..compatible(&["groq"], "https://api.groq.com/openai/v1", &["GROQ_API_KEY"])
    },
    Profile {
        quirks: Quirks {
            reasoning_back: ReasoningBack::Never,
            renames: &[("seed", "random_seed"), ("max_completion_tokens", "max_tokens")],
            user_after_tool: false,
            ..USUAL
        },
        ..compatible(&["mistral", "mistralai"], "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
    },
    Profile { quirks: USUAL, ..compatible(&["xai", "x"], "https://api.x.ai/v1", &["XAI_API_KEY"]) },
    Profile {
        // Left to itself it stops after some 2,000 tokens. It shortens a limit that is too high.
        quirks: Quirks { default_max_tokens: Some(64_000), model_prefix: "accounts/fireworks/models/", ..HOSTED },
        ..compatible(&["fireworks"], "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"])
    },
    Profile {
        quirks: Quirks { rerank_base_url: Some("https://api.cohere.com/v1"), ..HOSTED },
        ..compatible(&["cohere"], "https://api.cohere.ai/compatibility/v1", &["COHERE_API_KEY"])
    },
    Profile {
        protocol: Protocol::Anthropic,
        ..compatible(&["minimax"], "https://api.minimax.io/anthropic/v1", &["MINIMAX_API_KEY"])
    },
    Profile {
        protocol_by_model: &[("minimax-", Protocol::Anthropic)],
        ..compatible(&["opencode_go"], "https://opencode.ai/zen/go/v1", &["OPENCODE_GO_API_KEY"])
    },
    Profile {
        url_variables: &[("OMLX_ENDPOINT", "")],
        needs_key: false,
        ..compatible(&["omlx"], "http://127.0.0.1:8000/v1", &["OMLX_API_KEY"])
    },
    Profile { quirks: ALIBABA, ..compatible(&["tongyi"], DASHSCOPE, &["DASHSCOPE_API_KEY"]) },
    Profile { quirks: ALIBABA, ..compatible(&["aliyun"], DASHSCOPE, &["ALIYUN_API_KEY"]) },
    Profile {
        quirks: ALIBABA,
        ..compatible(&["qwen_cloud"], "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", &["QWEN_CLOUD_API_KEY"])
    },
    compatible(&["aihubmix"], "https://aihubmix.com/v1", &["AIHUBMIX_API_KEY"]),
    compatible(&["api_route"], "https://global.api-route.com/v1", &["API_ROUTE_API_KEY"]),
    compatible(&["atlascloud"], "https://api.atlascloud.ai/v1", &["ATLASCLOUD_API_KEY"]),
    compatible(&["baidu"], "https://qianfan.baidubce.com/v2", &["BAIDU_API_KEY"]),
    compatible(&["bigmodel"], BIGMODEL, &["BIGMODEL_API_KEY"]),
    compatible(&["cloudgpu"], "https://cloudgpu.app/v1", &["CLOUDGPU_API_KEY"]),
    compatible(&["github_copilot"], "https://models.github.ai/inference", &["GITHUB_TOKEN"]),
    compatible(&["heabsy"], "https://api.heabsy.com/v1", &["HEABSY_API_KEY"]),
    compatible(&["nebius"], "https://api.studio.nebius.ai/v1", &["NEBIUS_API_KEY"]),
    compatible(&["openrouter", "open_router"], "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    compatible(&["requesty"], "https://router.requesty.ai/v1", &["REQUESTY_API_KEY"]),
    compatible(&["runcrate"], "https://api.runcrate.ai/v1", &["RUNCRATE_API_KEY"]),
    compatible(&["siliconflow"], "https://api.siliconflow.cn/v1", &["SILICONFLOW_API_KEY"]),
    compatible(&["together"], "https://api.together.xyz/v1", &["TOGETHER_API_KEY"]),
    compatible(&["volcengine", "volcengine_maas"], "https://ark.cn-beijing.volces.com/api/v3", &["ARK_API_KEY"]),
    compatible(&["zai"], "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"]),
    compatible(&["zhipuai"], BIGMODEL, &["ZHIPUAI_API_KEY"]),
];

/// What models are known to refuse, by how their names begin. It only saves a refused request: a model that is not
/// here says the same itself.
const KNOWN_MODELS: &[(&[&str], &[Adjustment<&str>])] = &[
    (&["o1", "o3", "o4", "gpt-5", "gpt-6"], &[Rename("max_tokens", "max_completion_tokens")]),
    (
        &["o1", "o3", "o4", "gpt-5-mini", "gpt-5-nano", "claude-opus-4-7", "claude-opus-4-8", "claude-opus-5"],
        &[LeaveOut("temperature"), LeaveOut("top_p")],
    ),
    (&["claude-3", "claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-5", "gemini-2"], &[ThinkByBudget]),
];

pub fn find(name: &str) -> Option<&'static Profile> {
    PROVIDERS.iter().find(|profile| profile.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

pub fn known_adjustments(model: &str) -> Vec<Adjustment> {
    let rows = KNOWN_MODELS.iter().filter(|(starts, _)| starts.iter().any(|start| model.starts_with(start)));
    rows.flat_map(|(_, adjustments)| adjustments.iter().map(Adjustment::to_owned_names)).collect()
}
