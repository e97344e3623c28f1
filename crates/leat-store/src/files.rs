//! The bytes of file values, each under its hash. With a shared database, the folder is only a copy, for commands
//! to print paths in.
//!
//! The async methods do their work on a blocking thread, so that a large file holds up no other task.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use leat_core::effect::Failure;
use leat_core::file::File;
use leat_core::print;
use url::Url;

use crate::{Scope, Store};

#[derive(Clone)]
pub struct Files {
    folder: PathBuf,
    shared: Option<Arc<Store>>,
    keeps_copies: bool,
    /// The run that it is for, by its id in a store. It gets only the files that it holds.
    run: Option<(Arc<Store>, Arc<str>)>,
}

impl Files {
    pub fn new(home: &Path) -> Files {
        Files { folder: home.join("files"), shared: None, keeps_copies: true, run: None }
    }

    pub fn shared_through(self, shared: Option<Arc<Store>>) -> Files {
        Files { shared, ..self }
    }

    /// For a server, on whose disk a file would outlast its deletion by another.
    pub fn without_copies(self) -> Files {
        Files { keeps_copies: false, ..self }
    }

    /// As one run sees them: those that it was given, and those that it stores.
    pub fn of_run(&self, history: Arc<Store>, run_id: &str) -> Files {
        Files { run: Some((history, run_id.into())), ..self.clone() }
    }

    /// Stores a file. Without a `media_type`, the name's extension decides it.
    pub async fn put(&self, name: &str, media_type: Option<&str>, bytes: Vec<u8>) -> Result<File, Failure> {
        let name = name.to_owned();
        let media_type = media_type.map(str::to_owned);
        self.spawn_blocking(move |files| files.put_blocking(&name, media_type.as_deref(), bytes)).await?
    }

    pub async fn get(&self, file: &File) -> Result<Vec<u8>, Failure> {
        let path = self.path(file);
        let bytes = self.spawn_blocking(move |files| files.read(&path)).await?;
        bytes.map_err(|error| {
            Failure::fatal(format!("the file `{}` is not stored here: {error}", file.name))
                .hint("it may have been pruned; give it again")
        })
    }

    /// The bytes behind the `url` of a stored file. `None` for any other URL.
    pub async fn get_by_url(&self, url: &str) -> Option<Vec<u8>> {
        let name = url.strip_prefix(File::URL_PREFIX).or_else(|| url.strip_prefix(&self.local_url()))?;
        let (hash, extension) = name.split_once('.').unwrap_or((name, "none"));
        let is_a_name = hash.bytes().all(|byte| byte.is_ascii_hexdigit()) && is_plain(extension);
        let path = is_a_name.then(|| self.folder.join(name))?;
        self.spawn_blocking(move |files| files.read(&path)).await.ok()?.ok()
    }

    /// Removes the files that were last stored before a time, unless their hashes are `held`.
    pub async fn prune(&self, before: i64, held: HashSet<String>) -> Result<(), Failure> {
        self.spawn_blocking(move |files| files.prune_blocking(before, &held)).await?
    }

    pub async fn remove(&self, hashes: BTreeSet<String>) -> Result<(), Failure> {
        self.spawn_blocking(move |files| files.remove_blocking(hashes)).await?
    }

    /// Stands for [`File::URL_PREFIX`] on this machine.
    pub fn local_url(&self) -> String {
        Url::from_directory_path(&self.folder).map(String::from).unwrap_or_default()
    }

    async fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Files) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let files = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&files)).await;
        done.map_err(|error| Failure::fatal(format!("cannot use {}: {error}", self.folder.display())))
    }

    fn put_blocking(&self, name: &str, media_type: Option<&str>, bytes: Vec<u8>) -> Result<File, Failure> {
        let declared = media_type
            .and_then(|it| it.split(';').next())
            .map(str::trim)
            .filter(|it| !matches!(*it, "" | "application/octet-stream"));
        let mime_type =
            declared.map_or_else(|| mime_guess::from_path(name).first_or_octet_stream().to_string(), str::to_lowercase);
        let named = Path::new(name).extension().and_then(|it| it.to_str()).filter(|it| is_plain(it));
        let by_type = || {
            if mime_type == "text/plain" {
                return Some("txt");
            }
            let known = mime_guess::get_mime_extensions_str(declared?)?;
            known.iter().find(|it| mime_type.ends_with(**it)).or(known.first()).copied()
        };
        let kind =
            ["image", "audio", "video"].into_iter().find(|kind| mime_type.starts_with(kind)).unwrap_or("document");
        let mut file = File {
            name: name.into(),
            extension: named.or_else(by_type).map(|it| format!(".{}", it.to_lowercase())).unwrap_or_default().into(),
            kind: kind.into(),
            mime_type: mime_type.into(),
            size: bytes.len() as u64,
            hash: print::sha256(&bytes).into(),
            url: "".into(),
            charset: media_type.and_then(|it| it.split_once("charset=")).map(|(_, it)| it.trim_matches('"').into()),
        };
        let path = self.path(&file);
        if let Some((history, run_id)) = self.run.clone() {
            let hash = file.hash.clone();
            let given = history.submit_blocking(Some(Scope::named(&run_id)), move |db| db.give_file(&hash, &run_id));
            given.map_err(|error| error.at(&history.place))?;
        }
        self.write(&path, &bytes).map_err(|error| {
            Failure::fatal(format!("cannot store a file in {}: {error}", self.folder.display()))
                .hint("free some space, or set LEAT_HOME")
        })?;
        if let Some(store) = &self.shared {
            let name = name_of(&path);
            store
                .submit_blocking(Some(Scope::named(&name)), move |db| db.keep_file(&name, &bytes))
                .map_err(|error| error.at(&store.place))?;
        }
        file.url = format!("{}{}", File::URL_PREFIX, name_of(&path)).into();
        Ok(file)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if self.shared.is_some() && !self.keeps_copies {
            return Ok(());
        }
        // If it is stored already, only its time is updated, because pruning goes by that time.
        if fs::File::open(path).and_then(|known| known.set_modified(SystemTime::now())).is_ok() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&self.folder)?;
        partial.write_all(bytes)?;
        // A run that names it may be acknowledged next.
        partial.as_file().sync_data()?;
        partial.persist(path)?;
        fs::File::open(&self.folder)?.sync_all()
    }

    /// A file value may come from untrusted data, so its fields are cleaned to keep the path inside the folder.
    fn path(&self, file: &File) -> PathBuf {
        let extension = file.extension.strip_prefix('.').filter(|it| is_plain(it));
        self.folder
            .join(file.hash.replace(|c: char| !c.is_ascii_hexdigit(), ""))
            .with_extension(extension.unwrap_or_default())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if let Some((history, run_id)) = self.run.clone() {
            let hash = hash_of(path);
            if !history.submit_blocking(None, move |db| db.run_holds_file(&run_id, &hash)).map_err(io::Error::other)? {
                return Err(io::Error::new(io::ErrorKind::NotFound, "this run was given no such file"));
            }
        }
        fs::read(path).or_else(|not_here| {
            let Some(store) = &self.shared else { return Err(not_here) };
            let name = name_of(path);
            store.submit_blocking(None, move |db| db.file(&name)).map_err(io::Error::other)?.ok_or(not_here)
        })
    }

    /// The name and path of each file in the folder.
    pub(crate) fn all(&self) -> impl Iterator<Item = (String, PathBuf)> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| (name_of(&entry.path()), entry.path()))
    }

    fn remove_blocking(&self, hashes: BTreeSet<String>) -> Result<(), Failure> {
        for (_, path) in self.all().filter(|(_, path)| hashes.contains(&hash_of(path))) {
            fs::remove_file(&path)
                .map_err(|error| Failure::fatal(format!("cannot remove {}: {error}", path.display())))?;
        }
        let Some(store) = &self.shared else { return Ok(()) };
        let remove = move |db: &crate::Db<'_>| hashes.iter().try_for_each(|hash| db.remove_file(hash));
        store.submit_blocking(Some(Scope::Everything), remove).map_err(|error| error.at(&store.place))
    }

    fn prune_blocking(&self, before: i64, held: &HashSet<String>) -> Result<(), Failure> {
        let time = UNIX_EPOCH + Duration::from_millis(before.try_into().unwrap_or(0));
        for (_, path) in self.all() {
            let old = path.metadata().and_then(|it| it.modified()).is_ok_and(|used| used < time);
            if old && !held.contains(&hash_of(&path)) {
                let _ = fs::remove_file(path);
            }
        }
        let Some(store) = &self.shared else { return Ok(()) };
        store
            .submit_blocking(Some(Scope::Everything), move |db| db.prune_files(before))
            .map_err(|error| error.at(&store.place))
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn hash_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

fn is_plain(extension: &str) -> bool {
    (1..=12).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
