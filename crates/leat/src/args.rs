//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use leat_core::effect::ModelName;
use leat_runtime::settings::Model;

/// Check, run, test and serve AI workflows and agents kept in files.
#[derive(Parser)]
#[command(name = "leat", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a small project that runs as it is
    Init {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Find every problem in some files, with no network and no key
    #[command(visible_alias = "validate")]
    Check(CheckArgs),
    #[command(subcommand, hide = true)]
    Chatflow(Validate),
    #[command(subcommand, hide = true)]
    Workflow(Validate),
    /// Run a flow
    Run(RunArgs),
    /// Run JavaScript in the sandbox: {"code", "input", "limits"} on stdin, the result on stdout
    Code,
    /// Say what is set up on this machine, and what is missing
    Doctor,
    /// Print a JSON Schema, for editors
    Schema { kind: SchemaKind },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum Validate {
    /// The same as `leat check`
    Validate(CheckArgs),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaKind {
    Flow,
    Config,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Files, or folders to search
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub struct InputArgs {
    /// The inputs, as a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    pub inputs: Option<String>,
    /// One input; may be repeated, and wins over --inputs
    #[arg(short = 'i', long = "input", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub input: Vec<(String, String)>,
}

#[derive(Args)]
pub struct RunArgs {
    pub file: PathBuf,
    #[command(flatten)]
    pub inputs: InputArgs,
    /// The user's message, which the flow reads as sys.query
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub query: Option<String>,
    /// Who is asking, which the flow reads as sys.user
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Send every model call to this model
    #[arg(long, value_name = "PROVIDER/MODEL", value_parser = model_name)]
    pub model: Option<ModelName>,
    /// Make no outside call and run no code; show the path taken, and each prompt and request
    #[arg(long)]
    pub dry_run: bool,
    /// Keep no record of the run
    #[arg(long)]
    pub no_history: bool,
    /// Run once for each line of a JSONL file, or of standard input for `-`
    #[arg(long, value_name = "FILE")]
    pub batch: Option<PathBuf>,
    /// How many rows of a batch run at once
    #[arg(long, value_name = "N", default_value_t = 4, requires = "batch", value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn model_name(text: &str) -> Result<ModelName, String> {
    Model::try_from(text.to_owned()).map(|model| model.0)
}
