//! matplotlib's list of fonts, which it would otherwise build for every script by opening each font on the machine.
//!
//! A list that one script left must not reach another, so the one that is shared comes from a script of our own. That
//! runs only after some script has needed fonts, so a lone chart does not pay for importing matplotlib twice.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::OnceCell;

use crate::{NamedBytes, Sandbox, Script};

/// Under a script's folder, which is its home.
const FOLDER: &str = ".cache/matplotlib";

const BUILD: &str = "import matplotlib.font_manager, pathlib
[path] = pathlib.Path(matplotlib.get_cachedir()).glob('fontlist-*.json')
print(path.name, end='')
path.rename('fonts')";

#[derive(Default)]
pub struct Fonts {
    wanted: AtomicBool,
    list: OnceCell<Option<Arc<NamedBytes>>>,
}

impl Fonts {
    pub fn note_use(&self) {
        self.wanted.store(true, Ordering::Relaxed);
    }

    pub async fn list(&self, sandbox: &Sandbox) -> Option<Arc<NamedBytes>> {
        if !self.wanted.load(Ordering::Relaxed) {
            return None;
        }
        let build = || async {
            let script = Script { code: BUILD.into(), inputs: Vec::new(), output: Some("fonts".into()) };
            let built = sandbox.try_script(script, &crate::Tenant::default(), None).await.ok()?;
            Script::check_name(&built.ran.stdout).ok()?;
            Some(Arc::new(NamedBytes { name: built.ran.stdout, bytes: built.file?.bytes }))
        };
        self.list.get_or_init(build).await.clone()
    }
}

/// If this fails, matplotlib builds its own.
pub fn install(list: &NamedBytes, home: &Path) {
    let folder = home.join(FOLDER);
    let _ = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(&list.name), &list.bytes));
}
