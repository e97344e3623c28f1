//! Where a project's text comes from.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use ignore::WalkBuilder;
use leat_core::lock;
use leat_dify::package;

/// Paths are absolute.
pub trait Sources: Send + Sync {
    fn read(&self, path: &Path, max_bytes: usize) -> Result<Arc<str>, ReadError>;

    fn is_file(&self, path: &Path) -> bool;

    /// `None` if there is no such file.
    fn stamp(&self, path: &Path) -> Option<Stamp>;

    /// The same path without links or `..`, as far as the file is there.
    fn resolve(&self, path: &Path) -> PathBuf;

    /// In the order of their names.
    fn list(&self, folder: &Path, search: Search) -> Vec<PathBuf>;
}

/// A file's time and size, which tell whether it has changed.
pub type Stamp = (SystemTime, u64);

#[derive(Clone, Debug)]
pub enum ReadError {
    Unreadable(String),
    TooLarge,
    /// With the text as far as it can be shown, and the place of the first byte that is not UTF-8.
    NotText(Arc<str>, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Search {
    /// The files that git would see, down to a depth.
    Tracked(Option<usize>),
    /// The files that are not hidden, at any depth. Links are left out.
    Visible,
    /// The files and folders directly inside.
    Children,
}

pub struct Disk;

static SHORTAGES: AtomicUsize = AtomicUsize::new(0);

impl Disk {
    /// How often a read has failed because file descriptors ran out. A project that was read at such a time may lack
    /// files.
    pub fn shortages() -> usize {
        SHORTAGES.load(Ordering::SeqCst)
    }

    fn note(error: &io::Error) {
        // ENFILE and EMFILE.
        let is_shortage = |error: &io::Error| matches!(error.raw_os_error(), Some(23 | 24));
        let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
        if is_shortage(error) || cause.is_some_and(is_shortage) {
            SHORTAGES.fetch_add(1, Ordering::SeqCst);
        }
    }
}

impl Sources for Disk {
    /// Reads UTF-8, or UTF-16 with a byte order mark. The text of a Dify package is its app's.
    fn read(&self, path: &Path, max_bytes: usize) -> Result<Arc<str>, ReadError> {
        let unreadable = |error: io::Error| {
            Disk::note(&error);
            ReadError::Unreadable(error.to_string())
        };
        let file = File::open(path).map_err(unreadable)?;
        let mut bytes = Vec::new();
        if package::is_package(path) {
            let size = file.metadata().map_err(unreadable)?.len();
            bytes = package::app_of(io::BufReader::new(file), size).map_err(ReadError::Unreadable)?;
        } else {
            file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
        }
        if bytes.len() > max_bytes {
            return Err(ReadError::TooLarge);
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        match text.find('\u{fffd}').filter(|_| malformed) {
            Some(at) => Err(ReadError::NotText(text.into(), at)),
            None => Ok(text.into()),
        }
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }

    fn list(&self, folder: &Path, search: Search) -> Vec<PathBuf> {
        let mut walk = WalkBuilder::new(folder);
        match search {
            Search::Tracked(depth) => walk.max_depth(depth),
            Search::Visible => walk.standard_filters(false).hidden(true),
            Search::Children => walk.standard_filters(false).max_depth(Some(1)),
        };
        let is_wanted = |entry: &ignore::DirEntry| match (search, entry.file_type()) {
            (Search::Children, _) => true,
            (_, Some(kind)) if kind.is_symlink() => search != Search::Visible && entry.path().is_file(),
            (_, kind) => kind.is_some_and(|kind| kind.is_file()),
        };
        let entries = walk.sort_by_file_name(Ord::cmp).build();
        let readable = |entry: Result<_, ignore::Error>| entry.map_err(|error| error.io_error().map(Disk::note)).ok();
        entries.filter_map(readable).filter(is_wanted).map(ignore::DirEntry::into_path).collect()
    }
}

/// Texts that stand in for files: a server's last good versions, a run's stored sources, or an editor's buffers.
pub struct Overlay {
    pub texts: HashMap<PathBuf, Arc<str>>,
    pub beneath: Arc<dyn Sources>,
}

impl Sources for Overlay {
    fn read(&self, path: &Path, max_bytes: usize) -> Result<Arc<str>, ReadError> {
        self.texts.get(path).cloned().map_or_else(|| self.beneath.read(path, max_bytes), Ok)
    }

    fn is_file(&self, path: &Path) -> bool {
        self.texts.contains_key(path) || self.beneath.is_file(path)
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.beneath.stamp(path)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.beneath.resolve(path)
    }

    fn list(&self, folder: &Path, search: Search) -> Vec<PathBuf> {
        let listed = |path: &PathBuf| match search {
            Search::Children => path.ancestors().find(|it| it.parent() == Some(folder)).map(Path::to_owned),
            Search::Tracked(_) | Search::Visible => path.starts_with(folder).then(|| path.clone()),
        };
        let mut paths = self.beneath.list(folder, search);
        paths.extend(self.texts.keys().filter_map(listed));
        paths.sort();
        paths.dedup();
        paths
    }
}

/// Reads each file and lists each folder once, so that a project sees one version of them.
pub(crate) struct Snapshot {
    pub sources: Arc<dyn Sources>,
    files: Mutex<HashMap<PathBuf, ReadFile>>,
    listings: Mutex<HashMap<(PathBuf, Search), Vec<PathBuf>>>,
}

struct ReadFile {
    stamp: Option<Stamp>,
    text: Result<Arc<str>, ReadError>,
}

impl Snapshot {
    pub fn of(sources: Arc<dyn Sources>) -> Snapshot {
        Snapshot { sources, files: Mutex::default(), listings: Mutex::default() }
    }

    /// The files that have changed, come or gone since they were read, with their stamps now.
    pub fn outdated(&self) -> Vec<(PathBuf, Option<Stamp>)> {
        let mut read: Vec<_> = lock(&self.files).iter().map(|(path, file)| (path.clone(), file.stamp)).collect();
        read.sort();
        let if_changed = |(path, then): (PathBuf, _)| {
            let now = self.sources.stamp(&path);
            (now != then).then_some((path, now))
        };
        read.into_iter().filter_map(if_changed).collect()
    }
}

impl Sources for Snapshot {
    fn read(&self, path: &Path, max_bytes: usize) -> Result<Arc<str>, ReadError> {
        if let Some(known) = lock(&self.files).get(path) {
            return known.text.clone();
        }
        let shortages = Disk::shortages();
        let file = ReadFile { stamp: self.sources.stamp(path), text: self.sources.read(path, max_bytes) };
        if file.text.is_err() && Disk::shortages() > shortages {
            return file.text;
        }
        lock(&self.files).entry(path.to_owned()).or_insert(file).text.clone()
    }

    fn is_file(&self, path: &Path) -> bool {
        self.sources.is_file(path)
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.sources.stamp(path)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.sources.resolve(path)
    }

    fn list(&self, folder: &Path, search: Search) -> Vec<PathBuf> {
        let list = || self.sources.list(folder, search);
        lock(&self.listings).entry((folder.to_owned(), search)).or_insert_with(list).clone()
    }
}
