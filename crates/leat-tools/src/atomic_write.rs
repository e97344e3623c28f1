//! Replacing a file atomically.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// All or nothing, even across a crash. The file keeps its permissions, and a link to it stays a link.
pub fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut new = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    path.metadata().into_iter().try_for_each(|old| new.as_file().set_permissions(old.permissions()))?;
    new.write_all(text.as_bytes()).and_then(|()| new.as_file().sync_data())?;
    Ok(new.persist(path).map(drop)?)
}
