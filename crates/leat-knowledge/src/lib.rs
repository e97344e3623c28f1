//! Knowledge bases: indexing and search.

mod index;
mod keyword;
mod passages;
mod search;
mod sources;
mod vectors;
mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use leat_core::Limits;
use leat_core::diagnostic::suggest;
use leat_core::effect::Failure;
use leat_documents::{Metadata, Reader};
use leat_model::Models;
use leat_settings::BaseSettings;
use leat_store::{Base, Db, Store};
use serde::Serialize;
use tokio::sync::Mutex;

use crate::index::READER_VERSION;
pub use crate::index::{Indexed, Progress};
pub use crate::search::{Hit, Mode, Search};

/// How long a declared base is taken to be up to date before its files are looked at again.
const FRESH_FOR: Duration = Duration::from_secs(5);

pub struct Knowledge {
    store: Arc<Store>,
    models: Arc<Models>,
    reader: Arc<Reader>,
    root: PathBuf,
    declared: IndexMap<String, BaseSettings>,
    reranker: Option<String>,
    limits: Limits,
    /// When each declared base was last brought up to date.
    refreshed: Mutex<HashMap<String, Instant>>,
}

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub model: Option<String>,
    pub documents: i64,
    pub passages: i64,
    pub declared: bool,
}

impl Knowledge {
    pub fn new(
        store: Arc<Store>,
        models: Arc<Models>,
        reader: Arc<Reader>,
        root: PathBuf,
        declared: IndexMap<String, BaseSettings>,
        reranker: Option<String>,
        limits: Limits,
    ) -> Knowledge {
        Knowledge { store, models, reader, root, declared, reranker, limits, refreshed: Mutex::default() }
    }

    async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.store.read(job).await.map_err(|error| error.at(&self.store.place))
    }

    async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.store.write(job).await.map_err(|error| error.at(&self.store.place))
    }

    /// Every base, also those that are declared and have not been used yet.
    pub async fn list(&self) -> Result<Vec<Summary>, Failure> {
        let stored = self.read(|db| {
            db.bases()?
                .into_iter()
                .map(|base| Ok((db.count_documents(&base)?, base)))
                .collect::<leat_store::Result<Vec<_>>>()
        });
        let summary = |(documents, Base { name, model, passages, .. })| Summary {
            declared: self.declared.contains_key(&name),
            name,
            model,
            documents,
            passages,
        };
        let mut all: Vec<_> = stored.await?.into_iter().map(summary).collect();
        for (name, declared) in &self.declared {
            if !all.iter().any(|it| it.name == *name) {
                all.push(Summary {
                    name: name.clone(),
                    model: declared.model.clone(),
                    documents: 0,
                    passages: 0,
                    declared: true,
                });
            }
        }
        Ok(all)
    }

    /// Brings a base up to date with its files, if it is declared with them or an older reader filled it.
    pub async fn refresh(&self, name: &str, progress: Progress<'_>) -> Result<(), Failure> {
        let Some(declared) = self.declared.get(name).filter(|declared| !declared.paths.is_empty()) else {
            return self.read_again(name, progress).await;
        };
        let mut refreshed = self.refreshed.lock().await;
        if refreshed.get(name).is_some_and(|at| at.elapsed() < FRESH_FOR) {
            return Ok(());
        }
        let base = self.open(name, declared.model.as_deref(), true).await?;
        let paths: Vec<_> = declared.paths.iter().map(|path| self.root.join(path)).collect();
        // Answers from what is left would hide that a path is missing.
        sources::check_paths(&paths)?;
        self.index(&base, &paths, true, &Metadata::new(), progress).await?;
        refreshed.insert(name.to_owned(), Instant::now());
        Ok(())
    }

    /// Documents whose files have gone stay as they were read.
    async fn read_again(&self, name: &str, progress: Progress<'_>) -> Result<(), Failure> {
        let wanted = name.to_owned();
        let stored = self.read(move |db| db.base(&wanted)).await?;
        let Some(base) = stored.filter(|base| base.reader < READER_VERSION) else { return Ok(()) };
        let _one_at_a_time = self.refreshed.lock().await;
        let listed = base.clone();
        let sources = self.read(move |db| db.sources(&listed)).await?;
        let paths: Vec<_> = sources.keys().map(|source| self.root.join(source)).filter(|path| path.is_file()).collect();
        self.index(&base, &paths, false, &Metadata::new(), progress).await?;
        self.write(move |db| db.set_reader(&base, READER_VERSION)).await
    }

    /// What a base's files hold and the base does not.
    pub async fn warnings(&self, name: &str) -> Result<Vec<String>, Failure> {
        let name = name.to_owned();
        self.read(move |db| db.base(&name)?.map_or(Ok(Vec::new()), |base| db.base_warnings(&base))).await
    }

    pub async fn add(
        &self,
        name: &str,
        paths: &[PathBuf],
        model: Option<&str>,
        metadata: &Metadata,
        progress: Progress<'_>,
    ) -> Result<Indexed, Failure> {
        self.index(&self.open_to_add(name, paths, model).await?, paths, false, metadata, progress).await
    }

    /// Makes a base with nothing in it, unless there is one of that name.
    pub async fn create(&self, name: &str) -> Result<(), Failure> {
        self.open_to_add(name, &[], None).await.map(drop)
    }

    /// Indexes a file that is at `path` only for now, in place of any that was stored as `source`.
    pub async fn add_upload(
        &self,
        name: &str,
        path: &Path,
        source: String,
        metadata: Metadata,
    ) -> Result<Indexed, Failure> {
        let paths = [path.to_owned()];
        let mut indexed = Indexed::default();
        let base = self.open_to_add(name, &paths, None).await?;
        let shown = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let Some(file) = sources::walk(&self.root, &paths, &mut indexed.unreadable).pop() {
            let mut file = sources::SourceFile { name: source, shown, ..file };
            self.describe(&mut file, metadata);
            self.index_file(&base, &file, false, &mut indexed, &|_| {}).await?;
        }
        self.measure_noise(name).await?;
        Ok(indexed)
    }

    async fn open_to_add(&self, name: &str, paths: &[PathBuf], model: Option<&str>) -> Result<Base, Failure> {
        let declared = self.declared.get(name);
        if declared.is_some_and(|declared| !declared.paths.is_empty()) {
            return Err(Failure::fatal(format!("`{name}` takes its files from leat.toml"))
                .hint(format!("add them to `paths` under [knowledge.{name}]")));
        }
        sources::check_paths(paths)?;
        let model = model.or(declared.and_then(|declared| declared.model.as_deref()));
        self.open(name, model, model.is_some()).await
    }

    /// Where `exactly`, a base that was made with another model is refused, since their vectors cannot be compared.
    async fn open(&self, name: &str, model: Option<&str>, exactly: bool) -> Result<Base, Failure> {
        let wanted = name.to_owned();
        let model = model.map(str::to_owned);
        let asked = model.clone();
        let open = move |db: &Db<'_>| match db.open_base(&wanted, asked.as_deref())? {
            // Nothing is lost by starting an empty one again, as after a slip in the model's name.
            base if base.passages == 0 && exactly && base.model != asked => {
                db.remove_base(&base).and_then(|()| db.open_base(&wanted, asked.as_deref()))
            }
            base => Ok(base),
        };
        let open = move |db: &Db<'_>| match open(db)? {
            base if base.revision == 0 => db.set_reader(&base, READER_VERSION).map(|()| base),
            base => Ok(base),
        };
        let base = self.write(open).await?;
        if exactly && base.model != model {
            let [was, now] = [&base.model, &model]
                .map(|model| model.as_ref().map_or("no model".into(), |model| format!("`{model}`")));
            return Err(Failure::fatal(format!("`{name}` was indexed with {was}, not {now}"))
                .hint(format!("to index it anew, run `leat kb remove {name}` first")));
        }
        Ok(base)
    }

    async fn find(&self, name: &str) -> Result<Base, Failure> {
        let wanted = name.to_owned();
        match self.read(move |db| db.base(&wanted)).await? {
            Some(base) => Ok(base),
            None => {
                let known = self.list().await?;
                let names = || known.iter().map(|base| base.name.as_str());
                let all = if known.is_empty() {
                    "there are none".into()
                } else {
                    format!("there are {}", leat_core::print::list(names(), "and"))
                };
                let suggestion =
                    leat_core::diagnostic::nearest(name, names()).map(|_| suggest(name, names(), "") + " If not, ");
                let hint = format!(
                    "{}make it with `leat kb add {name} PATH`, or add to leat.toml:\n[knowledge.{name:?}]\npaths = [\"docs\"]",
                    suggestion.unwrap_or_default()
                );
                Err(Failure::fatal(format!("there is no knowledge base `{name}`; {all}")).hint(hint))
            }
        }
    }

    /// What a base calls a file.
    pub fn source_name(&self, path: &Path) -> String {
        sources::name(&self.root, path)
    }

    /// Removes the documents under some paths, or with none the whole base. Gives how many went.
    pub async fn remove(&self, name: &str, paths: &[PathBuf]) -> Result<usize, Failure> {
        let base = self.find(name).await?;
        let paths: Vec<_> = paths.iter().map(|path| sources::name(&self.root, path)).collect();
        self.write(move |db| {
            if paths.is_empty() {
                let count = db.count_documents(&base)?;
                return db.remove_base(&base).map(|()| count as usize);
            }
            let sources = db
                .sources(&base)?
                .into_keys()
                .filter(|source| paths.iter().any(|path| sources::is_under(source, path)));
            sources.map(|source| db.remove_source(&base, &source)).sum()
        })
        .await
    }
}
