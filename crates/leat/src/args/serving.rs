//! The flags of `leat serve`, `leat worker`, `leat keys` and `leat store`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{ModelArg, ProjectArg};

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
pub struct WorkerArgs {
    /// The folder that the servers serve
    #[arg(default_value = ".", value_name = "DIR")]
    pub folder: PathBuf,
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
    #[command(group = clap::ArgGroup::new("scope").required(true))]
    Create {
        /// For one app: its file's name without the extension, or a stored agent's name
        #[arg(long, value_name = "NAME", group = "scope")]
        app: Option<String>,
        /// For the management API and the pages
        #[arg(long, group = "scope")]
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
