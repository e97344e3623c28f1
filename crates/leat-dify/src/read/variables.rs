//! Declarations: inputs, triggers, and environment and conversation variables.

use leat_core::input::Input;
use leat_core::trigger::{Schedule, Trigger, TriggerKind, Webhook};
use leat_core::{Code, Name, Type, Value};

use super::{Data, Lowering};

/// By any of the names that Dify has for it, in forms, variables and parameters.
pub fn type_named(name: &str) -> Type {
    match name {
        "text-input" | "text" | "paragraph" | "select" | "secret" | "secret-input" => Type::String,
        "integer" | "float" => Type::Number,
        "checkbox" | "bool" => Type::Boolean,
        "json_object" => Type::object(),
        "file-list" | "files" => Type::array(Type::File),
        "array" | "array[any]" => Type::array(Type::Any),
        other => Type::named(other).unwrap_or_default(),
    }
}

impl Lowering<'_> {
    /// A constant, which may be JSON text for any type but text. Null if it is not of the type.
    pub(super) fn constant(&self, ty: &Type, value: Data<'_>) -> Value {
        match self.value(value) {
            Value::Number(_) | Value::Bool(_) if *ty == Type::String => value.name().into(),
            other => ty.accept(&other).unwrap_or_default(),
        }
    }

    /// A field of a form, whose type is given apart.
    pub(super) fn input(&self, name: Data<'_>, kind: &str, field: Data<'_>) -> Input {
        let ty = type_named(kind);
        let is_text = matches!(kind, "text-input" | "paragraph");
        let mut input = Input {
            name: name.name(),
            span: name.span,
            label: field.get("label").filled(),
            description: field.get("description").filled().or_else(|| field.get("hint").filled()),
            required: field.get("required").is_on() && !field.get("hide").is_on(),
            hidden: field.get("hide").is_on(),
            options: field.get("options").items().filter(|_| !is_text && ty == Type::String).map(Data::name).collect(),
            max_length: field.get("max_length").count().filter(|most| is_text && *most > 0).map(|most| most as usize),
            multiline: kind == "paragraph",
            ty,
            default: Value::Null,
        };
        let default = field.get("default");
        let default = self.constant(&input.ty, default.get("value").or(default));
        // The editor writes an empty default for every field.
        if !(input.required && default == "".into()) {
            input.default = input.accept(&default).unwrap_or_default();
        }
        input
    }

    pub(super) fn declare_variables(&mut self, workflow: Data<'_>) {
        let declared = |variable: Data<'_>| {
            let name = variable.get("name");
            let ty = type_named(variable.get("value_type").text());
            let default = Some(self.constant(&ty, variable.get("value")))
                .filter(|it| !it.is_null())
                .unwrap_or_else(|| ty.blank());
            Input {
                name: name.name(),
                span: name.span,
                description: variable.get("description").filled(),
                ty,
                default,
                ..Input::default()
            }
        };
        let environment = |secret| {
            workflow
                .get("environment_variables")
                .items()
                .filter(move |it| (it.get("value_type").text() == "secret") == secret)
        };
        let env = environment(false).map(declared).collect();
        let secrets = environment(true).map(declared).collect();
        let conversation = workflow.get("conversation_variables").items().map(declared).collect();
        self.graph.env = env;
        self.graph.secrets = secrets;
        self.graph.conversation = conversation;
    }

    /// Adds the inputs of a start node or a trigger. Where there are several of those, none can be required.
    pub(super) fn declare_entry(&mut self, id: Name, node: Data<'_>, alone: bool) {
        let field = |it: Data<'_>, name| self.input(it.get(name), it.get("type").text(), it);
        let mut inputs = Vec::new();
        let kind = match node.get("type").text() {
            "trigger-schedule" => self.cron(node).map(|cron| {
                TriggerKind::Schedule(Schedule { cron, timezone: node.get("timezone").filled(), ..Schedule::default() })
            }),
            "trigger-webhook" => {
                let mut declare = |key| {
                    let each = node.get(key).items().map(|it| field(it, "name")).map(|input| {
                        let name = input.name.clone();
                        inputs.push(Input { name: name.replace('-', "_").into(), ..input });
                        (name.replace('-', "_").into(), name)
                    });
                    each.collect::<Vec<_>>()
                };
                let [headers, params, _] = ["headers", "params", "body"].map(&mut declare);
                inputs.push(Input { name: Webhook::RAW_INPUT.into(), ty: Type::object(), ..Input::default() });
                let status =
                    node.get("status_code").count().filter(|status| (200..400).contains(status)).unwrap_or(200) as u16;
                Some(TriggerKind::Webhook(Webhook {
                    secret: None,
                    headers,
                    params,
                    response: Some((status, node.get("response_body").name())),
                }))
            }
            _ => {
                inputs.extend(node.get("variables").items().map(|it| field(it, "variable")));
                None
            }
        };
        self.graph.triggers.extend(kind.map(|kind| Trigger { id, span: node.get("title").span, kind }));
        for input in inputs {
            if !self.graph.inputs.iter().any(|known| known.name == input.name) {
                self.graph.inputs.push(Input { required: input.required && alone, ..input });
            }
        }
    }

    fn cron(&self, node: Data<'_>) -> Option<Name> {
        let lacks = |span, what| {
            self.warn_of_blank(span, what, "it never starts a run");
            None
        };
        if node.get("mode").text() == "cron" || node.get("frequency").filled().is_none() {
            let cron = node.get("cron_expression");
            return cron.filled().or_else(|| lacks(cron.span, "cron expression"));
        }
        let chosen = node.get("visual_config");
        let time = chosen.get("time").filled().unwrap_or_else(|| "12:00 AM".into()).to_uppercase();
        let mut numbers = time.split([':', ' ']).filter_map(|part| part.parse::<u32>().ok());
        let hour = numbers.next().unwrap_or(0);
        let minute = numbers.next().unwrap_or(0);
        let hour = if time.ends_with('M') { hour % 12 + if time.ends_with("PM") { 12 } else { 0 } } else { hour };
        let list = |key| {
            chosen
                .get(key)
                .items()
                .map(|it| it.text().replace("last", "L").to_uppercase())
                .collect::<Vec<_>>()
                .join(",")
        };
        Some(Name::from(match node.get("frequency").text() {
            "hourly" => format!("{} * * * *", chosen.get("on_minute").count().unwrap_or(0)),
            "daily" => format!("{minute} {hour} * * *"),
            "weekly" if list("weekdays").is_empty() => return lacks(chosen.span, "weekday"),
            "monthly" if list("monthly_days").is_empty() => return lacks(chosen.span, "day of the month"),
            "weekly" => format!("{minute} {hour} * * {}", list("weekdays")),
            "monthly" => format!("{minute} {hour} {} * *", list("monthly_days")),
            other => {
                let message = format!("unknown frequency `{other}`");
                return self.read.refuse(
                    Code::BadValue,
                    node.get("frequency").span,
                    message,
                    "use hourly, daily, weekly or monthly",
                );
            }
        }))
    }
}
