//! Which node each step becomes, and the keys that all of them share.

use leat_core::effect::{CodeLimits, FailureKind, Language};
use leat_core::expr::{Bindings, Expr, Root, Template};
use leat_core::graph::{MAIN, Port};
use leat_core::input::Input;
use leat_core::recovery::OnError;
use leat_core::roles::Roles;
use leat_core::step::{Approval, Code, CodeForm, Retrieve, Step};
use leat_core::{Map, Node, Type, Value, map};

use super::canvas::Tail;
use super::prepare::{code_node, variables};
use super::read::Selector;
use super::text::{Place, is_plain_name};
use super::{Compiler, list, no_items, stable_uuid};

/// The output in which the body form of JavaScript gives its result, as JSON text, since Dify has no type for "any".
pub const BODY_RESULT: &str = "json";
/// The output in which a `set` step gives its values.
pub const SET_VALUES: &str = "values";
/// Node.js has no `sha256`.
const SHA256: &str = "globalThis.sha256 ??= text => require('crypto').createHash('sha256').update(text).digest('hex');";
/// Dify's form always expires, so one that should not is given ten years.
const LONGEST_WAIT_HOURS: u64 = 3650 * 24;

impl Compiler<'_> {
    /// Adds the step's nodes, and gives the handles that stand for each of its ports.
    pub(super) fn step(&mut self, node: &Node) -> Vec<(Port, Vec<Tail>)> {
        let shared = self.failure_keys(node);
        if node.ends_run && (node.block != MAIN || self.graph.nodes.iter().any(starts_several)) {
            self.refuse_step("Dify cannot end a run from inside a loop, or beside other steps", "end it after them");
        }
        let (kind, mut data) = match &node.step {
            Step::Http(http) => ("http-request", self.http(http)),
            Step::Llm(llm) => ("llm", self.llm(llm)),
            Step::Code(code) => ("code", self.code(code)),
            Step::Render(render) => {
                let bound = render
                    .variables
                    .iter()
                    .map(|(name, value)| (name.clone(), self.program_selector(name, value)))
                    .collect();
                ("template-transform", self.template_node(&render.template, &render.reads, bound, Vec::new()))
            }
            Step::Retrieve(retrieve) => ("knowledge-retrieval", self.retrieve(retrieve)),
            Step::Extract { file, text, .. } => {
                let selector = list(self.selector("file", file));
                (
                    "document-extractor",
                    map! { "variable_selector" => selector, "is_array_file" => *text != Type::String },
                )
            }
            Step::Approval(approval) => return vec![(Port::Next, self.approval(approval))],
            Step::Branch(cases) => {
                let data = self.branch(cases);
                self.add_step("if-else", data);
                let arm = |case| (Port::Case(case), vec![self.handle(&Self::case_id(case, cases))]);
                return (0..=cases.len()).map(arm).collect();
            }
            Step::Answer(answer) => {
                let data = map! { "answer" => self.text(answer, Place::Answer), "variables" => no_items() };
                self.add(self.id(), "answer", if node.implicit { "Answer" } else { node.title() }, data);
                return if node.implicit || node.ends_run {
                    Vec::new()
                } else {
                    vec![(Port::Next, self.tails.clone())]
                };
            }
            Step::Outputs(outputs) => {
                let outputs = variables(outputs.iter().map(|(name, value)| (name.clone(), self.selector(name, value))));
                let (id, title) = if node.implicit { ("end".into(), "End") } else { (self.id(), node.title()) };
                self.add(id, "end", title, map! { "outputs" => outputs });
                return Vec::new();
            }
            other => {
                match other {
                    Step::Iterate(iterate) => self.iterate(iterate, shared),
                    Step::Loop(repeat) => self.repeat(repeat, shared),
                    Step::Assign(assignments) => self.assign(assignments),
                    Step::Values(values) if node.type_name == "set" => {
                        let entries = values.iter().map(|(name, value)| (Template::literal(name), value.clone()));
                        let python = self.python(&Expr::Object(entries.collect()));
                        self.prepare_as_step(SET_VALUES, python);
                    }
                    Step::Fail(message) => {
                        let python = format!("fail({})", self.python_text(message));
                        self.prepare_as_step("nothing", python);
                    }
                    // Edges part and meet without a node, and a join's fields are read from its lanes.
                    Step::Values(_) => {}
                    _ => self.refuse_step(
                        format!("Dify has no node that does what this `{}` step does", node.type_name),
                        "serve it over HTTP and call it with an `http` step, or add a node in Dify's editor in its place",
                    ),
                }
                return vec![(Port::Next, self.tails.clone())];
            }
        };
        data.extend(shared);
        self.add_step(kind, data);
        vec![(Port::Next, self.tails.clone())]
    }

    fn handle(&self, handle: &str) -> Tail {
        Tail { node: self.id(), handle: handle.into() }
    }

    /// `retry` and `on_error`.
    fn failure_keys(&mut self, node: &Node) -> Map {
        let mut keys = Map::new();
        let retry = node.retry;
        let checks_status = matches!(&node.step, Step::Http(http) if http.check_status);
        match &node.step {
            _ if retry.max_retries == 0 && !checks_status => {}
            Step::Http(_) | Step::Llm(_) | Step::Code(_) => {
                // Dify tries again after any failure, so a request that must not arrive twice gets one attempt.
                let most = if retry.up_to == FailureKind::Unsent { 0 } else { retry.max_retries };
                let config =
                    map! { "retry_enabled" => true, "max_retries" => most, "retry_interval" => retry.interval_ms };
                keys.insert("retry_config".into(), config.into());
            }
            // Templates and assignments would fail the same way on each try. Tools and agents are refused elsewhere.
            Step::Render(_) | Step::Assign(_) | Step::Tool(_) | Step::Agent(_) | Step::Flow(_) => {}
            _ => self.refuse_step(
                format!("Dify cannot retry this `{}` step", node.type_name),
                "keep `retry` to `http`, `llm` and `code` steps",
            ),
        }
        let OnError::Continue(fallback) = &node.on_error else { return keys };
        match &node.step {
            Step::Http(_) if !checks_status => self.refuse_step(
                "with `on_error`, Dify takes any status outside 2xx for a failure",
                "remove `on_error`, or `retry: {enabled: false}`",
            ),
            Step::Values(_) if node.type_name == "set" => {
                self.refuse_step("Dify cannot go on after this `set` step fails", "remove `on_error`")
            }
            Step::Assign(_) | Step::Approval(_) | Step::Fail(_) | Step::Answer(_) | Step::Outputs(_) => self
                .refuse_step(
                    format!("Dify cannot go on after this `{}` step fails", node.type_name),
                    "remove `on_error`",
                ),
            _ => {}
        }
        // A fallback with references is evaluated where it is read, and a variable may have changed by then.
        for changing in fallback.iter().flat_map(|(_, value)| value.refs()).filter(|it| it.root == Root::Conversation) {
            let hint = "copy the variable with a template step first, and read that";
            self.refuse(changing.span, "a fallback cannot read a conversation variable in Dify", hint);
        }
        let defaults = list(fallback.iter().filter_map(|(field, value)| default_value(node, field, value)));
        keys.extend(map! { "error_strategy" => "default-value", "default_value" => defaults });
        keys
    }

    fn program_variables(&mut self, bindings: &Bindings) -> Value {
        variables(bindings.iter().map(|(name, value)| (name.clone(), self.program_selector(name, value))))
    }

    fn program_selector(&mut self, name: &str, value: &Expr) -> Selector {
        self.refuse_files(value);
        self.selector(name, value)
    }

    fn code(&mut self, code: &Code) -> Map {
        if code.limits != CodeLimits::default() {
            self.refuse(code.limits_span, "Dify has no limits for a single code node", "remove `limits`");
        }
        let language = if code.language == Language::Python { "python3" } else { "javascript" };
        let hashes = code.language == Language::JavaScript && code.text.contains("sha256(");
        let finished = |text: &str| if hashes { format!("{}\n\n{SHA256}\n", text.trim_end()) } else { text.to_owned() };
        match &code.form {
            CodeForm::Main { variables, outputs, .. } => {
                let packed: String = code.text.split_whitespace().collect();
                if ["asyncdefmain(", "asyncfunctionmain(", "main=async"].iter().any(|it| packed.contains(it)) {
                    self.refuse(
                        code.text_span,
                        "Dify does not wait for an `async` main",
                        "make `main` a plain function",
                    );
                }
                let outputs = outputs.iter().map(|(name, ty)| (name.clone(), ty.to_string()));
                code_node(language, &finished(&code.text), self.program_variables(variables), outputs)
            }
            CodeForm::Body { input, .. } => {
                let given = !matches!(input, Expr::Value(Value::Null));
                let input = given.then(|| ("input".into(), self.program_selector("input", input)));
                let text = format!(include_str!("body.txt"), body = code.text.trim_end(), result = BODY_RESULT);
                code_node(
                    language,
                    &finished(&text),
                    variables(input),
                    [(BODY_RESULT.into(), "string".into())].into_iter(),
                )
            }
        }
    }

    fn retrieve(&mut self, retrieve: &Retrieve) -> Map {
        let query = Some(Expr::from(retrieve.query.clone())).filter(|query| self.type_of(query) == Type::String);
        let query = self.sure_selector("query", &query.unwrap_or_else(|| Expr::Text(retrieve.query.clone())));
        if retrieve.named_bases().len() < retrieve.bases.len() {
            self.refuse_step("Dify cannot choose a dataset while it runs", "name the bases in `dataset_ids`");
        }
        if !retrieve.filter.is_empty() {
            self.refuse_step("Dify's datasets have metadata of their own", "leave `filter` out, and set it in Dify");
        }
        map! {
            "query_variable_selector" => list(query),
            "dataset_ids" => list(retrieve.named_bases()),
            "retrieval_mode" => "multiple",
            "multiple_retrieval_config" => map! {
                "top_k" => retrieve.top_k,
                "score_threshold" => retrieve.score_threshold,
                "reranking_enable" => retrieve.rerank,
                "reranking_mode" => "reranking_model",
            },
        }
    }

    /// The user gets a form in the web app, and staff get it by email.
    fn delivery(&mut self, role: &str) -> Map {
        if ![Roles::USER, Roles::STAFF].contains(&role) {
            self.refuse_step(format!("Dify has no role `{role}`"), "leave `by` out, and choose the recipients in Dify");
        }
        let email = map! {
            "recipients" => map! { "whole_workspace" => true, "items" => no_items() },
            "subject" => "An approval is waiting",
            "body" => "{{#url#}}",
            "debug_mode" => false,
        };
        let (kind, config) = if role == Roles::USER { ("webapp", Map::new()) } else { ("email", email) };
        map! { "id" => stable_uuid(&format!("{} {role}", self.id())), "type" => kind, "enabled" => true, "config" => config }
    }

    /// Gives the node's handles, all of which lead on to the next step.
    fn approval(&mut self, approval: &Approval) -> Vec<Tail> {
        let mut content = self.text(&approval.prompt, Place::Plain);
        content.extend(approval.fields.iter().map(|field| format!("\n\n{{{{#$output.{}#}}}}", field.name)));
        for action in approval.actions.iter().filter(|action| !is_plain_name(action, 20) || action.starts_with("__")) {
            let hint = "use up to 20 letters, digits or `_`, beginning with a letter";
            self.refuse_step(format!("`{action}` cannot name an action in Dify"), hint);
        }
        if approval.timeout_seconds.is_some_and(|seconds| seconds % 3600 != 0) {
            self.refuse_step("Dify times a form in whole hours", "make `timeout` a multiple of 3600");
        }
        let hours = approval.timeout_seconds.map_or(LONGEST_WAIT_HOURS, |seconds| seconds / 3600);
        let (timeout, unit) = if hours.is_multiple_of(24) { (hours / 24, "day") } else { (hours, "hour") };
        if approval.waiting.is_some() {
            self.refuse_step("Dify shows no text while a form waits", "remove `waiting`");
        }
        let deliveries: Vec<_> = approval.by.names().iter().map(|role| self.delivery(role)).collect();
        let actions = approval
            .actions
            .iter()
            .map(|it| map! { "id" => it.clone(), "title" => approval.title_of(it), "button_style" => "default" });
        let data = map! {
            "delivery_methods" => list(deliveries),
            "form_content" => content,
            "inputs" => list(approval.fields.iter().map(|field| self.form_field(field))),
            "user_actions" => list(actions),
            "timeout" => timeout,
            "timeout_unit" => unit,
        };
        self.add_step("human-input", data);
        let expiry = approval.timeout_seconds.map(|_| "__timeout");
        approval.actions.iter().map(|action| &**action).chain(expiry).map(|it| self.handle(it)).collect()
    }

    fn form_field(&mut self, field: &Input) -> Map {
        let is_checked = !field.options.is_empty() || field.max_length.is_some() || field.must_be_given();
        if field.ty != Type::String || is_checked {
            let hint = "use `{type: string, required: false}`, and test the answer in a later step";
            self.refuse(field.span, "a form's field is free, optional text in Dify", hint);
        }
        let mut keys = map! { "type" => "paragraph", "output_variable_name" => field.name.clone() };
        if !field.default.is_null() {
            let default = map! { "type" => "constant", "selector" => no_items(), "value" => field.default.clone() };
            keys.insert("default".into(), default.into());
        }
        keys
    }
}

/// A fallback as one of Dify's default values, if it can be one: a constant of the field's own type.
pub fn default_value(node: &Node, field: &str, value: &Expr) -> Option<Map> {
    let is_own = match &node.step {
        Step::Http(_) => matches!(field, "body" | "status_code" | "headers"),
        Step::Code(code) => matches!(code.form, CodeForm::Main { .. }) && field != "error",
        Step::Llm(_) | Step::Render(_) => matches!(field, "text" | "output"),
        _ => false,
    };
    let Expr::Value(value) = value else { return None };
    let ty = node.fields.as_ref()?.get(field)?;
    let has_null = value.is_null() || value.as_array().is_some_and(|items| items.iter().any(Value::is_null));
    let fits = !has_null && ty.mismatch(value).is_none() && *ty != Type::Boolean && ty.item() != Type::Boolean;
    // The editor holds lists and objects as JSON text.
    let written =
        if matches!(value, Value::Array(_) | Value::Object(_)) { value.to_string().into() } else { value.clone() };
    (is_own && fits).then(|| map! { "key" => field, "type" => ty.to_string(), "value" => written })
}

fn starts_several(node: &Node) -> bool {
    node.edges.iter().any(|edge| node.edges.iter().any(|other| other.port == edge.port && other.to != edge.to))
}
