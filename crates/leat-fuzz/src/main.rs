//! The fuzzer, which `scripts/fuzz` builds and starts. `LEAT_FUZZ` names its target.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<leat_fuzz::Target> = LazyLock::new(|| {
    let wanted = std::env::var("LEAT_FUZZ").unwrap_or_default();
    leat_fuzz::TARGETS.iter().find(|(name, _)| *name == wanted).expect("LEAT_FUZZ names a target").1
});

libfuzzer_sys::fuzz_target!(|text: &str| TARGET(text));
