//! Which processes are alive. Each holds a lock on a file of its own, and the kernel lets go of it when it dies.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::Result;

pub struct Owners {
    /// This process's name.
    pub me: String,
    /// The folder of the files, and our own. `None` where no other process can see the store.
    lock: Option<(PathBuf, File)>,
}

impl Owners {
    pub fn alone() -> Owners {
        Owners { me: uuid::Uuid::new_v4().simple().to_string(), lock: None }
    }

    pub fn register(home: &Path) -> Result<Owners> {
        let (mut owners, folder) = (Owners::alone(), home.join("processes"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(folder.join(&owners.me))?;
        file.lock()?;
        owners.lock = Some((folder, file));
        Ok(owners)
    }

    pub fn is_alive(&self, owner: &str) -> bool {
        let Some(path) = self.lock.as_ref().filter(|_| owner != self.me).map(|(folder, _)| folder.join(owner)) else {
            return owner == self.me;
        };
        // The lock is shared, so that two who ask at once do not take each other for the owner.
        let alive = File::open(&path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)));
        if !alive {
            let _ = fs::remove_file(path);
        }
        alive
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        self.lock.as_ref().map(|(folder, _)| fs::remove_file(folder.join(&self.me)));
    }
}
