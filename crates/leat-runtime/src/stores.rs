//! Which store a project uses, and moving from one to the other.

use std::path::Path;
use std::sync::Arc;

use leat_store::{Copied, Store};

use crate::history::History;
use crate::{Problem, Project};

impl Project {
    /// Where runs are recorded: in the store, or in memory where no history is kept. It is opened on first use.
    pub fn history(&self) -> Result<History, Problem> {
        let in_memory = || Store::in_memory().map(Arc::new).map_err(|error| error.at("memory").into());
        self.history.get_or_init(|| if self.keeps_history { self.disk() } else { in_memory() }.map(History)).clone()
    }

    pub(crate) fn disk(&self) -> Result<Arc<Store>, Problem> {
        let open = || {
            let home = self.require_home()?;
            let failed = |error: leat_store::Error| error.at(&Store::file_in(home).to_string_lossy()).into();
            Store::open(home, self.settings.fsync).map(Arc::new).map_err(failed)
        };
        self.disk.get_or_init(open).clone()
    }

    /// The lasting store, whether or not runs are recorded there.
    pub fn stored(&self) -> Result<History, Problem> {
        self.disk().map(History)
    }

    /// Lets what only looks avoid making a database.
    pub(crate) fn has_data(&self) -> bool {
        self.database.is_some() || self.home.as_ref().is_some_and(|home| Store::file_in(home).exists())
    }

    fn require_home(&self) -> Result<&Path, Problem> {
        self.home
            .as_deref()
            .ok_or_else(|| Problem::failed("there is no home folder to keep data in").hint("set LEAT_HOME"))
    }

    /// From the data folder into the database of `database_url`.
    pub async fn copy_store(&self) -> Result<Copied, Problem> {
        let unset =
            || Problem::invalid("there is no database to copy to").hint("set LEAT_DATABASE_URL, or `database_url`");
        let database = self.database.clone().ok_or_else(unset)?;
        let home = self.require_home()?.to_owned();
        if !Store::file_in(&home).exists() {
            let missing = format!("there is no SQLite store in {}", home.display());
            return Err(Problem::invalid(missing).hint("run this in the project's folder, or set LEAT_HOME"));
        }
        let copied = tokio::task::spawn_blocking(move || leat_store::copy_to_postgres(&home, &database)).await;
        let place = &self.disk()?.place;
        Ok(copied.map_err(|error| Problem::failed(error.to_string()))?.map_err(|error| error.at(place))?)
    }
}
