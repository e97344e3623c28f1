//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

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
    /// Run a flow, or one turn of an agent
    Run(RunArgs),
    /// Talk to a chatflow or an agent in the terminal
    Chat(ChatArgs),
    /// Run *.test.yaml files, offline
    Test(TestArgs),
    /// Print a flow as a Dify app file
    Compile(CompileArgs),
    /// List, show, resume and answer earlier runs
    Runs(RunsArgs),
    /// Fill and search knowledge bases
    Kb(KbArgs),
    /// Store agents, and change them a setting at a time
    Agent(AgentArgs),
    /// Draw a flow, an agent, a Dify app or a plan
    Graph(GraphArgs),
    /// Check, show, write and carry out plans
    #[command(subcommand)]
    Plan(PlanCommand),
    /// Serve a folder of flows, agents and Dify apps over HTTP
    Serve(ServeArgs),
    /// Make, list and revoke the keys to a server
    Keys(KeysArgs),
    /// Move the store to PostgreSQL
    Store(StoreArgs),
    /// Offer a project's flows and agents to an MCP client, over stdin and stdout
    Mcp {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Run one tool, and print its outputs
    Tool(ToolArgs),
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
    Agent,
    Test,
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
pub struct CompileArgs {
    /// A chatflow or a workflow
    pub file: PathBuf,
    /// The model for steps that name none
    #[arg(long, value_name = "PROVIDER/MODEL", value_parser = model_name)]
    pub model: Option<ModelName>,
}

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
    /// Make no outside call and run no code; show the path taken, and each prompt and request
    #[arg(long)]
    pub dry_run: bool,
    /// Keep no record of the run
    #[arg(long)]
    pub no_history: bool,
    /// Run once for each row of a JSONL, CSV or xlsx file, or each JSON line of standard input for `-`
    #[arg(long, value_name = "FILE")]
    pub batch: Option<PathBuf>,
    /// How many rows of a batch run at once
    #[arg(long, value_name = "N", default_value_t = 4, requires = "batch", value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,
    /// Run every row, even if an interrupted batch has finished some
    #[arg(long, requires = "batch")]
    pub fresh: bool,
}

#[derive(Args)]
pub struct ModelArg {
    /// Send every model call to this model
    #[arg(long, value_name = "PROVIDER/MODEL", value_parser = model_name)]
    pub model: Option<ModelName>,
}

#[derive(Args)]
pub struct ProjectArg {
    /// Use the settings and data of this folder
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    pub project: PathBuf,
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
pub struct RunsArgs {
    #[command(subcommand)]
    pub command: RunsCommand,
    #[command(flatten)]
    pub project: ProjectArg,
}

#[derive(Subcommand)]
pub enum RunsCommand {
    /// List runs, newest first
    List {
        /// Only those of the flow with this name
        #[arg(long, value_name = "NAME")]
        flow: Option<String>,
        #[arg(long, value_parser = ["succeeded", "failed", "paused", "stopped", "running", "interrupted"])]
        status: Option<String>,
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: usize,
    },
    /// Show what each step of a run did
    Show {
        /// A run's id, or `last`
        id: String,
    },
    /// Go on from the step that failed or was interrupted
    Resume {
        /// A run's id, or `last`
        id: String,
        /// The same as --file
        #[arg(value_name = "FILE", conflicts_with = "file")]
        corrected: Option<PathBuf>,
        /// Go on with this corrected file, reusing each outcome whose request is unchanged
        #[arg(long)]
        file: Option<PathBuf>,
        #[command(flatten)]
        model: ModelArg,
    },
    /// Answer an approval, and go on
    Answer {
        token: String,
        #[arg(long)]
        action: String,
        #[command(flatten)]
        inputs: InputArgs,
        #[command(flatten)]
        model: ModelArg,
    },
    /// Print a test file that replays a run
    ToTest {
        /// A run's id, or `last`
        id: String,
    },
    /// Remove old runs; by default, those over 30 days old. Running and paused ones stay
    Prune {
        /// Such as 12h or 7d
        #[arg(long, value_name = "AGE", value_parser = age)]
        older_than: Option<Duration>,
        /// Keep the newest N
        #[arg(long, value_name = "N")]
        keep: Option<usize>,
        /// Whatever their age
        #[arg(long, conflicts_with = "older_than")]
        all: bool,
    },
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

#[derive(Args)]
pub struct GraphArgs {
    /// A file, an agent's name, or a plan's folder
    pub file: PathBuf,
    #[arg(long, default_value = "svg")]
    pub format: GraphFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Svg,
    Mermaid,
}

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

#[derive(Args)]
pub struct ServeArgs {
    #[arg(default_value = ".", value_name = "DIR")]
    pub folder: PathBuf,
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:5328")]
    pub listen: String,
    #[command(flatten)]
    pub model: ModelArg,
}

#[derive(Args)]
pub struct StoreArgs {
    #[command(subcommand)]
    pub command: StoreCommand,
    #[command(flatten)]
    pub project: ProjectArg,
}

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Copy the SQLite store and its files into the empty database of `database_url`
    Copy,
}

#[derive(Args)]
pub struct KeysArgs {
    #[command(subcommand)]
    pub command: KeysCommand,
    #[command(flatten)]
    pub project: ProjectArg,
}

#[derive(Subcommand)]
pub enum KeysCommand {
    /// Print a new key. It is shown only this once
    Create {
        /// For one app: its file's name without the extension, or a stored agent's name
        #[arg(long, value_name = "NAME", required_unless_present = "admin", conflicts_with = "admin")]
        app: Option<String>,
        /// For the management API and the pages
        #[arg(long)]
        admin: bool,
        /// A note of what it is for
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
    },
    /// List the keys, by their ids
    List,
    /// Make a key stop working, at once
    Revoke {
        /// Its id, or the key itself
        id: String,
    },
}

#[derive(Args)]
pub struct AgentArgs {
    #[command(subcommand)]
    pub command: AgentCommand,
    #[command(flatten)]
    pub project: ProjectArg,
}

#[derive(Subcommand)]
pub enum AgentCommand {
    /// Store the settings that a file names, and keep the others
    Apply { file: PathBuf },
    /// Print an agent as a file that `apply` takes
    Get { name: String },
    /// Change some settings: absent keeps, null resets, and lists have _add and _remove
    Patch {
        name: String,
        /// A JSON object, or @FILE
        #[arg(long, value_name = "JSON")]
        patch: String,
        /// Refuse, unless the agent is at this revision
        #[arg(long, value_name = "N")]
        if_revision: Option<i64>,
    },
    /// List the stored agents
    List,
    /// Show what each revision changed
    History { name: String },
    /// Go back to a revision, by default the one before the newest, as a new revision
    Rollback {
        name: String,
        #[arg(conflicts_with = "to")]
        revision: Option<i64>,
        /// The same as REVISION
        #[arg(long, visible_alias = "revision", value_name = "N")]
        to: Option<i64>,
    },
    /// Delete an agent. Its history stays
    Delete { name: String },
}

#[derive(Args)]
pub struct KbArgs {
    #[command(subcommand)]
    pub command: KbCommand,
    #[command(flatten)]
    pub project: ProjectArg,
}

#[derive(Subcommand)]
pub enum KbCommand {
    /// Index files and folders; adding them again redoes only what changed
    Add {
        name: String,
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// An embedding model for a new base: hf:ORG/NAME, ./FOLDER or PROVIDER/MODEL
        #[arg(long, visible_alias = "embedding")]
        model: Option<String>,
    },
    /// List the bases
    List,
    /// Remove a base, or only its documents under some paths
    Remove {
        name: String,
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show the passages that best match a query
    Search {
        name: String,
        #[arg(allow_hyphen_values = true)]
        query: String,
        #[arg(long, value_name = "N", default_value_t = 5)]
        top_k: u16,
        /// By default hybrid for a base with a model, and else keyword
        #[arg(long)]
        mode: Option<SearchMode>,
        /// Have a cross-encoder order the best hits
        #[arg(long)]
        rerank: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SearchMode {
    Keyword,
    Vector,
    Hybrid,
}

fn age(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.ok().and_then(|age| age.try_into().ok()).ok_or("write an age such as 30m, 12h, 7d or 2w")
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn model_name(text: &str) -> Result<ModelName, String> {
    Model::try_from(text.to_owned()).map(|model| model.0)
}
