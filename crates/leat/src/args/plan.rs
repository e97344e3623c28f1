//! The flags of `leat plan`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::ModelArg;

#[derive(Subcommand)]
pub enum PlanCommand {
    /// Find every problem in a plan
    Check {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        /// Fail on whatever does not fit the schema
        #[arg(long)]
        strict: bool,
    },
    /// Show a plan's summary, order and statuses
    Show {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Convert a plan whose tasks are inline, and keep the original
    Migrate {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Have a model read the current folder and write a plan
    New {
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        goal: String,
        /// Where to save it; by default a new folder under plans/
        #[arg(short, long, value_name = "DIR")]
        out: Option<PathBuf>,
        #[command(flatten)]
        model: ModelArg,
    },
    /// Carry out the tasks that are not completed, in the current folder
    Run {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// agent, codex, a name from leat.toml, or a command that takes the prompt on stdin
        #[arg(long, value_name = "CMD")]
        executor: Option<String>,
        /// How many tasks run at once
        #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
        jobs: u16,
        /// Run the plan's own test commands through a shell; with =all, its verifications too
        #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true, default_missing_value = "tests")]
        verify: Option<VerifyArg>,
        #[command(flatten)]
        model: ModelArg,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum VerifyArg {
    Tests,
    All,
}
