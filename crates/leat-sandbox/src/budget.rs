//! The limits of one call.

use leat_core::effect::CodeLimits;
use leat_settings::CodeSettings;
use serde::{Deserialize, Serialize};

use crate::{CodeError, ErrorType};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// The limits of one call.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Budget {
    pub timeout_ms: u64,
    pub memory_bytes: u64,
    pub max_output_bytes: u64,
    pub max_stack_bytes: u64,
    pub max_code_bytes: u64,
    pub max_disk_bytes: u64,
    has_main: bool,
    /// The step's own `limits`, which errors must point to where they were the lower.
    #[serde(skip)]
    asked: CodeLimits,
}

impl Budget {
    /// The most that a call may have.
    pub fn ceiling(settings: &CodeSettings, has_main: bool) -> Budget {
        let set = if has_main { &settings.main } else { &settings.body };
        let choose = |set: Option<u64>, body, main| set.unwrap_or(if has_main { main } else { body });
        Budget {
            timeout_ms: choose(set.timeout_ms, 1000, 15_000),
            memory_bytes: choose(set.memory_bytes, 16 * MIB, 512 * MIB),
            max_output_bytes: choose(set.max_output_bytes, MIB, 16 * MIB),
            // The child's real stack is 8 MiB, and QuickJS must notice the end first.
            max_stack_bytes: choose(set.max_stack_bytes, 512 * KIB, 4 * MIB).clamp(1, 6 * MIB),
            max_code_bytes: choose(set.max_code_bytes, 256 * KIB, 4 * MIB),
            max_disk_bytes: choose(set.max_disk_bytes, 0, 256 * MIB),
            has_main,
            asked: CodeLimits::default(),
        }
    }

    pub fn lowered_to(self, asked: CodeLimits) -> Budget {
        let below = |asked: Option<u64>, ceiling| asked.filter(|asked| *asked < ceiling);
        let asked = CodeLimits {
            timeout_ms: below(asked.timeout_ms, self.timeout_ms),
            memory_bytes: below(asked.memory_bytes, self.memory_bytes),
            max_output_bytes: below(asked.max_output_bytes, self.max_output_bytes),
        };
        Budget {
            timeout_ms: asked.timeout_ms.unwrap_or(self.timeout_ms),
            memory_bytes: asked.memory_bytes.unwrap_or(self.memory_bytes),
            max_output_bytes: asked.max_output_bytes.unwrap_or(self.max_output_bytes),
            asked,
            ..self
        }
    }

    /// The name, the value asked for and the ceiling of each limit that asks for too much.
    pub fn refusals(self, asked: CodeLimits) -> impl Iterator<Item = (&'static str, u64, u64)> {
        let named = ["timeout_ms", "memory_bytes", "max_output_bytes"].into_iter();
        named.filter_map(move |name| {
            let (ceiling, asked) = Budget { asked, ..self }.limit(name);
            asked.filter(|asked| *asked > ceiling).map(|asked| (name, asked, ceiling))
        })
    }

    pub fn table(self) -> &'static str {
        if self.has_main { "[code.main]" } else { "[code.body]" }
    }

    fn limit(self, name: &str) -> (u64, Option<u64>) {
        match name {
            "timeout_ms" => (self.timeout_ms, self.asked.timeout_ms),
            "memory_bytes" => (self.memory_bytes, self.asked.memory_bytes),
            "max_output_bytes" => (self.max_output_bytes, self.asked.max_output_bytes),
            "max_stack_bytes" => (self.max_stack_bytes, None),
            "max_code_bytes" => (self.max_code_bytes, None),
            _ => (self.max_disk_bytes, None),
        }
    }

    pub(crate) fn exceeded(self, name: &str, what: impl std::fmt::Display) -> CodeError {
        let (limit, asked) = self.limit(name);
        let kind = if name == "timeout_ms" { ErrorType::TimeoutError } else { ErrorType::ResourceError };
        CodeError::new(kind, format!("{what}; `{name}` is {limit}")).hint(match asked {
            Some(_) => format!("to allow more, raise `{name}` in its `limits`"),
            None => format!("to allow more, raise `{name}` under {} in leat.toml", self.table()),
        })
    }
}
