//! What a write needs to itself. On PostgreSQL, writes whose scopes do not overlap run side by side.
//!
//! A job has to name every run and conversation whose rows it changes, or on whose rows it decides. A transaction takes
//! all its locks first and in order, so no two wait for each other.

use std::collections::BTreeSet;

use leat_core::print;

use crate::RunKey;

#[derive(Clone, Debug)]
pub enum Scope {
    Everything,
    /// The numbers of locks. Two things may have the same, and then merely take turns.
    Only(BTreeSet<i32>),
}

impl Scope {
    pub fn run(run: RunKey) -> Scope {
        Scope::Only([run.0 as i32].into())
    }

    /// A conversation, a file, an upload or a run that has no key yet.
    pub fn named(name: &str) -> Scope {
        let number = i32::from_str_radix(&print::sha256(name)[..7], 16).expect("a hash is in hexadecimal");
        Scope::Only([-number].into())
    }

    pub fn and(self, others: impl IntoIterator<Item = Scope>) -> Scope {
        others.into_iter().fold(self, |so_far, other| match (so_far, other) {
            (Scope::Only(mut locks), Scope::Only(more)) => {
                locks.extend(more);
                Scope::Only(locks)
            }
            _ => Scope::Everything,
        })
    }
}
