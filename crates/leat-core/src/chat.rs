//! What a chat has around its steps: an opening, moderation, and suggestions after an answer.

use crate::effect::{ModelName, Role};
use crate::expr::Template;
use crate::graph::{Block, BlockId, Graph, Node};
use crate::print;
use crate::recovery::OnError;
use crate::source::Span;
use crate::step::{Llm, Prompt, Reading, Step};
use crate::value::{Name, Value};

/// What a chat shows before its first message.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    pub statement: Option<Name>,
    pub questions: Vec<Name>,
}

/// Words that must not be asked or said, in any case of letters.
#[derive(Clone, Debug, Default)]
pub struct Moderation {
    pub keywords: Vec<Name>,
    /// The answer to a query or an input that has one. Without it, those are not looked at.
    pub input_reply: Option<Name>,
    /// What replaces an answer that has one. With it, no part of an answer goes out before all of it is known.
    pub output_reply: Option<Name>,
}

impl Moderation {
    pub fn bars(&self, value: &Value) -> bool {
        let text = print::text(value).to_lowercase();
        self.keywords.iter().any(|keyword| text.contains(&keyword.to_lowercase()))
    }
}

/// A model's suggestions of what to ask next.
#[derive(Clone, Debug)]
pub struct Suggesting {
    /// Runs when the answer is complete.
    pub block: BlockId,
    /// The author's instruction, in place of the stock one.
    pub prompt: Option<Name>,
}

impl Graph {
    /// Adds the model call that suggests questions. It uses the model of the first step that names one.
    pub fn add_suggestions(&mut self, prompt: Option<Name>, span: Span) {
        let model_of = |node: &Node| -> Option<ModelName> {
            match &node.step {
                Step::Llm(llm) => llm.model.clone(),
                Step::Agent(call) => call.inline.as_ref()?.agent.settings.model(),
                _ => None,
            }
        };
        let instruction = match &prompt {
            Some(prompt) => format!("{prompt}\nReply with a JSON list of the questions alone."),
            None => include_str!("prompts/suggest.txt").into(),
        };
        let step = Step::Llm(Box::new(Llm {
            model: self.nodes.iter().find_map(model_of),
            messages: vec![(Role::System, Prompt::Text(Template::literal(&instruction)))],
            reading: Reading::Suggestions,
            ..Llm::default()
        }));
        let node = Node {
            id: "auto_suggest".into(),
            type_name: "llm",
            span,
            fields: Some(step.fields()),
            step,
            on_error: OnError::Continue(Vec::new()),
            ..Node::default()
        };
        let block = BlockId(self.blocks.len());
        self.blocks.push(Block::default());
        self.add_node(block, node);
        self.suggesting = Some(Suggesting { block, prompt });
    }
}
