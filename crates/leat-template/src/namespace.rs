//! `namespace()`. MiniJinja's own would keep anything, and would copy a list or a text each time that it grows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use minijinja::value::{Enumerator, Object, Rest, ValueKind, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Error, State};

use crate::editable::{self, Editable, Items};
use crate::nesting::{Level, admit};
use crate::{JinjaValue, invalid, meter, pay_for_items};

#[derive(Debug, Default)]
pub struct Namespace {
    attributes: Mutex<BTreeMap<Arc<str>, Attribute>>,
    pub level: Level,
}

#[derive(Debug)]
enum Attribute {
    Value(JinjaValue),
    /// A text that has grown since it was last read.
    Growing(String),
}

/// What `ns.a + x` or `ns.a ~ x` can add to in place.
#[derive(Clone, Copy)]
enum Growable {
    List,
    Text,
}

/// `rewrite.rs` turns each assignment to a namespace into these filters.
pub fn add(env: &mut Environment<'static>) {
    env.add_function("namespace", |state: &State, args: Rest<ValueOrKwargs>| {
        let namespace = Namespace::default();
        for source in args.into_values() {
            for (name, value) in editable::entries(state, &source)? {
                namespace.set(&name.to_string(), editable::convert(state, value, 0)?);
            }
        }
        Ok::<_, Error>(JinjaValue::from_object(namespace))
    });
    env.add_filter("_assign", |state: &State, owner: &JinjaValue, name: &str, value: JinjaValue| {
        Namespace::of(owner)?.assign(state, name, value)
    });
    env.add_filter("_seed", seed);
    env.add_filter("_extend", extend);
}

/// Stands for `ns.a` in `ns.a + x`. If the attribute can grow in place it is empty, so the sum is only what is added.
fn seed(state: &State, owner: &JinjaValue, name: &str, operator: &str) -> Result<JinjaValue, Error> {
    Ok(match Namespace::of(owner)?.growable(state, name, operator) {
        Some(Growable::List) => Items::new().into(),
        Some(Growable::Text) => "".into(),
        None => owner.get_attr(name)?,
    })
}

/// Takes the sum that began with [`seed`].
fn extend(state: &State, owner: &JinjaValue, name: &str, operator: &str, sum: JinjaValue) -> Result<(), Error> {
    let namespace = Namespace::of(owner)?;
    match namespace.growable(state, name, operator) {
        Some(Growable::List) => namespace.extend_list(state, name, owner.get_attr(name)?, &sum),
        Some(Growable::Text) => {
            namespace.extend_text(name, sum.as_str().unwrap_or_default());
            Ok(())
        }
        None => namespace.assign(state, name, sum),
    }
}

impl Namespace {
    fn of(owner: &JinjaValue) -> Result<&Namespace, Error> {
        owner
            .downcast_object_ref()
            .ok_or_else(|| invalid(format!("can only assign to namespaces, not {}", owner.kind())))
    }

    fn attributes(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Attribute>> {
        self.attributes.lock().expect("a panic ends the one render that holds this")
    }

    pub fn set(&self, name: &str, value: JinjaValue) {
        self.attributes().insert(name.into(), Attribute::Value(value));
    }

    fn assign(&self, state: &State, name: &str, value: JinjaValue) -> Result<(), Error> {
        admit(state, &self.level, value).map(|value| self.set(name, value))
    }

    fn growable(&self, state: &State, name: &str, operator: &str) -> Option<Growable> {
        // Where text is escaped, joining two texts does more than join them.
        let joins_plainly = *state.auto_escape() == AutoEscape::None;
        match self.attributes().get(name)? {
            Attribute::Growing(_) => joins_plainly.then_some(Growable::Text),
            Attribute::Value(value) => match value.kind() {
                ValueKind::String if joins_plainly && !value.is_safe() => Some(Growable::Text),
                ValueKind::Seq if operator == "+" && !value.is_tuple() => Some(Growable::List),
                _ => None,
            },
        }
    }

    fn extend_list(&self, state: &State, name: &str, old: JinjaValue, added: &JinjaValue) -> Result<(), Error> {
        pay_for_items(state, added.len().unwrap_or_default())?;
        // The attribute, `old` and `list` each hold a reference. Any other holder would see a change in place.
        let Some(list) = old.downcast_object::<Editable<Items>>().filter(|list| Arc::strong_count(list) == 3) else {
            pay_for_items(state, old.len().unwrap_or_default())?;
            return self.assign(state, name, old.try_iter()?.chain(added.try_iter()?).collect::<Items>().into());
        };
        admit(state, &self.level, old)?;
        let items = added.try_iter()?.map(|item| admit(state, &list.level, item)).collect::<Result<Items, _>>()?;
        list.write().extend(items);
        Ok(())
    }

    fn extend_text(&self, name: &str, added: &str) {
        match self.attributes().get_mut(name) {
            Some(Attribute::Growing(text)) => text.push_str(added),
            Some(attribute) => {
                let old = attribute.read();
                *attribute = Attribute::Growing([old.as_str().unwrap_or_default(), added].concat());
            }
            None => {}
        }
    }
}

impl Attribute {
    fn read(&mut self) -> JinjaValue {
        let value = match self {
            Attribute::Value(value) => return value.clone(),
            Attribute::Growing(text) => {
                // It is copied now, and again if it grows on.
                meter::spend(text.len() / 8);
                JinjaValue::from(text.as_str())
            }
        };
        *self = Attribute::Value(value.clone());
        value
    }
}

impl Object for Namespace {
    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        meter::spend(0).then_some(())?;
        meter::read(self.attributes().get_mut(key.as_str()?)?.read())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.attributes().keys().cloned().map(JinjaValue::from).collect())
    }
}
