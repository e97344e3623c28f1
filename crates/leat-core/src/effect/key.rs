//! The name of an effect in a run, which does not depend on the order of outcomes.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// Written as `each[3]/fetch#1`, or as `call#1/pay#1` in a flow that was called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EffectKey {
    /// The execution of the step that asked for it.
    pub step: Arc<str>,
    /// Counts that step's effects from 1, the waits between its attempts too.
    pub number: u32,
}

impl EffectKey {
    /// The path of a step in the machine that answers this effect.
    pub fn inner_step(&self, step: &str) -> Arc<str> {
        format!("{self}/{step}").into()
    }
}

impl fmt::Display for EffectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.step, self.number)
    }
}

/// Only the store has a key as text.
impl FromStr for EffectKey {
    type Err = String;

    fn from_str(text: &str) -> Result<EffectKey, String> {
        let key = text
            .rsplit_once('#')
            .and_then(|(step, number)| Some(EffectKey { step: step.into(), number: number.parse().ok()? }));
        key.ok_or_else(|| format!("`{text}` is not the key of an effect"))
    }
}
