//! The `approval` step.

use leat_core::roles::Roles;
use leat_core::step::{Approval, Step};
use leat_core::{Code, Diagnostic, Name, Node};
use leat_yaml::{Data, Keys, Yaml};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let read = lowering.read;
    let fields = keys.optional("fields").map(|it| lowering.inputs(it)).unwrap_or_default();
    for field in fields.iter().filter(|field| &*field.name == "action") {
        let error = Diagnostic::error(Code::BadName, field.span, "`action` is the step's own field");
        read.report(error.hint("give this one another name"));
    }
    let titled = keys.optional("actions").map_or(&[][..], Yaml::entries).iter();
    Step::Approval(Box::new(Approval {
        titles: titled.filter_map(|it| Some((it.key.clone(), read.filled(&it.value)?.into()))).collect(),
        prompt: keys.required("prompt").map(|it| lowering.prompt(it)).unwrap_or_default(),
        actions: keys
            .optional("actions")
            .map_or_else(|| vec![Approval::APPROVE.into(), Approval::REJECT.into()], |it| lowering.actions(it)),
        timeout_seconds: keys.optional("timeout").and_then(|it| read.integer(it, 1..=u32::MAX.into())),
        by: keys.optional("by").map(|it| lowering.roles(it)).unwrap_or_default(),
        waiting: keys.optional("waiting").map(|it| lowering.filled_template(it)),
        fields,
        custom: Vec::new(),
    }))
}

impl Lowering<'_> {
    fn roles(&self, yaml: &Yaml) -> Roles {
        let role = |yaml: &Yaml| match Roles::name(&self.read.filled(yaml)?) {
            Ok(name) => Some(name),
            Err(fault) => self.read.refuse(
                Code::BadName,
                yaml.span,
                fault,
                "write `user`, a role, or a list such as `[finance, legal]`",
            ),
        };
        let given = if yaml.spelling().is_some() { std::slice::from_ref(yaml) } else { self.read.list(yaml, 1) };
        given.iter().filter_map(role).collect()
    }

    fn actions(&self, yaml: &Yaml) -> Vec<Name> {
        let action = |yaml: &Yaml| match self.read.filled(yaml)? {
            name if &*name == Approval::TIMEOUT => self.read.refuse(
                Code::BadName,
                yaml.span,
                "`timeout` is the action when nobody answers",
                "choose another name",
            ),
            name => Some(name),
        };
        match yaml.entries() {
            [] => self.read.list(yaml, 1).iter().filter_map(action).collect(),
            titled => titled
                .iter()
                .filter_map(|it| action(&Yaml { data: Data::Quoted(it.key.clone()), span: it.key_span }))
                .collect(),
        }
    }
}
