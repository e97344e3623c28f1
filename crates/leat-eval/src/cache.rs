//! Models' replies, one file each in the data folder. The folder may be deleted or copied at any time.

use std::collections::HashMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fs, io};

use leat_core::effect::ModelReply;
use leat_core::lock;
use leat_project::Problem;
use leat_runtime::Runtime;
use leat_runtime::spending::{CacheEntry, ReplyCache};
use serde::{Deserialize, Serialize};

use crate::report::Calls;

pub struct Cache {
    folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    ReadAndWrite,
    WriteOnly,
    Neither,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    reply: ModelReply,
    took_ms: u64,
}

/// The cache as one run of one row uses it.
pub struct Session {
    cache: Arc<Cache>,
    reuse: Reuse,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By request. One that is made again, as in a retry, must not get the same reply again.
    times_asked: HashMap<String, usize>,
    calls: Calls,
    saved_ms: u64,
}

impl Cache {
    pub fn of(runtime: &Runtime) -> Result<Cache, Problem> {
        Ok(Cache { folder: private_folder(runtime, "cache")? })
    }

    pub fn session(self: &Arc<Self>, reuse: Reuse) -> Arc<Session> {
        Arc::new(Session { cache: self.clone(), reuse, state: Mutex::default() })
    }
}

/// A folder in the data folder that only its owner can read.
pub fn private_folder(runtime: &Runtime, name: &str) -> Result<PathBuf, Problem> {
    let home = runtime.services.stores.home.clone().unwrap_or_else(|| runtime.project.root.join(".leat"));
    let folder = home.join(name);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|error| {
        Problem::failed(format!("cannot make {}: {error}", folder.display()))
            .hint("set LEAT_HOME to a folder that you can write to")
    })?;
    Ok(folder)
}

/// The file is there whole, or not at all.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut file = io::BufWriter::new(tempfile::NamedTempFile::new_in(path.with_file_name(""))?);
    serde_json::to_writer(&mut file, value)?;
    file.into_inner()?.persist(path)?;
    Ok(())
}

impl Session {
    pub fn calls(&self) -> Calls {
        self.state().calls
    }

    /// How long the cached calls took when they were made.
    pub fn saved_ms(&self) -> u64 {
        self.state().saved_ms
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl ReplyCache for Session {
    fn look_up(&self, request_hash: &str) -> CacheEntry {
        let mut state = self.state();
        let times = state.times_asked.entry(request_hash.into()).and_modify(|times| *times += 1).or_insert(1);
        let slot = format!("{request_hash}-{times}.json");
        let read = || serde_json::from_slice::<Stored>(&fs::read(self.cache.folder.join(&slot)).ok()?).ok();
        let Some(stored) = (self.reuse == Reuse::ReadAndWrite).then(read).flatten() else {
            return CacheEntry::Vacant { slot };
        };
        state.calls.cached += 1;
        state.saved_ms += stored.took_ms;
        CacheEntry::Found(Box::new(stored.reply))
    }

    fn keep(&self, slot: &str, reply: &ModelReply, took: Duration) {
        let mut state = self.state();
        state.calls.made += 1;
        state.calls.paid += reply.usage;
        let stored = Stored { reply: reply.clone(), took_ms: took.as_millis() as u64 };
        if self.reuse != Reuse::Neither && write_json(&self.cache.folder.join(slot), &stored).is_err() {
            state.calls.not_kept += 1;
        }
    }
}
