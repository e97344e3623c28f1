//! Which processes are alive. Each holds a lock on a file of its own, and the kernel lets go of it when it dies.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::Result;

pub struct Owners {
    /// This process's name.
    pub name: String,
    /// The folder of the files, and our own. `None` where no other process can see the store.
    lock: Option<(PathBuf, File)>,
}

impl Owners {
    pub fn alone() -> Owners {
        Owners { name: uuid::Uuid::new_v4().simple().to_string(), lock: None }
    }

    pub fn register(home: &Path) -> Result<Owners> {
        let mut owners = Owners::alone();
        let folder = home.join("processes");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(folder.join(&owners.name))?;
        file.lock()?;
        owners.lock = Some((folder, file));
        Ok(owners)
    }

    pub fn is_alive(&self, owner: &str) -> bool {
        if owner == self.name {
            return true;
        }
        let Some((folder, _)) = &self.lock else { return false };
        let path = folder.join(owner);
        // Only proof counts as death. A process that is out of descriptors, for one, can prove nothing.
        let alive = match File::open(&path) {
            // The lock is shared, so that two processes that check at once do not mistake each other for the owner.
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => error.kind() != ErrorKind::NotFound,
        };
        if !alive {
            let _ = fs::remove_file(path);
        }
        alive
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if let Some((folder, _)) = &self.lock {
            let _ = fs::remove_file(folder.join(&self.name));
        }
    }
}
