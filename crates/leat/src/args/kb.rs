//! The flags of `leat kb`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::ProjectArg;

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
        /// Metadata for these documents, which a search can filter by
        #[arg(long, value_name = "NAME=VALUE")]
        meta: Vec<String>,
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
        /// Search only the documents that have this metadata
        #[arg(long, value_name = "NAME=VALUE")]
        filter: Vec<String>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SearchMode {
    Keyword,
    Vector,
    Hybrid,
}
