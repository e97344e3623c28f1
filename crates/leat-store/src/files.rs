//! The bytes of file values, in a folder, each under its hash.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use leat_core::effect::Failure;
use leat_core::file::File;
use leat_core::print;
use url::Url;

#[derive(Clone)]
pub struct Files {
    folder: PathBuf,
}

impl Files {
    pub fn new(home: &Path) -> Files {
        Files { folder: home.join("files") }
    }

    /// Where no `media_type` is given, the name's extension tells it.
    pub fn put(&self, name: &str, media_type: Option<&str>, bytes: &[u8]) -> Result<File, Failure> {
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
            hash: print::sha256(bytes).into(),
            url: "".into(),
        };
        let path = self.path(&file);
        self.write(&path, bytes).map_err(|error| {
            Failure::fatal(format!("cannot store a file in {}: {error}", self.folder.display()))
                .hint("free some space, or set LEAT_HOME")
        })?;
        file.url = Url::from_file_path(path).map(String::from).unwrap_or_default().into();
        Ok(file)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // Its time says when it was last used, which is what pruning goes by.
        if fs::File::open(path).and_then(|known| known.set_modified(SystemTime::now())).is_ok() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&self.folder)?;
        partial.write_all(bytes)?;
        Ok(partial.persist(path).map(drop)?)
    }

    /// A description may have come from data, so nothing in it can lead out of the folder.
    fn path(&self, file: &File) -> PathBuf {
        let extension = file.extension.strip_prefix('.').filter(|it| is_plain(it));
        self.folder
            .join(file.hash.replace(|c: char| !c.is_ascii_hexdigit(), ""))
            .with_extension(extension.unwrap_or_default())
    }

    pub fn get(&self, file: &File) -> Result<Vec<u8>, Failure> {
        fs::read(self.path(file)).map_err(|error| {
            Failure::fatal(format!("the file `{}` is not stored here: {error}", file.name))
                .hint("it may have been pruned; give it again")
        })
    }

    /// What the `url` of every stored file begins with.
    pub fn url(&self) -> String {
        Url::from_directory_path(&self.folder).map(String::from).unwrap_or_default()
    }

    /// The bytes behind the `url` of a stored file. `None` for any other URL.
    pub fn get_by_url(&self, url: &str) -> Option<Vec<u8>> {
        let path = Url::parse(url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
        fs::read(self.folder.join(path.file_name().filter(|_| path.parent() == Some(&self.folder))?)).ok()
    }

    /// Removes the files that were last used before a time, unless `in_use` holds their hash.
    pub fn prune(&self, before: SystemTime, in_use: &str) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let old = entry.metadata().and_then(|it| it.modified()).is_ok_and(|used| used < before);
            if old && !entry.path().file_stem().is_some_and(|hash| in_use.contains(&*hash.to_string_lossy())) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn is_plain(extension: &str) -> bool {
    (1..=12).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
