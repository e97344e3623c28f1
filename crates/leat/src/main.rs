//! The command line.

mod agent;
mod approve;
mod args;
mod batch;
mod chat;
mod check;
#[cfg(feature = "servers")]
#[cfg_attr(not(feature = "cluster"), path = "no_cluster.rs")]
mod cluster;
mod code;
mod compile;
mod doctor;
mod eval;
mod fix;
mod graph;
mod import;
mod init;
mod inputs;
mod junit;
mod kb;
#[cfg(feature = "servers")]
mod keys;
mod output;
mod plan;
mod process;
mod progress;
mod projects;
mod report;
mod run;
mod runs;
#[cfg(feature = "servers")]
mod serve;
mod signals;
mod store;
mod table;
mod test;
mod time;
mod tool;
mod usage;
mod users;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use leat_documents::reader;
use leat_project::Problem;
use leat_sandbox::javascript;
use leat_settings::Settings;
use tokio::runtime::Builder;

use crate::args::{Cli, Command, SchemaKind, Validate};
use crate::output::{Exit, Output};

fn main() -> ExitCode {
    leat_template::silence_contained_panics();
    if std::env::args_os().nth(1).is_some_and(|first| first == javascript::ARGUMENT) {
        return javascript::serve().map_or(Exit::Failed, |()| Exit::Done).into();
    }
    if std::env::args_os().nth(1).is_some_and(|first| first == reader::ARGUMENT) {
        return reader::serve();
    }
    process::raise_open_file_limit();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::usage_error(&error).into(),
    };
    let output = Output { json: cli.json };
    // Starting threads would take longer than a short run.
    let builder = if matches!(cli.command, Command::Serve(_) | Command::Worker(_)) {
        process::set_background_hooks();
        Builder::new_multi_thread
    } else {
        Builder::new_current_thread
    };
    let runtime = builder().enable_all().build();
    let done = runtime.map_err(|error| Problem::failed(format!("cannot start: {error}"))).and_then(|runtime| {
        let done = runtime.block_on(dispatch(cli.command, output));
        // A name lookup that is still under way cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        done
    });
    done.unwrap_or_else(|problem| output.problem(problem)).into()
}

async fn dispatch(command: Command, output: Output) -> Result<Exit, Problem> {
    match command {
        Command::Init { folder } => init::init(&folder, output),
        Command::Check(args)
        | Command::Chatflow(Validate::Validate(args))
        | Command::Workflow(Validate::Validate(args)) => check::check(&args, output).await,
        // With `--json`, a run that cannot start is printed in the same shape as any other.
        Command::Run(args) => {
            Ok(run::run(args, output).await.unwrap_or_else(|it| report::result(&it.into(), output, false)))
        }
        Command::Chat(args) => chat::chat(args, output).await,
        Command::Test(args) => test::test(args, output).await,
        Command::Eval(args) => eval::eval(args, output).await,
        Command::Compile(args) => compile::compile(args, output),
        Command::Import(args) => import::import(args, output).await,
        Command::Runs(args) => runs::runs(args, output).await,
        Command::Users(args) => users::users(args, output).await,
        Command::Kb(args) => kb::kb(args, output).await,
        Command::Agent(args) => agent::agent(args, output).await,
        Command::Graph(args) => graph::graph(args, output).await,
        Command::Plan(command) => plan::plan(command, output).await,
        command @ (Command::Serve(_)
        | Command::Worker(_)
        | Command::Keys(_)
        | Command::Mcp { .. }
        | Command::Lsp { .. }) => dispatch_servers(command, output).await,
        Command::Store(args) => store::store(args, output).await,
        Command::Tool(args) => tool::tool(args).await,
        Command::Code => Ok(code::code().await),
        Command::Doctor { models } => doctor::doctor(models, output).await,
        Command::Guide => {
            output::raw(include_bytes!("../../../docs/guide.md"));
            Ok(Exit::Done)
        }
        Command::Schema { kind } => {
            output::pretty_json(&match kind {
                SchemaKind::Flow => leat_project::flow_schema(),
                SchemaKind::Agent => leat_project::agent_schema(),
                SchemaKind::Test => leat_project::test_schema(),
                SchemaKind::Eval => leat_project::eval_schema(),
                SchemaKind::Config => Settings::json_schema(),
            });
            Ok(Exit::Done)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "leat", &mut script);
            output::raw(&script);
            Ok(Exit::Done)
        }
    }
}

#[cfg(feature = "servers")]
async fn dispatch_servers(command: Command, output: Output) -> Result<Exit, Problem> {
    match command {
        Command::Serve(args) => serve::serve(args).await,
        Command::Worker(args) => serve::worker(args).await,
        Command::Keys(args) => keys::keys(args, output).await,
        Command::Mcp { folder } => serve::mcp(&folder).await,
        _ => leat_lsp::serve().await.map(|()| Exit::Done),
    }
}

#[cfg(not(feature = "servers"))]
async fn dispatch_servers(_: Command, _: Output) -> Result<Exit, Problem> {
    Err(Problem::invalid("this leat was built without its servers")
        .hint("build it again without `--no-default-features`"))
}
