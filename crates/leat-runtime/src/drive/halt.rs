//! Ending a run at a call that is not allowed.
//!
//! The machine is never told, so no `retry`, fallback or `on_error` can take another path, and the journal has nothing
//! of the call. The calls that are in flight have been paid for, and are waited for.

use leat_core::effect::Failure;
use leat_core::machine::Fault;

use super::{CallId, Driver, Ending};

impl Driver<'_> {
    pub(super) fn halt(&mut self, id: CallId, failure: Failure) {
        let Some((call, member)) = self.calls.get(&id).zip(self.members.get(&id.0)) else { return };
        let node = member.via.first().map_or(call.node, |(_, node)| *node);
        self.halted.get_or_insert_with(|| Box::new(Fault { node, path: String::new(), attempts: 1, failure }));
    }

    /// Its approvals are withdrawn, as after any failure.
    pub(super) fn halted_ending(&mut self) -> Option<Ending> {
        let fault = self.halted.take()?;
        for call in Vec::from_iter(self.asked.keys().copied()) {
            self.close(call);
        }
        Some(Ending::Halted(fault))
    }
}
