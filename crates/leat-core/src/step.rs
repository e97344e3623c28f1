//! What a node does. A difference between file formats is a parameter here, never a question that the engine asks.

use std::sync::Arc;

use crate::effect::{CodeLimits, Language, Method, ModelName, Role, Timeouts};
use crate::expr::{Bindings, Condition, Expr, Ref, Template};
use crate::graph::BlockId;
use crate::input::Input;
use crate::jinja::Jinja;
use crate::schema::Schema;
use crate::source::Span;
use crate::types::{Fields, Type, fields};
use crate::value::{Map, Name};

#[derive(Debug)]
pub enum Step {
    Http(Box<Http>),
    Llm(Box<Llm>),
    Code(Box<Code>),
    Retrieve(Box<Retrieve>),
    Tool(Box<Tool>),
    Agent(Box<AgentCall>),
    /// Gives the `text` of a file, or a list of texts for a list of files.
    Extract {
        file: Expr,
        text: Type,
    },
    Approval(Box<Approval>),
    Render(Box<Render>),
    Assign(Vec<Assignment>),
    /// Takes the port of the first case that holds.
    Branch(Vec<Condition>),
    Iterate(Box<Iterate>),
    Loop(Box<Loop>),
    /// Gives these values as its fields. With none, it is only a place where edges meet or part.
    Values(Bindings),
    /// Adds to the run's answer.
    Answer(Template),
    /// Adds to the run's outputs.
    Outputs(Bindings),
}

#[derive(Debug, Default)]
pub struct Http {
    pub method: Method,
    pub url: Template,
    pub query: Vec<(Template, Template)>,
    pub headers: Vec<(Template, Template)>,
    pub body: Body,
    pub auth: Option<Auth>,
    pub timeouts: Timeouts,
    /// Whether a status outside 2xx is a failure.
    pub check_status: bool,
}

#[derive(Debug, Default)]
pub enum Body {
    #[default]
    None,
    Text(Template),
    Json(Expr),
    Form(Vec<(Template, Template)>),
    /// Each value is text, a file or a list of files.
    Multipart(Vec<(Template, Expr)>),
}

#[derive(Debug)]
pub struct Auth {
    pub scheme: AuthScheme,
    pub header: Name,
    pub key: Template,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthScheme {
    Bearer,
    Basic,
    Custom,
}

#[derive(Debug, Default)]
pub struct Llm {
    /// `None` asks for the default model.
    pub model: Option<ModelName>,
    pub messages: Vec<(Role, Template)>,
    /// Sends the texts as one message, joined by line breaks.
    pub completion: bool,
    pub params: Map,
    pub schema: Option<Schema>,
    /// How many earlier turns go before the prompt.
    pub memory: usize,
    /// Go with the last user message.
    pub files: Expr,
}

#[derive(Debug, Default)]
pub struct Code {
    pub language: Language,
    pub text: Arc<str>,
    pub text_span: Span,
    pub form: CodeForm,
    pub limits: CodeLimits,
    pub limits_span: Span,
}

#[derive(Debug)]
pub enum CodeForm {
    /// Defines `main`, which takes the variables and returns the outputs.
    Main { variables: Bindings, outputs: Fields },
    /// The body of a JavaScript function, which reads `input` and returns `data`.
    Body { input: Expr },
}

#[derive(Debug, Default)]
pub struct Retrieve {
    pub query: Template,
    pub bases: Vec<Name>,
    pub top_k: usize,
    pub score_threshold: Option<f64>,
    pub rerank: bool,
}

#[derive(Debug, Default)]
pub struct Tool {
    pub name: Name,
    pub inputs: Bindings,
    /// The tool's own outputs.
    pub fields: Fields,
    /// More fields, worked out after the call. They may read the step itself.
    pub custom: Bindings,
}

#[derive(Debug, Default)]
pub struct AgentCall {
    /// A name or a file.
    pub agent: Name,
    pub agent_span: Span,
    pub query: Template,
    pub files: Expr,
    /// How many earlier turns it is told of.
    pub memory: usize,
}

#[derive(Debug, Default)]
pub struct Approval {
    pub prompt: Template,
    pub actions: Vec<Name>,
    pub fields: Vec<Input>,
    pub timeout_seconds: Option<u64>,
}

impl Approval {
    /// The action when nobody answers in time.
    pub const TIMEOUT: &str = "timeout";
}

#[derive(Debug)]
pub struct Assignment {
    pub target: Ref,
    pub change: Change,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Set,
    /// Adds an item, the items of a list, or more text.
    Append,
}

#[derive(Debug)]
pub struct Render {
    pub template: Jinja,
    pub variables: Bindings,
}

#[derive(Debug, Default)]
pub struct Iterate {
    pub over: Expr,
    pub over_span: Span,
    pub body: BlockId,
    /// Read at the end of each round.
    pub output: Expr,
    pub concurrency: usize,
    pub on_item_error: OnItemError,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnItemError {
    #[default]
    Fail,
    Skip,
    Null,
}

#[derive(Debug, Default)]
pub struct Loop {
    pub body: BlockId,
    /// Tested at the end of each round.
    pub until: Option<Condition>,
    pub max: usize,
    /// Read at the end of each round.
    pub output: Expr,
}

impl Default for Step {
    fn default() -> Step {
        Step::Values(Vec::new())
    }
}

impl Default for CodeForm {
    fn default() -> CodeForm {
        CodeForm::Body { input: Expr::default() }
    }
}

impl Step {
    /// Whether it needs the outside world.
    pub fn has_effect(&self) -> bool {
        matches!(
            self,
            Step::Http(_)
                | Step::Llm(_)
                | Step::Code(_)
                | Step::Retrieve(_)
                | Step::Approval(_)
                | Step::Tool(_)
                | Step::Agent(_)
                | Step::Extract { .. }
        )
    }

    /// Whether its `text` can be shown as it arrives. A reply with a schema may yet be repaired.
    pub fn streams(&self) -> bool {
        matches!(self, Step::Llm(llm) if llm.schema.is_none()) || matches!(self, Step::Agent(_))
    }

    pub fn body(&self) -> Option<BlockId> {
        match self {
            Step::Iterate(iterate) => Some(iterate.body),
            Step::Loop(repeat) => Some(repeat.body),
            _ => None,
        }
    }

    /// The fields that follow from the step alone. The reader works out those of containers and joins.
    pub fn fields(&self) -> Fields {
        match self {
            Step::Http(_) => fields([
                ("body", Type::String),
                ("status_code", Type::Number),
                ("headers", Type::object()),
                ("files", Type::array(Type::File)),
                ("data", Type::Any),
            ]),
            Step::Llm(llm) => {
                let usage = ["prompt_tokens", "completion_tokens", "total_tokens"].map(|name| (name, Type::Number));
                let plain = [("text", Type::String), ("reasoning", Type::String), ("usage", Type::record(usage))];
                fields(plain.into_iter().chain(llm.schema.iter().map(|it| ("data", Type::of_schema(&it.json)))))
            }
            Step::Code(code) => match &code.form {
                CodeForm::Main { outputs, .. } => outputs.clone(),
                CodeForm::Body { .. } => fields([("data", Type::Any)]),
            },
            Step::Retrieve(_) => {
                let passage = [("content", Type::String), ("title", Type::String), ("metadata", Type::object())];
                fields([("result", Type::array(Type::record(passage)))])
            }
            Step::Approval(approval) => {
                let asked = approval.fields.iter().map(|field| (field.name.clone(), field.ty.clone()));
                fields([("action", Type::String)]).into_iter().chain(asked).collect()
            }
            Step::Tool(tool) => tool.fields.clone(),
            Step::Agent(_) => {
                let texts = ["title", "excerpt", "base", "document"].map(|name| (name, Type::String));
                let source = Type::record(texts.into_iter().chain([("score", Type::Number)]));
                fields([("text", Type::String), ("sources", Type::array(source))])
            }
            Step::Extract { text, .. } => fields([("text", text.clone())]),
            Step::Render(_) => fields([("output", Type::String)]),
            _ => Fields::new(),
        }
    }

    pub fn collect_refs<'a>(&'a self, refs: &mut Vec<&'a Ref>) {
        let of_pairs = |pairs: &'a [(Template, Template)]| pairs.iter().flat_map(|(k, v)| k.refs().chain(v.refs()));
        let of_bindings = |bindings: &'a Bindings| bindings.iter().flat_map(|(_, expr)| expr.refs());
        match self {
            Step::Http(http) => {
                refs.extend(http.url.refs().chain(of_pairs(&http.query)).chain(of_pairs(&http.headers)));
                refs.extend(http.auth.iter().flat_map(|auth| auth.key.refs()));
                match &http.body {
                    Body::None => {}
                    Body::Text(text) => refs.extend(text.refs()),
                    Body::Json(json) => json.collect_refs(refs),
                    Body::Form(pairs) => refs.extend(of_pairs(pairs)),
                    Body::Multipart(parts) => {
                        refs.extend(parts.iter().flat_map(|(name, value)| name.refs().chain(value.refs())))
                    }
                }
            }
            Step::Llm(llm) => {
                refs.extend(llm.messages.iter().flat_map(|(_, text)| text.refs()).chain(llm.files.refs()))
            }
            Step::Tool(tool) => refs.extend(of_bindings(&tool.inputs).chain(of_bindings(&tool.custom))),
            Step::Agent(call) => refs.extend(call.query.refs().chain(call.files.refs())),
            Step::Extract { file, .. } => file.collect_refs(refs),
            Step::Code(code) => match &code.form {
                CodeForm::Main { variables, .. } => refs.extend(of_bindings(variables)),
                CodeForm::Body { input } => input.collect_refs(refs),
            },
            Step::Retrieve(retrieve) => refs.extend(retrieve.query.refs()),
            Step::Approval(approval) => refs.extend(approval.prompt.refs()),
            Step::Assign(all) => refs.extend(all.iter().flat_map(|it| it.value.refs().into_iter().chain([&it.target]))),
            Step::Render(render) => refs.extend(of_bindings(&render.variables)),
            Step::Branch(cases) => cases.iter().for_each(|case| case.collect_refs(refs)),
            Step::Iterate(iterate) => {
                iterate.over.collect_refs(refs);
                iterate.output.collect_refs(refs);
            }
            Step::Loop(repeat) => {
                repeat.until.iter().for_each(|until| until.collect_refs(refs));
                repeat.output.collect_refs(refs);
            }
            Step::Values(bindings) | Step::Outputs(bindings) => refs.extend(of_bindings(bindings)),
            Step::Answer(text) => refs.extend(text.refs()),
        }
    }
}
