//! `[code]`.

use std::num::NonZeroU16;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// How code runs.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CodeSettings {
    /// The interpreter: a command, or a path from this file's folder such as `.venv/bin/python`.
    pub python: PathBuf,
    /// Lets Python connect anywhere, private addresses too.
    pub network: bool,
    /// `false` runs code with all of leat's own rights, for machines that cannot confine it.
    pub confine: bool,
    /// How many calls run at once.
    pub concurrency: NonZeroU16,
    /// The limits of the body form and of `leat code`.
    pub body: Ceilings,
    /// The limits of the `main` form.
    pub main: Ceilings,
}

impl Default for CodeSettings {
    fn default() -> CodeSettings {
        CodeSettings {
            python: "python3".into(),
            network: false,
            confine: true,
            concurrency: NonZeroU16::new(8).expect("8 is not 0"),
            body: Ceilings::default(),
            main: Ceilings::default(),
        }
    }
}

/// Each is both the default and the most that a step's `limits` can ask for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ceilings {
    pub timeout_ms: Option<u64>,
    pub memory_bytes: Option<u64>,
    /// The size of the result as JSON, and also of what is printed.
    pub max_output_bytes: Option<u64>,
    /// JavaScript's stack. At most 6 MiB takes effect.
    pub max_stack_bytes: Option<u64>,
    pub max_code_bytes: Option<u64>,
    /// What Python may keep in its folder.
    pub max_disk_bytes: Option<u64>,
}
