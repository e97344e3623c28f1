//! The flags of `leat agent`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::ProjectArg;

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
