//! What references read, as seen from one place in a run.

use std::sync::Arc;

use leat_core::effect::{Failure, Turn};
use leat_core::expr::{Bindings, Expr, Part, Ref, Root, Template};
use leat_core::file::File;
use leat_core::formula::Piece;
use leat_core::{Map, NodeId, Value, limits, print};

use crate::Run;
use crate::frame::{Frame, Place, State};

pub struct Scope<'a> {
    pub run: &'a Run,
    pub place: Place,
    /// The fields of the node itself, for what is worked out from them.
    pub own: Option<&'a Map>,
}

/// What can be seen of a node.
pub enum Visible<'a> {
    Fields(&'a Map),
    /// It was skipped, or is out of sight.
    Nothing,
    /// It has yet to finish.
    Unsettled(Place),
}

impl Run {
    pub(crate) fn scope(&self, place: Place) -> Scope<'_> {
        Scope { run: self, place, own: None }
    }
}

impl<'a> Scope<'a> {
    pub fn see(&self, target: NodeId) -> Visible<'a> {
        let run = self.run;
        if let Some(own) = self.own.filter(|_| target == self.place.node) {
            return Visible::Fields(own);
        }
        let mut next = Some(self.place.frame);
        while let Some(id) = next {
            let Frame { block, parent, locals, leftovers, .. } = &run.frames[id];
            if parent.is_some_and(|container| container.node == target) {
                return Visible::Fields(locals);
            }
            if *block == run.graph[target].block {
                let place = Place { frame: id, node: target };
                return match &run.slot(place).state {
                    State::Done(fields) => Visible::Fields(fields),
                    State::Skipped => Visible::Nothing,
                    State::Pending | State::Running(_) => Visible::Unsettled(place),
                };
            }
            if let Some(fields) = leftovers.get(&target) {
                return Visible::Fields(fields);
            }
            next = parent.map(|container| container.frame);
        }
        Visible::Nothing
    }

    pub fn read(&self, reference: &Ref) -> Result<Value, Failure> {
        Ok(reference.view.of(self.find(reference)?.unwrap_or_default()))
    }

    /// `None` for a value that was not produced.
    fn find(&self, reference: &Ref) -> Result<Option<Value>, Failure> {
        let run = self.run;
        let name = &reference.field;
        let field = match reference.root {
            Root::Step(node) => match self.see(node) {
                Visible::Fields(fields) if &**name == Ref::ALL_FIELDS => return Ok(Some(fields.clone().into())),
                Visible::Fields(fields) => fields.get(name),
                _ => return Ok(None),
            },
            Root::Inputs => run.start.inputs.get(name),
            Root::Sys if &**name == "idempotency_key" => {
                let run_id = run.start.sys.get("run_id").and_then(Value::as_str).unwrap_or_default();
                return Ok(Some(format!("{run_id}:{}", run.path(self.place, false)).into()));
            }
            Root::Sys => match (run.start.sys.get(name), run.graph.sys_defaults.iter().find(|(it, _)| it == name)) {
                (None | Some(Value::Null), Some((_, default))) => return self.eval(default).map(Some),
                (given, _) => given,
            },
            Root::Env => Some(run.start.env.get(name).ok_or_else(|| reference.unset())?),
            Root::Secrets => Some(run.start.secrets.get(name).ok_or_else(|| reference.unset())?),
            Root::Conversation => run.start.conversation.get(name),
            Root::Unknown => None,
        };
        let is_open = || {
            !reference.path.is_empty() || matches!(reference.root, Root::Step(node) if run.graph[node].fields.is_none())
        };
        let stand_in =
            || (is_open() && run.is_placeholder(reference)).then(|| format!("<{}>", run.graph.spell(reference)).into());
        Ok(field.and_then(|field| reference.follow(field)).cloned().or_else(stand_in))
    }

    pub fn eval(&self, expr: &Expr) -> Result<Value, Failure> {
        Ok(match expr {
            Expr::Value(value) => value.clone(),
            Expr::Ref(reference) => self.read(reference)?,
            Expr::Formula(formula) => self.evaluate(formula)?,
            Expr::First(all) => {
                let produced = all
                    .iter()
                    .find_map(|it| self.find(it).transpose().map(|found| found.map(|value| it.view.of(value))));
                produced.transpose()?.unwrap_or_default()
            }
            Expr::Text(template) => self.text(template)?.into(),
            Expr::Array(items) => items.iter().map(|item| self.eval(item)).collect::<Result<_, _>>()?,
            Expr::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| Ok((self.text(key)?, self.eval(value)?)));
                entries.collect::<Result<Map, Failure>>()?.into()
            }
        })
    }

    pub fn files(&self, expr: &Expr) -> Result<Vec<File>, Failure> {
        let value = self.eval(expr)?;
        File::all_in(&value).ok_or_else(|| Failure::fatal(format!("a file is needed, and this is {}", value.kind())))
    }

    /// The conversation's last few turns that have an answer, with the unfinished ones among them and all that wait.
    pub fn recent_turns(&self, most: usize) -> impl Iterator<Item = &'a Turn> {
        let history = if most == 0 { &[][..] } else { &self.run.start.history };
        let mut answered = history.iter().enumerate().rev().filter(|(_, turn)| turn.unfinished.is_none());
        let first = answered.nth(most).map_or(0, |(too_old, _)| too_old + 1);
        history[..first].iter().filter(|turn| turn.is_waiting()).chain(&history[first..])
    }

    pub fn bindings(&self, bindings: &Bindings) -> Result<Map, Failure> {
        let mut values = Map::with_capacity(bindings.len());
        for (name, expr) in bindings {
            values.insert(name.clone(), self.eval(expr)?);
        }
        Ok(values)
    }

    pub fn text(&self, template: &Template) -> Result<Arc<str>, Failure> {
        self.join(&template.parts, print::text)
    }

    /// Fills in the references. Their values are never expanded again.
    pub fn join(&self, parts: &[Part], print: fn(&Value) -> Arc<str>) -> Result<Arc<str>, Failure> {
        let piece = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Ref(reference) => self.read(reference).map(|value| print(&value)),
            Part::Formula(_) => {
                let printed = |piece| match piece {
                    Piece::Text(text) => text,
                    Piece::Value(value) => print(&value),
                };
                Ok(self.pieces(part)?.into_iter().map(printed).collect::<Vec<_>>().concat().into())
            }
        };
        if let [only] = parts {
            return piece(only);
        }
        let mut text = String::new();
        let max = self.run.start.limits.text_bytes;
        for part in parts {
            text.push_str(&piece(part)?);
            if text.len() > max {
                return Err(
                    Failure::fatal(format!("a text is larger than {max} bytes")).hint(limits::raise("text_bytes"))
                );
            }
        }
        Ok(text.into())
    }
}
