//! The `llm` step.

use leat_core::effect::{ModelName, Role};
use leat_core::expr::{Expr, Template};
use leat_core::graph::Kind;
use leat_core::step::{Llm, Prompt};
use leat_core::{Map, Value, map};

use super::prepare::commas;
use super::text::{Place, as_text};
use super::{Compiler, list, no_items, stable_uuid};

/// The providers whose plugin in Dify has the same name.
const PLUGINS: [&str; 11] = [
    "anthropic",
    "cohere",
    "deepseek",
    "groq",
    "moonshot",
    "ollama",
    "openai",
    "openrouter",
    "siliconflow",
    "tongyi",
    "zhipuai",
];

impl Compiler<'_> {
    pub(super) fn llm(&mut self, llm: &Llm) -> Map {
        if let Some(span) = llm.model_spans.get(1) {
            self.refuse(
                *span,
                "Dify cannot fall back to another model",
                "name one model, and balance it in Dify's settings",
            );
        }
        let written = llm.messages.iter().filter_map(|(role, prompt)| match prompt {
            Prompt::Text(text) => Some((*role, text)),
            Prompt::Jinja(_) => None,
        });
        let mut messages: Vec<_> = match llm.completion {
            // Dify's completion mode would put a line break before the prompt.
            true => vec![(Role::User, self.joined(written.map(|(_, text)| text).collect()))],
            false => written.map(|(role, text)| (role, self.text(text, Place::Plain))).collect(),
        };
        let memory = (llm.memory > 0).then(|| self.memory(llm, &mut messages));
        let messages = messages.into_iter().enumerate().map(|(index, (role, text))| {
            map! { "id" => stable_uuid(&format!("{}/{index}", self.id())), "role" => Value::of(&role), "text" => text }
        });
        let mut data = map! {
            "prompt_template" => list(messages),
            "model" => self.model(llm),
            "context" => map! { "enabled" => false, "variable_selector" => no_items() },
            "vision" => self.vision(&llm.files),
        };
        data.extend(memory.map(|memory| ("memory".into(), memory.into())));
        data.extend(llm.hides_reasoning.then(|| ("reasoning_format".into(), "separated".into())));
        if let Some(schema) = &llm.schema {
            if schema.json.get("type").and_then(Value::as_str) != Some("object") {
                self.refuse_step(
                    "a model's structured reply is an object in Dify",
                    "give `schema` `type: object`, with the value as a property",
                );
            }
            let output = map! { "schema" => schema.json.clone() };
            data.extend(map! { "structured_output_enabled" => true, "structured_output" => output });
        }
        data
    }

    /// The texts that are not empty, a line each.
    fn joined(&mut self, texts: Vec<&Template>) -> String {
        if texts.len() == 1 || texts.iter().all(|text| text.parts.iter().any(|part| as_text(part).is_some())) {
            return texts.iter().map(|text| self.text(text, Place::Plain)).collect::<Vec<_>>().join("\n");
        }
        let python = format!(r#""\n".join(filter(None, [{}]))"#, commas(texts.iter().map(|it| self.python_text(it))));
        self.prepared_text("prompt", python)
    }

    /// Dify puts the turns after the messages, and then a user message of its own, so the last one moves there.
    fn memory(&mut self, llm: &Llm, messages: &mut Vec<(Role, String)>) -> Map {
        let query = messages.pop_if(|(role, _)| *role == Role::User).map(|(_, text)| text);
        if self.graph.kind == Kind::Workflow {
            self.refuse_step("a workflow has no memory in Dify", "remove `memory`, or use `kind: chatflow`");
        } else if llm.completion {
            self.refuse_step(
                "Dify writes earlier turns into a completion prompt in another way",
                "remove `mode: completion`",
            );
        } else if query.is_none() {
            self.refuse_step(
                "with memory, a prompt ends in a user message in Dify",
                "make the last message the user's",
            );
        }
        if messages.is_empty() {
            // The editor expects one. An empty message is not sent.
            messages.push((Role::System, String::new()));
        }
        map! {
            "window" => map! { "enabled" => true, "size" => llm.memory },
            "query_prompt_template" => query,
            "role_prefix" => map! { "user" => "", "assistant" => "" },
        }
    }

    fn model(&mut self, llm: &Llm) -> Map {
        let Some(ModelName { provider, model }) = llm.model.as_ref().or(self.model) else {
            let hint = "give it `provider` and `model`, set `model` in leat.toml, or pass `--model`";
            self.refuse_step("this step names no model, and a node in Dify must", hint);
            return Map::new();
        };
        let provider = match &**provider {
            "gemini" => "langgenius/gemini/google".to_owned(),
            name if PLUGINS.contains(&name) => format!("langgenius/{name}/{name}"),
            name => name.to_owned(),
        };
        map! {
            "provider" => provider,
            "name" => model.clone(),
            "mode" => "chat",
            "completion_params" => llm.params.clone(),
        }
    }

    fn vision(&mut self, files: &Expr) -> Map {
        let files = match files {
            Expr::Value(none) if none.is_empty() => return map! { "enabled" => false },
            Expr::Array(items) if items.len() == 1 => &items[0],
            files => files,
        };
        let configs = map! { "detail" => "high", "variable_selector" => list(self.selector("files", files)) };
        map! { "enabled" => true, "configs" => configs }
    }
}
