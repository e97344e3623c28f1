//! Joins the machine's segments with the models' deltas into one stream of text.

use std::collections::HashMap;
use std::sync::Arc;

use leat_core::machine::{EffectId, Segment};

use super::{Observer, Update};
use crate::secrets::Masker;

pub struct Merger {
    masker: Arc<Masker>,
    /// The text of effects whose turn has not come.
    early: HashMap<EffectId, String>,
    /// The effect whose turn it is, and where in `said` its text begins.
    live: Option<(EffectId, usize)>,
    said: String,
    /// The end of `said` that has not been shown, since it may be the start of a secret.
    held: String,
}

impl Merger {
    pub fn new(masker: Arc<Masker>) -> Merger {
        Merger { masker, early: HashMap::new(), live: None, said: String::new(), held: String::new() }
    }

    pub fn delta(&mut self, effect: EffectId, text: &str, observer: &mut dyn Observer) {
        match self.live {
            Some((live, _)) if live == effect => self.say(text, observer),
            _ => self.early.entry(effect).or_default().push_str(text),
        }
    }

    pub fn segment(&mut self, segment: Segment, observer: &mut dyn Observer) {
        let start = self.live.take().map_or(self.said.len(), |(_, start)| start);
        let text: Arc<str> = match segment {
            Segment::Text(text) => text,
            Segment::Live(effect) => {
                self.live = Some((effect, start));
                self.early.remove(&effect).unwrap_or_default().into()
            }
        };
        match text.strip_prefix(&self.said[start..]) {
            Some(rest) => self.say(rest, observer),
            // The step's text is not what was streamed: the call failed, and a fallback took its place.
            None => {
                self.said.replace_range(start.., &text);
                self.held.clone_from(&self.said);
                observer.observe(Update::Replace(&self.masker.release(&mut self.held)));
            }
        }
    }

    /// Forgets an effect that has ended, and says whether some of its text went to the client.
    pub fn end(&mut self, effect: EffectId) -> bool {
        self.early.remove(&effect);
        self.live.is_some_and(|(live, start)| live == effect && self.said.len() > start)
    }

    /// Shows what was held back. Only for an answer that is whole, since a broken one may end inside a secret.
    pub fn finish(&mut self, observer: &mut dyn Observer) {
        if !self.held.is_empty() {
            observer.observe(Update::Text(&self.masker.text(&std::mem::take(&mut self.held))));
        }
    }

    fn say(&mut self, text: &str, observer: &mut dyn Observer) {
        self.said.push_str(text);
        self.held.push_str(text);
        let shown = self.masker.release(&mut self.held);
        if !shown.is_empty() {
            observer.observe(Update::Text(&shown));
        }
    }
}
