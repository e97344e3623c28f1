//! What a node does. A difference between file formats is a parameter here, never a question that the engine asks.

use std::sync::Arc;

use crate::effect::{CodeLimits, Language, Method, ModelName, Role, Timeouts};
use crate::expr::{Bindings, Condition, Expr, Op, Ref, Root, Template};
use crate::formula::Reads;
use crate::graph::{BlockId, Graph, Kind};
use crate::input::Input;
use crate::jinja::Jinja;
use crate::roles::Roles;
use crate::schema::Schema;
use crate::source::Span;
use crate::types::{Fields, Type, fields};
use crate::value::{Map, Name, Value};

#[derive(Debug)]
pub enum Step {
    Http(Box<Http>),
    Llm(Box<Llm>),
    Code(Box<Code>),
    Retrieve(Box<Retrieve>),
    Tool(Box<Tool>),
    Agent(Box<AgentCall>),
    Flow(Box<FlowCall>),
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
    /// Makes this round of its loop the last.
    Break,
    /// Fails, with this message.
    Fail(Template),
    Command(Box<Command>),
    List(Box<List>),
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
    pub oauth: Option<OAuth>,
    pub timeouts: Timeouts,
    /// Whether a status outside 2xx is a failure.
    pub check_status: bool,
    /// References may give the URL's host, which is then not trusted, and a whole URL may end its path.
    pub open_url: bool,
}

#[derive(Debug, Default)]
pub enum Body {
    #[default]
    None,
    Text(Template),
    Json(Expr),
    /// JSON text with blocks, whose shape is known only when they have run.
    JsonText(Template),
    Form(Vec<(Template, Template)>),
    /// Each value is text, a file or a list of files.
    Multipart(Vec<(Template, Expr)>),
    File(Expr),
}

#[derive(Debug)]
pub struct Auth {
    pub scheme: AuthScheme,
    pub header: Name,
    pub key: Template,
}

/// OAuth's client credentials.
#[derive(Debug)]
pub struct OAuth {
    pub token_url: Template,
    pub client_id: Template,
    pub client_secret: Template,
    pub scope: Template,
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
    /// Each is tried when the one before it has failed for good.
    pub fallbacks: Vec<ModelName>,
    /// Where the model and each fallback are written, if that is as `provider/name`.
    pub model_spans: Vec<Span>,
    pub messages: Vec<(Role, Prompt)>,
    /// Sends the texts as one message, joined by line breaks.
    pub completion: bool,
    pub params: Map,
    pub schema: Option<Schema>,
    /// How many earlier turns go before the prompt.
    pub memory: usize,
    /// What goes before the user's and the assistant's lines of those turns, in a completion.
    pub speakers: Option<[Name; 2]>,
    /// Go with the last user message.
    pub files: Expr,
    pub reading: Reading,
    /// The reasoning that the model puts in its text is taken out of it.
    pub hides_reasoning: bool,
}

#[derive(Debug)]
pub enum Prompt {
    Text(Template),
    Jinja(Box<Render>),
}

/// What an `llm` step makes of its reply.
#[derive(Debug, Default)]
pub enum Reading {
    /// `text`, `reasoning`, `usage`, and with a schema `data`.
    #[default]
    Plain,
    /// The same under Dify's names.
    Chat,
    /// The fields of the class that the reply names, which are among the node's routes.
    Class { classes: Vec<(Name, Template)>, instruction: Template },
    /// A value for each, with `__is_success` and `__reason`.
    Parameters { wanted: Vec<Input>, instruction: Template },
    /// `suggestions`: questions to follow the run's query and answer, which the model is shown.
    Suggestions,
}

impl Reading {
    /// The fields that hold the reasoning and the reply that fits the schema.
    pub fn names(&self) -> [&'static str; 2] {
        if matches!(self, Reading::Plain) { ["reasoning", "data"] } else { ["reasoning_content", "structured_output"] }
    }
}

/// Filters, picks from, sorts and shortens a list, in that order.
#[derive(Debug, Default)]
pub struct List {
    pub over: Expr,
    pub filters: Vec<Filter>,
    /// From 1.
    pub nth: Option<Template>,
    /// The key to sort by, and whether the order is descending. An empty key sorts by the items themselves.
    pub order: Option<(Name, bool)>,
    pub limit: Option<usize>,
}

#[derive(Debug)]
pub struct Filter {
    /// As in [`List::order`].
    pub key: Name,
    pub op: Op,
    pub right: Expr,
}

#[derive(Debug, Default)]
pub struct Code {
    pub language: Language,
    pub text: Arc<str>,
    pub text_span: Span,
    pub form: CodeForm,
    /// Where an output is a number or a list of them, true and false count as 1 and 0.
    pub booleans_are_numbers: bool,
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
    /// Each gives a base's name, or a list of names.
    pub bases: Vec<Expr>,
    pub filter: Bindings,
    pub top_k: usize,
    pub score_threshold: Option<f64>,
    pub rerank: bool,
}

impl Retrieve {
    /// The bases that are known before the run.
    pub fn named_bases(&self) -> Vec<Name> {
        let named = |base: &Expr| if let Expr::Value(name) = base { Some(crate::print::text(name)) } else { None };
        self.bases.iter().filter_map(named).collect()
    }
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
    pub inline: Option<InlineAgent>,
    pub query: Template,
    pub files: Expr,
    /// How many earlier turns it is told of.
    pub memory: usize,
    /// What its `soul` and `task` read.
    pub inputs: Bindings,
    pub schema: Option<Schema>,
    /// As in [`Tool::custom`].
    pub custom: Bindings,
}

#[derive(Debug, Default)]
pub struct FlowCall {
    /// A name or a file.
    pub flow: Name,
    pub inputs: Bindings,
    pub query: Option<Template>,
    /// What is called, read without what that calls in turn. `None` if it was not looked at.
    pub callee: Option<Arc<Graph>>,
}

impl FlowCall {
    fn is_chat(&self) -> bool {
        self.callee.as_ref().is_some_and(|callee| callee.kind == Kind::Chatflow)
    }
}

/// An agent that its step describes, parts of which are known only when the step runs.
#[derive(Debug, Default)]
pub struct InlineAgent {
    pub agent: crate::agent::Agent,
    pub instruction: Template,
    /// The fixed inputs of each of its presets.
    pub fixed: Vec<Bindings>,
}

#[derive(Debug, Default)]
pub struct Approval {
    /// As in [`Tool::custom`].
    pub custom: Bindings,
    pub prompt: Template,
    pub actions: Vec<Name>,
    /// What a button says, where that is not its action.
    pub titles: Map,
    pub fields: Vec<Input>,
    pub timeout_seconds: Option<u64>,
    pub by: Roles,
    /// What the run's user is told meanwhile.
    pub waiting: Option<Template>,
}

impl Approval {
    pub const APPROVE: &str = "approve";
    pub const REJECT: &str = "reject";
    /// The action when nobody answers in time.
    pub const TIMEOUT: &str = "timeout";

    pub fn title_of(&self, action: &Name) -> Value {
        self.titles.get(action).cloned().unwrap_or_else(|| action.clone().into())
    }
}

#[derive(Debug, Default)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<Name>,
    pub stdin: Template,
    pub env: Map,
    pub timeout_seconds: Option<u64>,
    /// The line may be prose. If the shell finds no such command, the step does not fail, but `passed` is false.
    pub may_be_prose: bool,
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
    /// Like `Set`, but null changes nothing and no text is converted.
    Replace,
    Clear,
    /// One of `+ - * /`.
    Arithmetic(char),
    RemoveFirst,
    RemoveLast,
}

#[derive(Debug)]
pub struct Render {
    pub template: Jinja,
    pub variables: Bindings,
    /// What it reads by names that `variables` does not bind.
    pub reads: Reads,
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
    /// Rounds that give lists are not joined into one list.
    pub keeps_lists: bool,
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
    /// Tested before the first round.
    pub unless: Option<Condition>,
    /// Its rounds read and assign these, and they are its fields afterwards.
    pub variables: Bindings,
    pub max: usize,
    /// Read at the end of each round.
    pub output: Expr,
}

impl Loop {
    /// Has `until` tested before the first round too. A part of it that reads one of the loop's steps is false then.
    pub fn test_first(&mut self, graph: &Graph) {
        let is_inside = |reference: &&Ref| match reference.root {
            Root::Step(node) => graph.ancestry(node).any(|it| graph[it].block == self.body),
            _ => false,
        };
        self.unless = self.until.clone().map(|it| it.false_where(&|value| value.refs().iter().any(is_inside)));
    }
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
        use Step::*;
        match self {
            Http(_) | Llm(_) | Code(_) | Retrieve(_) | Approval(_) | Tool(_) | Agent(_) | Command(_) => true,
            Extract { .. } | Flow(_) => true,
            Render(_) | Assign(_) | Branch(_) | Iterate(_) | Loop(_) | Break | Fail(_) | List(_) => false,
            Values(_) | Answer(_) | Outputs(_) => false,
        }
    }

    /// Whether its `text` can be shown as it arrives. A reply with a schema may yet be repaired.
    pub fn streams(&self) -> bool {
        match self {
            Step::Llm(_) | Step::Agent(_) => self.schema().is_none(),
            Step::Flow(call) => call.is_chat(),
            _ => false,
        }
    }

    /// The schema that its `data` fits.
    pub fn schema(&self) -> Option<&Schema> {
        match self {
            Step::Llm(llm) => llm.schema.as_ref(),
            Step::Agent(call) => call.schema.as_ref(),
            _ => None,
        }
    }

    /// Fields that are worked out after its call.
    pub fn custom(&self) -> &[(Name, Expr)] {
        match self {
            Step::Tool(tool) => &tool.custom,
            Step::Approval(approval) => &approval.custom,
            Step::Agent(call) => &call.custom,
            _ => &[],
        }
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
                let usage = Type::record(crate::effect::Usage::FIELDS.map(|name| (name, Type::Number)));
                let [reasoning, data] = llm.reading.names();
                match &llm.reading {
                    Reading::Suggestions => fields([("suggestions", Type::array(Type::String))]),
                    Reading::Class { .. } => fields(
                        ["class_name", "class_id", "class_label"]
                            .map(|name| (name, Type::String))
                            .into_iter()
                            .chain([("usage", usage)]),
                    ),
                    Reading::Parameters { wanted: all, .. } => {
                        let own =
                            fields([("__is_success", Type::Number), ("__reason", Type::String), ("__usage", usage)]);
                        all.iter().map(|it| (it.name.clone(), it.ty.clone())).chain(own).collect()
                    }
                    Reading::Plain | Reading::Chat => {
                        let plain = ["text", reasoning, "model", "finish_reason"].map(|name| (name, Type::String));
                        let plain = plain.into_iter().chain([("usage", usage)]);
                        fields(plain.chain(llm.schema.iter().map(|it| (data, Type::of_schema(&it.json)))))
                    }
                }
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
            Step::Flow(call) if call.is_chat() => fields([("text", Type::String)]),
            Step::Flow(call) => call.callee.as_ref().map(|callee| callee.output_fields()).unwrap_or_default(),
            Step::Agent(call) => {
                let texts = ["title", "excerpt", "base", "document"].map(|name| (name, Type::String));
                let source = Type::record(texts.into_iter().chain([
                    ("score", Type::Number),
                    ("page", Type::Number),
                    ("sheet", Type::String),
                ]));
                let own = [("text", Type::String), ("sources", Type::array(source)), ("refusal", Type::String)];
                fields(own.into_iter().chain(call.schema.iter().map(|it| ("data", Type::of_schema(&it.json)))))
            }
            Step::Extract { text, .. } => fields([("text", text.clone())]),
            Step::List(_) => {
                fields([("result", Type::array(Type::Any)), ("first_record", Type::Any), ("last_record", Type::Any)])
            }
            Step::Render(_) => fields([("output", Type::String)]),
            Step::Answer(_) => fields([("answer", Type::String)]),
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
                if let Some(OAuth { token_url, client_id, client_secret, scope }) = &http.oauth {
                    refs.extend([token_url, client_id, client_secret, scope].into_iter().flat_map(Template::refs));
                }
                match &http.body {
                    Body::None => {}
                    Body::Text(text) | Body::JsonText(text) => refs.extend(text.refs()),
                    Body::Json(value) | Body::File(value) => value.collect_refs(refs),
                    Body::Form(pairs) => refs.extend(of_pairs(pairs)),
                    Body::Multipart(parts) => {
                        refs.extend(parts.iter().flat_map(|(name, value)| name.refs().chain(value.refs())))
                    }
                }
            }
            Step::Llm(llm) => {
                for (_, prompt) in &llm.messages {
                    match prompt {
                        Prompt::Text(text) => refs.extend(text.refs()),
                        Prompt::Jinja(render) => refs.extend(of_bindings(&render.variables)),
                    }
                }
                llm.files.collect_refs(refs);
            }
            Step::Tool(tool) => refs.extend(of_bindings(&tool.inputs).chain(of_bindings(&tool.custom))),
            Step::Agent(call) => {
                refs.extend(call.query.refs().chain(call.files.refs()).chain(of_bindings(&call.inputs)));
                refs.extend(
                    call.inline
                        .iter()
                        .flat_map(|it| it.instruction.refs().chain(it.fixed.iter().flat_map(of_bindings))),
                );
            }
            Step::Flow(call) => {
                refs.extend(call.query.iter().flat_map(Template::refs).chain(of_bindings(&call.inputs)))
            }
            Step::Break => {}
            Step::List(list) => {
                refs.extend(list.over.refs().into_iter().chain(list.nth.iter().flat_map(Template::refs)));
                list.filters.iter().for_each(|filter| filter.right.collect_refs(refs));
            }
            Step::Extract { file, .. } => file.collect_refs(refs),
            Step::Code(code) => match &code.form {
                CodeForm::Main { variables, .. } => refs.extend(of_bindings(variables)),
                CodeForm::Body { input } => input.collect_refs(refs),
            },
            Step::Retrieve(retrieve) => {
                refs.extend(retrieve.query.refs());
                refs.extend(retrieve.bases.iter().chain(retrieve.filter.iter().map(|(_, it)| it)).flat_map(Expr::refs));
            }
            Step::Approval(approval) => {
                refs.extend([&approval.prompt].into_iter().chain(&approval.waiting).flat_map(Template::refs));
                refs.extend(of_bindings(&approval.custom));
            }
            Step::Assign(all) => refs.extend(all.iter().flat_map(|it| it.value.refs().into_iter().chain([&it.target]))),
            Step::Render(render) => refs.extend(of_bindings(&render.variables).chain(render.reads.refs())),
            Step::Branch(cases) => cases.iter().for_each(|case| case.collect_refs(refs)),
            Step::Iterate(iterate) => {
                iterate.over.collect_refs(refs);
                iterate.output.collect_refs(refs);
            }
            Step::Loop(repeat) => {
                repeat.until.iter().for_each(|until| until.collect_refs(refs));
                refs.extend(repeat.output.refs().into_iter().chain(of_bindings(&repeat.variables)));
            }
            Step::Values(bindings) | Step::Outputs(bindings) => refs.extend(of_bindings(bindings)),
            Step::Command(command) => refs.extend(command.stdin.refs()),
            Step::Answer(text) | Step::Fail(text) => refs.extend(text.refs()),
        }
    }
}
