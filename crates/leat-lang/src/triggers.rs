//! `triggers`: a map of `schedule` and `webhook`, or a list of such maps.

use leat_core::expr::{Part, Root};
use leat_core::trigger::{Schedule, Trigger, TriggerKind, Webhook};
use leat_core::{Code, Map, Name};
use leat_yaml::{Data, Keys, Yaml};

use crate::Lowering;
use crate::reference::SECRET_HINT;

impl Lowering<'_> {
    pub(crate) fn triggers(&mut self, yaml: &Yaml) {
        let read = self.read;
        let maps = if matches!(yaml.data, Data::List(_)) { yaml.items() } else { std::slice::from_ref(yaml) };
        for mut keys in maps.iter().filter_map(|it| read.keys(it, "a trigger")) {
            let schedule = keys.optional("schedule");
            let webhook = keys.optional("webhook");
            let schedule = schedule
                .and_then(|it| Some(("schedule", it.span, TriggerKind::Schedule(self.schedule(it, &mut keys)?))));
            let webhook = webhook.and_then(|it| Some(("webhook", it.span, TriggerKind::Webhook(self.webhook(it)?))));
            for (name, span, kind) in schedule.into_iter().chain(webhook) {
                let earlier = self.graph.triggers.iter().filter(|it| it.id.starts_with(name)).count();
                let id = if earlier == 0 { name.into() } else { format!("{name}-{}", earlier + 1).into() };
                self.graph.triggers.push(Trigger { id, span, kind });
            }
        }
    }

    /// A cron expression with its other keys beside it, or a map that holds them all.
    fn schedule(&self, yaml: &Yaml, beside: &mut Keys<'_, '_>) -> Option<Schedule> {
        let read = self.read;
        let with_the_rest = |cron: Option<&Yaml>, keys: &mut Keys<'_, '_>| {
            let [timezone, query] = ["timezone", "query"].map(|key| read.filled(keys.optional(key)?));
            let given = keys.optional("inputs").map_or(&[][..], |it| read.entries(it)).iter();
            let inputs: Map = given.filter_map(|it| Some((it.key.clone(), read.value(&it.value)?))).collect();
            Some(Schedule { cron: read.filled(cron?)?, timezone, inputs, query })
        };
        if !matches!(yaml.data, Data::Map(_)) {
            return with_the_rest(Some(yaml), beside);
        }
        let mut keys = read.keys(yaml, "`schedule`")?;
        with_the_rest(keys.required("cron"), &mut keys)
    }

    fn webhook(&mut self, yaml: &Yaml) -> Option<Webhook> {
        let read = self.read;
        if !matches!(yaml.data, Data::Map(_)) {
            return (yaml.is_null() || read.boolean(yaml)?).then(Webhook::default);
        }
        let mut keys = read.keys(yaml, "`webhook`")?;
        let [headers, params] = ["headers", "params"].map(|key| {
            let entries = keys.optional(key).map_or(&[][..], |it| read.entries(it)).iter();
            entries.filter_map(|entry| Some((entry.key.clone(), read.filled(&entry.value)?))).collect()
        });
        let secret = keys.optional("secret").and_then(|it| self.secret_name(it));
        Some(Webhook { secret, headers, params, response: keys.optional("response").and_then(|it| self.response(it)) })
    }

    fn response(&self, yaml: &Yaml) -> Option<(u16, Name)> {
        let mut keys = self.read.keys(yaml, "`response`")?;
        let status = keys.optional("status").and_then(|it| self.read.integer(it, 200..=399)).unwrap_or(200);
        Some((status as u16, keys.optional("body").and_then(|it| self.read.text(it)).unwrap_or_default()))
    }

    fn secret_name(&mut self, yaml: &Yaml) -> Option<Name> {
        match &self.template(yaml).parts[..] {
            [Part::Ref(only)] if only.root == Root::Secrets => Some(only.field.clone()),
            _ => self.read.refuse(
                Code::SecretMisplaced,
                yaml.span,
                "`secret` must be a reference to a secret",
                SECRET_HINT,
            ),
        }
    }
}
