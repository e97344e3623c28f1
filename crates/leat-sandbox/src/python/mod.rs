//! Starting the Python server, and preparing what each of its children needs.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;

use crate::scratch::Scratch;
use crate::server::Server;
use crate::{CodeError, CodeSettings, ErrorType, confine};

/// Takes the server's modules from its socket, so that they need no files. `-c` puts the current folder on the path.
const BOOTSTRAP: &str = "import sys
del sys.path[0]
import json
setup = json.loads(sys.stdin.buffer.readline())
for name, source in setup.pop('modules'):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, 'exec'), module.__dict__)
module.serve(**setup)";

/// What a version manager's shim needs to find the interpreter. Children see none of it.
const INHERITED: &[&str] = &["PATH", "HOME", "TZ", "PYENV_ROOT", "PYENV_VERSION", "LD_LIBRARY_PATH"];

#[rustfmt::skip]
const SYSTEM_FILES: &[&str] = &[
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache",
    "/usr/share/zoneinfo", "/usr/share/fonts", "/usr/share/matplotlib", "/etc/matplotlibrc", "/etc/localtime",
    "/etc/mime.types", "/dev/urandom", "/sys/devices/system/cpu",
];

#[rustfmt::skip]
const NETWORK_FILES: &[&str] = &[
    "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
    "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: String,
    pub version: String,
    /// Where its modules and libraries are.
    #[serde(skip_serializing)]
    folders: Vec<PathBuf>,
}

pub struct Python {
    pub interpreter: Interpreter,
    /// `None` if code is not confined.
    readable: Option<Vec<PathBuf>>,
    network: bool,
    /// Holds the calls' folders. The server removes it if leat dies.
    base: TempDir,
}

impl Python {
    pub fn prepare(&self) -> Result<(Scratch, Option<OwnedFd>), CodeError> {
        let scratch = Scratch::new(self.base.path())?;
        let ruleset = self
            .readable
            .as_ref()
            .map(|readable| confine::ruleset(readable, scratch.path(), self.network))
            .transpose()?;
        Ok((scratch, ruleset))
    }
}

pub async fn start(settings: &CodeSettings, root: &Path, private: &[PathBuf]) -> Result<Server, CodeError> {
    let base = tempfile::Builder::new().prefix("leat-code-").tempdir()?;
    let filters =
        if settings.confine { confine::describe().and(confine::python_filters(settings.network))? } else { Vec::new() };
    let modules = [
        ("leat_script", include_str!("leat_script.py")),
        ("leat_call", include_str!("leat_call.py")),
        ("leat_server", include_str!("leat_server.py")),
    ];
    let setup = json!({
        "modules": modules,
        "confine": settings.confine,
        "filters": filters,
        "network": settings.network,
        "base": base.path().to_string_lossy(),
    });

    let is_path = settings.python.components().count() > 1;
    let mut command = Command::new(if is_path { root.join(&settings.python) } else { settings.python.clone() });
    command.args(["-B", "-X", "utf8", "-c", BOOTSTRAP]).current_dir(root);
    let started = Server::start(&mut command, INHERITED, &setup.to_string()).await;
    let (mut server, greeting) = started.map_err(|error| cannot_start(&settings.python, &error))?;
    let interpreter: Interpreter = serde_json::from_str(&greeting).map_err(CodeError::sandbox)?;

    let system = SYSTEM_FILES.iter().chain(if settings.network { NETWORK_FILES } else { &[] }).map(Path::new);
    let wanted =
        interpreter.folders.iter().map(PathBuf::as_path).chain(system).filter_map(|path| path.canonicalize().ok());
    // A package that is installed for editing puts its project, or a folder of it, on the path. The only part of a
    // private folder that may be read is an interpreter's own: a virtual environment, or `~/.pyenv` under a home.
    let exposes = |path: &Path, private: &Path| {
        private.starts_with(path) || (path.starts_with(private) && private.parent().is_some() && !is_installed(path))
    };
    let mut readable: Vec<_> = wanted.filter(|path| !private.iter().any(|private| exposes(path, private))).collect();
    readable.sort();
    readable.dedup_by(|path, kept| path.starts_with(kept));
    server.python =
        Some(Python { interpreter, readable: settings.confine.then_some(readable), network: settings.network, base });
    Ok(server)
}

fn is_installed(path: &Path) -> bool {
    path.join("os.py").exists()
        || path.ends_with("site-packages")
        || path.with_file_name("bin").join("python3").exists()
}

fn cannot_start(python: &Path, error: &io::Error) -> CodeError {
    let cause = if error.kind() == io::ErrorKind::NotFound { "it was not found".to_owned() } else { error.to_string() };
    CodeError::new(ErrorType::SandboxError, format!("Python (`{}`) cannot be started: {cause}", python.display())).hint(
        "install Python 3.9 or later (`apt install python3`, or from python.org), \
         or name an interpreter as `python` under [code] in leat.toml",
    )
}
