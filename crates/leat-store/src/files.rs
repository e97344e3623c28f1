//! The bytes of file values, each under its hash. With a shared database, the folder is only a copy.
//!
//! The async methods do their work on a blocking thread, so that a large file holds up no other task.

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
}

impl Files {
    pub fn new(home: &Path) -> Files {
        Files { folder: home.join("files"), shared: None }
    }

    pub fn shared_through(self, shared: Option<Arc<Store>>) -> Files {
        Files { shared, ..self }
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

    /// Removes the files that were last used before a time, unless `in_use` holds their hash.
    pub async fn prune(&self, before: i64, in_use: String) -> Result<(), Failure> {
        self.spawn_blocking(move |files| files.prune_blocking(before, in_use)).await?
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
        };
        let path = self.path(&file);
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
        // If it is stored already, only its time is updated, because pruning goes by that time.
        if fs::File::open(path).and_then(|known| known.set_modified(SystemTime::now())).is_ok() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&self.folder)?;
        partial.write_all(bytes)?;
        Ok(partial.persist(path).map(drop)?)
    }

    /// A file value may come from untrusted data, so its fields are cleaned to keep the path inside the folder.
    fn path(&self, file: &File) -> PathBuf {
        let extension = file.extension.strip_prefix('.').filter(|it| is_plain(it));
        self.folder
            .join(file.hash.replace(|c: char| !c.is_ascii_hexdigit(), ""))
            .with_extension(extension.unwrap_or_default())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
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

    fn prune_blocking(&self, before: i64, in_use: String) -> Result<(), Failure> {
        let time = UNIX_EPOCH + Duration::from_millis(before.try_into().unwrap_or(0));
        for (_, path) in self.all() {
            let old = path.metadata().and_then(|it| it.modified()).is_ok_and(|used| used < time);
            if old && !path.file_stem().is_some_and(|hash| in_use.contains(&*hash.to_string_lossy())) {
                let _ = fs::remove_file(path);
            }
        }
        let Some(store) = &self.shared else { return Ok(()) };
        store
            .submit_blocking(Some(Scope::Everything), move |db| db.prune_files(before, &in_use))
            .map_err(|error| error.at(&store.place))
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_plain(extension: &str) -> bool {
    (1..=12).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
