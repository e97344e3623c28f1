//! The flags of `leat serve`, `leat worker`, `leat keys` and `leat store`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use leat_core::Name;
use leat_core::roles::Roles;

use super::{ModelArg, ProjectArg, name_and_value};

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
        /// For answering the approvals of a role, or of several with commas between; by default, of `staff`
        #[arg(long, value_name = "ROLE", group = "scope", num_args = 0..=1, default_missing_value = Roles::STAFF,
            value_delimiter = ',', value_parser = role)]
        approver: Vec<Name>,
        /// For a link to an app's chat page, whose path is printed
        #[arg(long, value_name = "NAME", group = "scope")]
        link: Option<String>,
        /// An input that the caller of the key or the link cannot change; may be repeated
        #[arg(short = 'i', long = "input", value_name = "NAME=VALUE", value_parser = name_and_value,
            conflicts_with_all = ["admin", "approver"])]
        input: Vec<(String, String)>,
        /// What the model calls of its runs may cost in a day, in US dollars
        #[arg(long, value_name = "DOLLARS", value_parser = super::dollars, conflicts_with_all = ["admin", "approver"])]
        daily_budget: Option<f64>,
        /// A note of what it is for, or of whose it is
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

fn role(text: &str) -> Result<Name, String> {
    match Roles::name(text)? {
        name if &*name == Roles::USER => {
            Err("`user` stands for a run's own user, who answers with the app's key".into())
        }
        name => Ok(name),
    }
}
