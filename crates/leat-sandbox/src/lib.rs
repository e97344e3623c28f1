//! Runs users' JavaScript and Python in confined processes.
//!
//! Each language has a small fork server, started when it is first needed. For each call it forks a child, which
//! confines itself before it reads the request. Nothing that a child says is trusted: leat holds the deadline, counts
//! its output, and watches its folder.

mod budget;
mod call;
#[cfg_attr(target_os = "macos", path = "confine/seatbelt.rs")]
mod confine;
mod error;
mod fonts;
mod inspect;
pub mod isolated;
pub mod javascript;
mod python;
mod scratch;
mod script;
mod server;
mod slots;

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::Value;
use leat_core::effect::{CodeRequest, Language};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub use crate::budget::Budget;
use crate::call::{Job, Mode};
pub use crate::error::{CodeError, ErrorType};
pub use crate::inspect::Signature;
pub use crate::python::Interpreter;
pub use crate::script::{NamedBytes, Script, Scripted};
use crate::server::Server;
pub use crate::slots::{Slot, Slots, Tenant};
pub use leat_settings::CodeSettings;

pub struct Sandbox {
    pub settings: CodeSettings,
    /// The project's folder, where the interpreter is looked for.
    root: PathBuf,
    /// Folders that code must not read, even if the interpreter's own lie above them.
    private: Vec<PathBuf>,
    slots: Slots,
    javascript: Mutex<Option<Arc<Server>>>,
    python: Mutex<Option<Arc<Server>>>,
    fonts: fonts::Fonts,
}

/// How a call ended, and what it printed.
pub struct Ran {
    pub result: Result<Value, CodeError>,
    pub stdout: String,
    pub stderr: String,
}

impl From<CodeError> for Ran {
    fn from(error: CodeError) -> Ran {
        Ran { result: Err(error), stdout: String::new(), stderr: String::new() }
    }
}

impl Sandbox {
    pub fn new(settings: CodeSettings, root: PathBuf, private: Vec<PathBuf>) -> Sandbox {
        let slots = Slots::new(settings.concurrency.get().into());
        let (javascript, python, fonts) = Default::default();
        Sandbox { settings, root, private, slots, javascript, python, fonts }
    }

    /// For [`Sandbox::inspect`] alone. It uses the machine's own Python, started away from the project, where a file such
    /// as `.python-version` could choose another.
    pub fn for_parsing(settings: CodeSettings) -> Sandbox {
        Sandbox::new(CodeSettings { python: CodeSettings::default().python, ..settings }, "/".into(), Vec::new())
    }

    pub async fn run(&self, request: &CodeRequest, tenant: &Tenant) -> Ran {
        let mode = if request.has_main { Mode::Main } else { Mode::Body };
        let budget = crate::Budget::ceiling(&self.settings, request.has_main).lowered_to(request.limits);
        self.submit(request.language, tenant, Job::new(mode, request.code.clone(), request.input.clone(), budget)).await
    }

    /// Starts the Python server if need be, and says what it is.
    pub async fn interpreter(&self) -> Result<Interpreter, CodeError> {
        let server = self.server(Language::Python).await?;
        Ok(server.python.as_ref().map(|python| python.interpreter.clone()).unwrap_or_default())
    }

    /// What confines code on this machine, or why nothing can.
    pub fn confinement(&self) -> Result<String, CodeError> {
        if self.settings.confine { confine::describe() } else { Ok("none: `confine = false` in leat.toml".into()) }
    }

    async fn submit(&self, language: Language, tenant: &Tenant, job: Job) -> Ran {
        let run = |mut child: call::Child, job, unwanted| async move { child.run(job, unwanted).await };
        self.with_child(language, tenant, job, run).await.unwrap_or_else(Ran::from)
    }

    /// Waits for a slot, forks, and lets `work` see the job through.
    async fn with_child<F: Future<Output: Send> + Send + 'static>(
        &self,
        language: Language,
        tenant: &Tenant,
        job: Job,
        work: impl FnOnce(call::Child, Job, CancellationToken) -> F,
    ) -> Result<F::Output, CodeError> {
        if job.code.len() as u64 > job.budget.max_code_bytes {
            return Err(job.budget.exceeded("max_code_bytes", format!("the code is {} bytes long", job.code.len())));
        }
        let slot = self.slots.take(tenant).await;
        // A server may have died since its last call. If so it has not seen this one, and another can take it.
        let child = match self.fork(language).await {
            Err(_) if self.server_cell(language).lock().await.take().is_some() => self.fork(language).await,
            forked => forked,
        }?;
        // A task of its own sees the child dead and its folder gone, even if the caller stops waiting.
        let unwanted = CancellationToken::new();
        let _cancel_on_drop = unwanted.clone().drop_guard();
        let work = work(child, job, unwanted);
        let task = tokio::spawn(async move {
            let _slot = slot;
            work.await
        });
        task.await.map_err(CodeError::sandbox)
    }

    async fn fork(&self, language: Language) -> Result<call::Child, CodeError> {
        call::Child::fork(self.server(language).await?).await
    }

    fn server_cell(&self, language: Language) -> &Mutex<Option<Arc<Server>>> {
        match language {
            Language::JavaScript => &self.javascript,
            Language::Python => &self.python,
        }
    }

    async fn server(&self, language: Language) -> Result<Arc<Server>, CodeError> {
        let mut cell = self.server_cell(language).lock().await;
        if let Some(server) = &*cell {
            return Ok(server.clone());
        }
        let server = match language {
            Language::JavaScript => javascript::start(&self.settings).await?,
            Language::Python => python::start(&self.settings, &self.root, &self.private).await?,
        };
        Ok(cell.insert(Arc::new(server)).clone())
    }
}

/// On Linux this path still leads to the running program after an upgrade has replaced its file.
fn own_program() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
