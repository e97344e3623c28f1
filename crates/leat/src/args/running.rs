//! The flags of the commands that run something.

use std::path::PathBuf;

use clap::Args;

use super::{CostArg, ModelArg, ProjectArg, name_and_value};

#[derive(Args)]
pub struct InputArgs {
    /// The inputs, as a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    pub inputs: Option<String>,
    /// One input; may be repeated, and wins over --inputs. A file is NAME=@PATH
    #[arg(short = 'i', long = "input", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub input: Vec<(String, String)>,
}

#[derive(Args)]
pub struct RunArgs {
    /// A file, or an agent's name
    pub file: PathBuf,
    #[command(flatten)]
    pub inputs: InputArgs,
    /// The user's message, which the flow reads as sys.query
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub query: Option<String>,
    /// A file that comes with the message, which the flow reads in sys.files; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Who is asking, which the flow reads as sys.user
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Make the run a turn of this conversation, which is made on first use
    #[arg(long, value_name = "ID", conflicts_with_all = ["batch", "no_history"])]
    pub conversation: Option<String>,
    #[command(flatten)]
    pub model: ModelArg,
    #[command(flatten)]
    pub cost: CostArg,
    /// Make no outside call and run no code; show the path taken, and each prompt and request
    #[arg(long)]
    pub dry_run: bool,
    /// With --json, print a line for each piece of the answer before the result
    #[arg(long, requires = "json", conflicts_with_all = ["batch", "dry_run"])]
    pub stream: bool,
    /// Keep no record of the run
    #[arg(long)]
    pub no_history: bool,
    /// Run once for each row of a JSONL, CSV or xlsx file, each file in a folder, or each JSON line of stdin for `-`
    #[arg(long, value_name = "PATH")]
    pub batch: Option<PathBuf>,
    /// Print a batch's results as CSV, with a column for each output
    #[arg(long, requires = "batch", conflicts_with = "json")]
    pub csv: bool,
    /// How many rows of a batch run at once
    #[arg(long, value_name = "N", default_value_t = 4, requires = "batch")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,
    /// Run every row, even if an interrupted batch has finished some
    #[arg(long, requires = "batch")]
    pub fresh: bool,
    /// Run only the rows that failed when this batch last ran; the others print their stored results
    #[arg(long, requires = "batch", conflicts_with_all = ["fresh", "no_history", "dry_run"])]
    pub retry_failed: bool,
}

#[derive(Args)]
pub struct ChatArgs {
    /// A file, or an agent's name
    pub file: PathBuf,
    #[command(flatten)]
    pub inputs: InputArgs,
    /// Go on with this conversation
    #[arg(long, value_name = "ID", conflicts_with = "no_history")]
    pub conversation: Option<String>,
    /// Who is talking, which the flow reads as sys.user
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    #[command(flatten)]
    pub model: ModelArg,
    /// Keep no record of the conversation
    #[arg(long)]
    pub no_history: bool,
}

#[derive(Args)]
pub struct TestArgs {
    /// Test files, or folders to search
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Make the calls that have no mock for real
    #[arg(long)]
    pub live: bool,
    #[command(flatten)]
    pub model: ModelArg,
}

#[derive(Args)]
pub struct EvalArgs {
    /// Eval files, or folders to search
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub model: ModelArg,
    /// Write the results to this file, to be a later eval's baseline
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Compare each row with the results in this file, and fail if a score fell by more than noise
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Ask the models again, even where their replies are cached
    #[arg(long)]
    pub no_cache: bool,
    /// Run each row N times, asking the models each time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeat: u16,
    /// Make the calls with side effects that have no mock for real
    #[arg(long)]
    pub live: bool,
    /// How many rows run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,
    #[command(flatten)]
    pub cost: CostArg,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write the results as Markdown, for a pull request; with no FILE, print that
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    pub markdown: Option<PathBuf>,
}

#[derive(Args)]
pub struct ToolArgs {
    /// calculator, datetime, json, web_search, url_reader, code_interpreter, a published flow, or SERVER/TOOL
    pub name: String,
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub project: ProjectArg,
}
