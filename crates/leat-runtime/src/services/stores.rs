//! Where a project's data is kept: its database, the history of its runs, and its files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use etcetera::BaseStrategy;
use leat_project::{Problem, Project, StoreFault};
use leat_store::{Copied, Database, Db, Error, Files, Scope, Store};

/// They are chosen when the process starts, and opened on first use.
pub struct Stores {
    /// The data folder.
    pub home: Option<PathBuf>,
    /// It is the one for a folder that has no `leat.toml`.
    is_by_folder: bool,
    pub database: Option<Database>,
    /// The project has a database that is not to be asked, so what it holds is unknown.
    pub is_out_of_reach: bool,
    pub keeps_history: bool,
    pub files: Files,
    fsync: bool,
    persistent: OnceLock<Result<History, Problem>>,
    history: OnceLock<Result<History, Problem>>,
}

impl Stores {
    pub fn of(project: &Project, keeps_history: bool) -> Result<Stores, Problem> {
        Stores::at(project, database_url(project), keeps_history)
    }

    /// Without the project's database, if that is a server.
    pub fn offline(project: &Project) -> Result<Stores, Problem> {
        Ok(Stores { is_out_of_reach: database_url(project).is_some(), ..Stores::at(project, None, false)? })
    }

    fn at(project: &Project, url: Option<String>, keeps_history: bool) -> Result<Stores, Problem> {
        let home = match project.variable("LEAT_HOME") {
            Some(home) => std::path::absolute(home).ok(),
            None if project.has_settings_file => Some(project.root.join(".leat")),
            None => user_folder().map(|folder| folder.join("projects").join(name_of(&project.root))),
        };
        let is_by_folder = !project.has_settings_file && project.variable("LEAT_HOME").is_none();
        let database = url.map(|url| Database {
            url,
            folder: project.root.clone(),
            cert_file: project.variable("SSL_CERT_FILE").map(PathBuf::from),
        });
        let shared =
            database.as_ref().map(Store::shared).transpose().map_err(|error| error.at("`database_url`"))?.map(Arc::new);
        let files = Files::new(&home.clone().unwrap_or_else(|| project.root.join(".leat")));
        Ok(Stores {
            files: files.shared_through(shared.clone().filter(|_| keeps_history)),
            persistent: shared.map_or_else(OnceLock::new, |store| Ok(History(store)).into()),
            history: OnceLock::new(),
            fsync: project.settings.fsync,
            home,
            is_by_folder,
            database,
            is_out_of_reach: false,
            keeps_history,
        })
    }

    /// Records runs in another project's store, where a run that is to go on was found.
    pub fn with_history(self, history: History) -> Stores {
        Stores { history: Ok(history).into(), ..self }
    }

    /// If the user's data folder itself holds a store, which all folders without a `leat.toml` once shared: how to reach it.
    pub fn shared_store_notice(&self) -> Option<String> {
        let shared = user_folder()
            .filter(|folder| self.is_by_folder && self.database.is_none() && Store::file_in(folder).exists())?;
        let shared = shared.display();
        Some(format!(
            "this folder has its own keys, agents and history. Those that folders used to share are in {shared}: \
            set LEAT_HOME={shared} to use them, or move `leat.db*` and `files` from there to {}",
            self.home.as_ref()?.display()
        ))
    }

    /// Where runs are recorded: in the persistent store, or in memory where no history is kept.
    pub fn history(&self) -> Result<History, Problem> {
        let in_memory = || Ok(History(Arc::new(Store::in_memory().map_err(|error| error.at("memory"))?)));
        self.history.get_or_init(|| if self.keeps_history { self.persistent() } else { in_memory() }).clone()
    }

    /// The database, whether or not runs are recorded there.
    pub fn persistent(&self) -> Result<History, Problem> {
        let open = || {
            let home = self.require_home()?;
            let store =
                Store::open(home, self.fsync).map_err(|error| error.at(&Store::file_in(home).to_string_lossy()))?;
            Ok(History(Arc::new(store)))
        };
        self.persistent.get_or_init(open).clone()
    }

    /// Lets a command that only looks avoid making a database.
    pub fn has_data(&self) -> bool {
        let has_file = || self.home.as_ref().is_some_and(|home| Store::file_in(home).exists());
        !self.is_out_of_reach && (self.database.is_some() || has_file())
    }

    /// Holds some of the disk back, or gives it up so that a full store can be pruned.
    pub async fn reserve_room(&self, is_kept: bool) {
        let Some(home) = self.home.clone().filter(|_| self.database.is_none()) else { return };
        let change = if is_kept { leat_store::keep_reserve } else { leat_store::free_reserve };
        let _ = tokio::task::spawn_blocking(move || change(&home)).await;
    }

    pub fn is_same_place(&self, other: &Stores) -> bool {
        let url = |stores: &Stores| stores.database.as_ref().map(|database| database.url.clone());
        self.home == other.home && url(self) == url(other)
    }

    pub fn require_shared(&self) -> Result<&Database, Problem> {
        self.database.as_ref().ok_or_else(|| {
            Problem::invalid("servers and workers need a database that they share")
                .hint("set LEAT_DATABASE_URL to a PostgreSQL database, or take [temporal] out of leat.toml")
        })
    }

    fn require_home(&self) -> Result<&Path, Problem> {
        self.home
            .as_deref()
            .ok_or_else(|| Problem::failed("there is no home folder to keep data in").hint("set LEAT_HOME"))
    }

    /// From the data folder into the database of `database_url`.
    pub async fn copy_to_database(&self) -> Result<Copied, Problem> {
        let unset =
            || Problem::invalid("there is no database to copy to").hint("set LEAT_DATABASE_URL, or `database_url`");
        let database = self.database.clone().ok_or_else(unset)?;
        let home = self.require_home()?.to_owned();
        if !Store::file_in(&home).exists() {
            let missing = format!("there is no SQLite store in {}", home.display());
            return Err(Problem::invalid(missing).hint("run this in the project's folder, or set LEAT_HOME"));
        }
        let copied = tokio::task::spawn_blocking(move || leat_store::copy_to_postgres(&home, &database)).await;
        let history = self.persistent()?;
        copied.map_err(|error| Problem::failed(error.to_string()))?.map_err(|error| history.problem(&error))
    }
}

fn database_url(project: &Project) -> Option<String> {
    project.variable("LEAT_DATABASE_URL").or(project.settings.database_url.clone())
}

fn user_folder() -> Option<PathBuf> {
    etcetera::choose_base_strategy().ok().map(|folders| folders.data_dir().join("leat"))
}

/// The folder's name for people, and a hash of its path.
fn name_of(root: &Path) -> String {
    let name: String = root.file_name().unwrap_or_default().to_string_lossy().chars().take(40).collect();
    format!("{name}-{}", &leat_core::print::sha256(root.as_os_str().as_encoded_bytes())[..16])
}

/// A store, whose errors say where it is and what to do.
#[derive(Clone)]
pub struct History(Arc<Store>);

impl History {
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.read(job).await.map_err(|error| self.problem(&error))
    }

    pub async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.write(job).await.map_err(|error| self.problem(&error))
    }

    pub async fn write_in<T: Send + 'static>(
        &self,
        scope: Scope,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.write_in(scope, job).await.map_err(|error| self.problem(&error))
    }

    pub(crate) async fn write_brief<T: Send + 'static>(
        &self,
        scope: Scope,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.write_brief(scope, job).await.map_err(|error| self.problem(&error))
    }

    /// Returns once every write that has returned would survive a power cut.
    pub async fn sync(&self) -> Result<(), Problem> {
        self.0.sync().await.map_err(|error| self.problem(&error))
    }

    pub(crate) async fn scrub(&self) -> Result<(), Problem> {
        self.0.scrub().await.map_err(|error| self.problem(&error))
    }

    /// Those of `all` the files that one of its runs holds.
    pub(crate) fn files_of(&self, run_id: &str, all: &Files) -> Files {
        all.of_run(self.store(), run_id)
    }

    /// Names the database in messages.
    pub fn place(&self) -> &str {
        &self.0.place
    }

    pub(super) fn store(&self) -> Arc<Store> {
        self.0.clone()
    }

    fn problem(&self, error: &Error) -> Problem {
        let mut problem = Problem::from(error.at(self.place()));
        problem.error.store_fault = Some(match error {
            Error::Damaged(_) => StoreFault::Damaged,
            Error::Begun => StoreFault::AlreadyBegun,
            Error::LetGo => StoreFault::HoldLost,
            _ => StoreFault::Unavailable,
        });
        problem
    }
}

/// Leaves nothing behind: it tries the nearest part of the path that is there.
pub fn try_writing(folder: &Path) -> std::io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let is_absent = |part: &Path| part.symlink_metadata().is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound);
    tempfile::tempfile_in(folder.ancestors().find(|part| !is_absent(part)).unwrap_or(&folder)).map(drop)
}
