//! The commands, and the flags that several of them share.

mod agent;
mod kb;
mod plan;
mod running;
mod runs;
mod serving;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use leat_core::effect::ModelName;
use leat_settings::{Dollars, Model};

pub use self::agent::*;
pub use self::kb::*;
pub use self::plan::*;
pub use self::running::*;
pub use self::runs::*;
pub use self::serving::*;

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
    /// Score a flow on rows of data, and compare models or prompts
    Eval(EvalArgs),
    /// Turn a Dify app file into a flow or an agent
    Import(ImportArgs),
    /// Print a flow as a Dify app file
    Compile(CompileArgs),
    /// List, show, resume, replay and answer earlier runs, and sum their cost
    Runs(RunsArgs),
    /// Delete everything that is stored about a user
    Users(UsersArgs),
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
    /// Carry out the runs that servers hand to Temporal
    Worker(WorkerArgs),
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
    Doctor {
        /// Also make one tiny call to each model that the project names
        #[arg(long)]
        models: bool,
    },
    /// Be an editor's language server, over stdin and stdout
    Lsp {
        /// Some editors pass this. It changes nothing
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a short guide to the language, for people and coding agents
    Guide,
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
    Eval,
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
    /// Correct the misspellings that can mean only one thing
    #[arg(long)]
    pub fix: bool,
    #[arg(long, value_enum, default_value = "text")]
    pub format: CheckFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum CheckFormat {
    Text,
    /// Annotate a pull request, from GitHub Actions
    Github,
}

#[derive(Args)]
pub struct ImportArgs {
    /// An app as Dify exports it, or with --out a folder of them
    pub app: PathBuf,
    /// Write a project into this folder, in place of printing one file
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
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
pub struct ModelArg {
    /// Send every model call to this model
    #[arg(long, value_name = "PROVIDER/MODEL", value_parser = model_name)]
    pub model: Option<ModelName>,
}

#[derive(Args)]
pub struct CostArg {
    /// Make no further model call once this many US dollars have been spent
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    pub max_cost: Option<f64>,
}

#[derive(Args)]
pub struct ProjectArg {
    /// Use the settings and data of this folder
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    pub project: PathBuf,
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

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().map_err(|_| "write an amount such as 2.50")?;
    Dollars::try_from(amount).map(|dollars| dollars.0)
}

fn model_name(text: &str) -> Result<ModelName, String> {
    Model::try_from(text.to_owned()).map(|model| model.0)
}
