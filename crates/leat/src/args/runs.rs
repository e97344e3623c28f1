//! The flags of `leat runs` and `leat users`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};
use leat_core::Status;
use leat_runtime::runs::parse_time;
use leat_store::RunFilter;

use super::{CostArg, InputArgs, ModelArg, ProjectArg};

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
    List(Selection),
    /// Sum the tokens and the cost of model calls
    Usage {
        /// What to sum by; several may have commas between
        #[arg(long, value_name = "WHAT", value_delimiter = ',', default_value = "app")]
        by: Vec<UsageBy>,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Show what each step of a run did
    Show {
        /// A run's id, or `last`
        id: String,
    },
    /// End a run that is paused or interrupted, and withdraw its approvals
    Stop {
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
        #[command(flatten)]
        cost: CostArg,
    },
    /// Make a new run from today's file, reusing what came before a step
    Replay {
        /// A run's id, or `last`
        id: String,
        /// The first step to do again
        #[arg(long, value_name = "STEP")]
        from: String,
        /// Make calls with side effects without asking
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        model: ModelArg,
        #[command(flatten)]
        cost: CostArg,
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
    /// Print runs as rows for an eval, in JSON Lines
    ToData {
        /// Runs' ids; without any, the runs that `list` would show
        ids: Vec<String>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Delete a run for good, with its turn, its rating and the files that only it held
    Delete {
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
        /// Also remove the conversations that have been idle as long
        #[arg(long)]
        conversations: bool,
    },
}

#[derive(Args)]
pub struct FilterArgs {
    /// Only runs of the flow with this name
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// Only those that a server ran as this app
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Only those of this user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    #[arg(long, value_parser = PossibleValuesParser::new(Status::STORED.map(Status::name)).try_map(|name| name.parse::<Status>()))]
    status: Option<Status>,
    /// Only those that their user has rated so
    #[arg(long, value_parser = ["like", "dislike"])]
    rating: Option<String>,
    /// From this date or time in UTC on, such as 2026-03-01, or from this long ago, such as 7d
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_time(text).map(|time| time.start))]
    since: Option<i64>,
    /// Up to the end of this date, or up to this time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_time(text).map(|time| time.end))]
    until: Option<i64>,
}

impl From<FilterArgs> for RunFilter {
    fn from(FilterArgs { flow, app, user, status, rating, since, until }: FilterArgs) -> RunFilter {
        RunFilter { app: flow, served_as: app, end_user: user, status, rating, since, until, ..RunFilter::default() }
    }
}

#[derive(Args)]
pub struct Selection {
    #[command(flatten)]
    filter: FilterArgs,
    /// The newest N
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl From<Selection> for RunFilter {
    fn from(Selection { filter, limit }: Selection) -> RunFilter {
        RunFilter { limit, ..filter.into() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum UsageBy {
    App,
    Model,
    User,
    Day,
}

#[derive(Args)]
pub struct UsersArgs {
    #[command(subcommand)]
    pub command: UsersCommand,
    #[command(flatten)]
    pub project: ProjectArg,
}

#[derive(Subcommand)]
pub enum UsersCommand {
    /// Delete a user's runs, conversations, ratings and uploads for good
    Delete {
        name: String,
        /// Only what they have with this app
        #[arg(long, value_name = "NAME")]
        app: Option<String>,
    },
}

fn age(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.ok().and_then(|age| age.try_into().ok()).ok_or("write an age such as 30m, 12h, 7d or 2w")
}
