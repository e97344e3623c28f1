//! A run's machines in a process that does not have the run to itself.
//!
//! Deciding is pure, so every process that feeds them the journal has the same machines. A server thus sees the run's
//! steps and text, and a worker finds the request that it is to perform, without either passing between them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use leat_core::effect::{EffectKey, Outcome, Request};
use leat_core::machine::{Effect, Start};
use leat_project::{Flow, Problem};
use leat_store::{Approval, Awaited, Call, Entry, Handover, NewCall, Text};

use super::{CallId, Drive, Driven, Driver};
use crate::effects::callee;
use crate::journal::{Ending, Journal};
use crate::records::Pending;
use crate::runtime::Runtime;

pub struct Replica<'a> {
    driver: Driver<'a>,
    ending: Option<Ending>,
}

/// The text of calls that other processes make, by effect.
#[derive(Default)]
pub struct Heard(HashMap<EffectKey, Speech>);

#[derive(Default)]
struct Speech {
    so_far: String,
    untold: Vec<String>,
    /// The call is being made again after a crash, and says something else. Its whole text replaces this in the end.
    differs: bool,
}

impl Heard {
    fn add(&mut self, Text { effect, start, text }: Text) {
        let speech = self.0.entry(effect).or_default();
        let Some(before) = speech.so_far.get(start..).filter(|_| start == 0 || !speech.differs) else { return };
        let new = text.strip_prefix(before);
        speech.differs = new.is_none() && !before.starts_with(&text);
        speech.so_far.extend(new);
        speech.untold.extend(new.map(String::from));
    }
}

impl<'a> Replica<'a> {
    /// `with` has a journal, and its answerer is never asked.
    pub fn new(runtime: &'a Runtime, flow: &Arc<Flow>, start: Start, with: Drive<'a>) -> Replica<'a> {
        Replica { driver: Driver::new(runtime, flow, start, with), ending: None }
    }

    /// Where the entries that it has not had begin.
    pub fn position(&mut self) -> i64 {
        self.driver.journal().next_position()
    }

    pub async fn catch_up(&mut self, entries: Vec<Entry>, texts: Vec<Text>) {
        let masker = self.driver.runtime.masker();
        for text in texts {
            self.driver.heard.add(Text { text: masker.unseal_text(&text.text), ..text });
        }
        self.driver.journal().catch_up(entries);
        for (member, effect) in self.driver.take_held() {
            self.driver.recall(member, effect);
        }
        self.settle().await;
        let open: Vec<_> = self.driver.held.iter().map(|(member, effect)| (*member, effect.id)).collect();
        open.into_iter().for_each(|call| self.driver.tell_heard(call));
    }

    async fn settle(&mut self) {
        if self.ending.is_none() {
            self.ending = self.driver.settle().await;
        }
    }

    pub fn pause(&mut self) {
        self.driver.show_held_text();
    }

    /// Of an effect that has no outcome yet.
    pub fn request(&self, key: &EffectKey) -> Option<Request> {
        self.driver.held.iter().find(|(_, effect)| effect.key == *key).map(|(_, effect)| effect.request.clone())
    }

    /// Whether it waits for a call that is slow, or heavy enough to be worth spreading over machines.
    pub fn awaits_long_call(&self) -> bool {
        let is_long = |request: &Request| match request {
            Request::Model(_) | Request::Code(_) | Request::Extract(_) | Request::Search(_) => true,
            Request::Tool(tool) => matches!(&*tool.name, "code_interpreter" | "url_reader"),
            _ => false,
        };
        self.driver.held.iter().any(|(_, effect)| is_long(&effect.request))
    }

    /// Feeds it the outcomes that are due, and commits them with the calls that they lead to. `None` if it is at an
    /// end.
    pub async fn advance(
        &mut self,
        handover: Handover,
        mut calls: Vec<Call>,
        approvals: Vec<Approval>,
    ) -> Result<Option<Awaited>, Problem> {
        self.driver.asked.clear();
        self.driver.journal().begin_turn(handover, approvals);
        let mut opened: HashSet<_> = calls.iter().map(|call| call.effect.clone()).collect();
        let mut new = Vec::new();
        while self.ending.is_none() {
            for (member, effect) in self.driver.take_held() {
                let is_new = opened.insert(effect.key.clone());
                if !is_new || self.driver.open(member, &effect, &mut new).await {
                    self.driver.held.push((member, effect));
                }
            }
            self.driver.give_due(&mut calls);
            if self.driver.given.is_empty() && self.driver.awake.is_empty() {
                break;
            }
            self.settle().await;
        }

        let held = self.driver.take_held();
        let open: HashSet<_> = held.iter().map(|(_, effect)| &effect.key).collect();
        let only_asks = held.len() == self.driver.asked.len();
        self.ending = self.ending.take().or_else(|| self.driver.halted_ending());
        self.ending = self.ending.take().or(handover.stopping.then_some(Ending::Stopped));
        self.ending = self.ending.take().or(only_asks.then_some(Ending::Paused));
        if self.ending.is_some() {
            return Ok(None);
        }
        calls.retain(|call| !open.contains(&call.effect));
        new.retain(|call| open.contains(&call.effect));
        self.driver.held = held;
        let commit = self.driver.journal().commit_turn(move |db, run| {
            calls.iter().try_for_each(|closed| db.close_call(closed.key))?;
            new.iter().try_for_each(|call| db.open_call(run, call))?;
            db.awaited(run)
        });
        let awaited = commit.await?;
        let wait_ms = awaited.wait_ms.into_iter().chain(self.driver.next_deadline().map(|(ms, _)| ms)).min();
        Ok(Some(Awaited { wait_ms, ..awaited }))
    }

    pub fn into_driven(self) -> Driven {
        self.driver.into_driven(self.ending.unwrap_or(Ending::Stopped))
    }
}

impl Driver<'_> {
    fn journal(&mut self) -> &mut Journal {
        self.with.journal.as_mut().expect("a replica has a journal")
    }

    /// Without those that have been closed since.
    fn take_held(&mut self) -> Vec<(usize, Effect)> {
        let mut held = std::mem::take(&mut self.held);
        held.retain(|(member, effect)| self.calls.contains_key(&(*member, effect.id)));
        held
    }

    /// Asks a person, starts a machine, or adds to `calls`. Says whether it is still to be held.
    async fn open(&mut self, member: usize, effect: &Effect, calls: &mut Vec<NewCall>) -> bool {
        let call = (member, effect.id);
        let Some(flow) = self.members.get(&member).map(|it| it.flow.clone()) else { return false };
        let ms = match &effect.request {
            Request::Approval(question) => {
                let pending = Pending::new(&flow.graph[effect.node], question, &self.runtime.masker());
                self.ask(call, pending, question.timeout_seconds);
                return true;
            }
            Request::Timer { ms } => Some(*ms),
            request => match callee::define(self.runtime, &flow, request).await {
                Some(definition) => {
                    self.define(member, effect, definition);
                    return false;
                }
                None => None,
            },
        };
        calls.extend(self.journal_and_ticket(call).map(|(journal, ticket)| journal.new_call(ticket, ms)));
        true
    }

    fn give_due(&mut self, calls: &mut [Call]) {
        let ids: HashMap<_, _> = self.held.iter().map(|(member, it)| (it.key.clone(), (*member, it.id))).collect();
        for call in calls {
            let Some((id, sealed)) = ids.get(&call.effect).zip(call.outcome.take()) else { continue };
            let outcome = self.runtime.masker().outcome(&sealed);
            // Which text went out does not matter here, but whether any did decides if the call may be tried again.
            if call.has_spoken && matches!(outcome, Outcome::Failed(_)) {
                self.delta(*id, "…");
            }
            self.given.push_back((*id, outcome));
        }
        self.time_out_overdue();
    }

    /// Passes on what another process has heard of a call's text.
    pub(super) fn tell_heard(&mut self, call: CallId) {
        let key = self.calls.get(&call).and_then(|call| call.ticket.as_ref()).map(|ticket| &ticket.effect);
        let untold = key.and_then(|key| self.heard.0.get_mut(key)).map(|speech| std::mem::take(&mut speech.untold));
        untold.into_iter().flatten().for_each(|text| self.delta(call, &text));
    }
}
