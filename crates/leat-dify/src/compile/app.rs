//! What surrounds the steps: the app's header, its inputs, its variables and its features.

use leat_core::expr::Root;
use leat_core::graph::Kind;
use leat_core::input::Input;
use leat_core::{Map, Type, Value, map};

use super::assign::blank;
use super::{Compiler, list, no_items, stable_uuid};

/// The first that has every node type used here.
const DSL_VERSION: &str = "0.6.0";
/// The most that Dify's one-line box takes.
const LINE_LENGTH: usize = 256;
/// The most files that Dify takes at once.
const MOST_FILES: u32 = 10;

impl Compiler<'_> {
    pub(super) fn start(&mut self) {
        let variables = list(self.graph.inputs.iter().map(|input| self.input(input)));
        self.add("start".into(), "start", "Start", map! { "variables" => variables });
    }

    fn input(&mut self, input: &Input) -> Map {
        let kind = match &input.ty {
            Type::String if !input.options.is_empty() => "select",
            Type::String if input.max_length.is_some_and(|most| most <= LINE_LENGTH) => "text-input",
            Type::String => "paragraph",
            Type::Number => "number",
            Type::Boolean => "checkbox",
            Type::Object(_) => "json_object",
            Type::File => "file",
            files if files.holds_files() => "file-list",
            other => {
                let hint = "make it an `object` that holds the list, or a `string` that a code step parses";
                self.refuse(input.span, format!("Dify has no input of type `{other}`"), hint);
                ""
            }
        };
        let mut variable = map! {
            "variable" => input.name.clone(),
            "label" => input.label.as_ref().unwrap_or(&input.name).clone(),
            "type" => kind,
            "required" => input.must_be_given(),
            "options" => list(input.options.iter().cloned()),
            "max_length" => input.max_length.filter(|_| input.ty == Type::String),
            "hide" => input.hidden.then_some(true),
            "default" => input.default.clone(),
            "description" => input.description.clone(),
        };
        variable.retain(|_, value| !value.is_null());
        if input.ty.holds_files() {
            variable.extend(uploads());
        }
        variable
    }

    pub(super) fn app(&mut self) -> Value {
        let graph = self.graph;
        let header = map! {
            "name" => graph.name.clone(),
            "description" => graph.description.clone().unwrap_or_default(),
            "mode" => if graph.kind == Kind::Chatflow { "advanced-chat" } else { "workflow" },
            "icon" => "🤖",
            "icon_background" => "#FFEAD5",
            "use_icon_as_answer_icon" => false,
        };
        let environment = self.environment.values().map(|setting| {
            let kind = if setting.root == Root::Secrets { "secret" } else { "string" };
            match graph.env.iter().find(|it| it.name == setting.field && setting.root == Root::Env) {
                Some(given) => self.variable("env", &given.name, &given.ty.to_string(), given.default.clone(), ""),
                None => self.variable("env", &setting.field, kind, "".into(), ""),
            }
        });
        let workflow = map! {
            "environment_variables" => list(environment),
            "conversation_variables" => self.conversation_variables(),
            "features" => self.features(),
            "graph" => self.canvas.graph(),
        };
        map! {
            "app" => header,
            "kind" => "app",
            "version" => DSL_VERSION,
            "dependencies" => no_items(),
            "workflow" => workflow,
        }
        .into()
    }

    fn conversation_variables(&mut self) -> Value {
        let mut variables = Vec::new();
        for Input { name, span, ty, description, default, .. } in &self.graph.conversation {
            if self.graph.kind == Kind::Workflow {
                self.refuse(*span, "a workflow has no conversation variables in Dify", "use `kind: chatflow`");
            } else if ty.holds_files() {
                self.refuse(*span, "a conversation variable cannot hold files in Dify", "keep the file's text instead");
            }
            let value = if default.is_null() { blank(ty) } else { default.clone() };
            let description = description.as_deref().unwrap_or_default();
            variables.push(self.variable("conversation", name, &ty.to_string(), value, description));
            variables.extend(self.null_flags.get(name).map(|flag| {
                let description = format!("Whether {name} has no value");
                self.variable("conversation", flag, "boolean", default.is_null().into(), &description)
            }));
        }
        list(variables)
    }

    fn variable(&self, scope: &str, name: &str, kind: &str, value: Value, description: &str) -> Map {
        map! {
            "id" => stable_uuid(&format!("{}/{scope}/{name}", self.graph.name)),
            "name" => name,
            "selector" => list([scope, name]),
            "description" => description,
            "value_type" => kind,
            "value" => value,
        }
    }

    fn features(&self) -> Map {
        let mut references = self.graph.nodes.iter().flat_map(|node| node.refs());
        let takes_files = references.any(|it| it.root == Root::Sys && &*it.field == "files");
        let mut file_upload = map! { "enabled" => takes_files, "number_limits" => MOST_FILES };
        file_upload.extend(uploads());
        let off = || map! { "enabled" => false };
        map! {
            "file_upload" => file_upload,
            "opening_statement" => self.graph.opening.statement.clone().unwrap_or_default(),
            "retriever_resource" => off(),
            "sensitive_word_avoidance" => off(),
            "speech_to_text" => off(),
            "suggested_questions" => list(self.graph.opening.questions.iter().cloned()),
            "suggested_questions_after_answer" => off(),
            "text_to_speech" => map! { "enabled" => false, "language" => "", "voice" => "" },
        }
    }
}

fn uploads() -> Map {
    map! {
        "allowed_file_types" => list(["document", "image", "audio", "video"]),
        "allowed_file_extensions" => no_items(),
        "allowed_file_upload_methods" => list(["local_file", "remote_url"]),
    }
}
