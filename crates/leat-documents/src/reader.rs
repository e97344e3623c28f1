//! Reads documents and pages in a confined child, where a parser can crash or run on without harm to anything else.

use std::process::ExitCode;

use leat_core::effect::Failure;
use leat_core::{Limits, limits};
use leat_sandbox::isolated::{self, Bounds, Crash};
use leat_sandbox::{Slots, Tenant};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::html::Keep;
use crate::{Document, Page};

/// Given this as its first argument, the program must call [`serve`].
pub const ARGUMENT: &str = "__read-document";

pub struct Reader {
    bounds: Bounds,
    max_text_bytes: usize,
    slots: Slots,
}

/// The first line of the child's input. The bytes follow.
#[derive(Serialize, Deserialize)]
enum Task {
    Documents { file_name: String, max_text_bytes: usize, keep: Keep },
    WebPage,
}

impl Reader {
    pub fn new(limits: &Limits, confine: bool) -> Reader {
        Reader {
            bounds: Bounds { seconds: limits.document_seconds, memory_bytes: limits.document_memory_bytes, confine },
            max_text_bytes: limits.text_bytes,
            slots: Slots::new(std::thread::available_parallelism().map_or(2, usize::from).max(2)),
        }
    }

    /// One document, or one for each record of a `.jsonl` file. A failure leaves it to the caller to name the file.
    pub async fn extract(&self, file_name: &str, bytes: Vec<u8>, tenant: &Tenant) -> Result<Vec<Document>, Failure> {
        self.documents(file_name, bytes, Keep::HeadersAndFooters, tenant).await
    }

    /// As [`Reader::extract`], without the headers and footers that every page of a site repeats.
    pub async fn extract_content(&self, file_name: &str, bytes: Vec<u8>) -> Result<Vec<Document>, Failure> {
        self.documents(file_name, bytes, Keep::Asides, &Tenant::default()).await
    }

    /// The main text alone, without asides.
    pub async fn web_page(&self, html: &str, tenant: &Tenant) -> Result<Page, Failure> {
        self.in_child(&Task::WebPage, html.as_bytes(), tenant).await
    }

    async fn documents(
        &self,
        file_name: &str,
        bytes: Vec<u8>,
        keep: Keep,
        tenant: &Tenant,
    ) -> Result<Vec<Document>, Failure> {
        let file_name = file_name.to_owned();
        let max_text_bytes = self.max_text_bytes;
        if crate::is_plain_text(&file_name) {
            let read = tokio::task::spawn_blocking(move || crate::read(&file_name, &bytes, max_text_bytes, keep));
            return read.await.map_err(|error| Failure::fatal(error.to_string()))?;
        }
        self.in_child(&Task::Documents { file_name, max_text_bytes, keep }, &bytes, tenant).await?
    }

    async fn in_child<T: DeserializeOwned>(&self, task: &Task, bytes: &[u8], tenant: &Tenant) -> Result<T, Failure> {
        let task = serde_json::to_vec(task).expect("a task is JSON");
        let _slot = self.slots.take(tenant).await;
        let reply = isolated::call(ARGUMENT, self.bounds, &[&task, b"\n", bytes]).await;
        let Bounds { seconds, memory_bytes, .. } = self.bounds;
        reply.and_then(|reply| serde_json::from_slice(&reply).map_err(|_| Crash::Died)).map_err(|crash| match crash {
            Crash::TooSlow => {
                Failure::fatal(format!("reading it took more than {seconds} s")).hint(limits::raise("document_seconds"))
            }
            Crash::Died => {
                Failure::fatal(format!("it is damaged, nests too deeply, or needs over {memory_bytes} bytes of memory"))
                    .hint(format!("open it and save it again, or, {}", limits::raise("document_memory_bytes")))
            }
            Crash::Unconfinable => Failure::fatal("its reader cannot be confined on this machine")
                .hint("to read it with all of leat's own rights, set `confine = false` under [code] in leat.toml"),
            Crash::NotStarted(error) => Failure::fatal(format!("its reader cannot be started: {error}")),
        })
    }
}

/// The child's side.
pub fn serve() -> ExitCode {
    isolated::serve(|input| {
        let (task, bytes) = input.split_at(input.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let reply = serde_json::from_slice(task).and_then(|task| match task {
            Task::Documents { file_name, max_text_bytes, keep } => {
                serde_json::to_vec(&crate::read(&file_name, bytes, max_text_bytes, keep))
            }
            Task::WebPage => serde_json::to_vec(&crate::html::web_page(&String::from_utf8_lossy(bytes))),
        });
        reply.unwrap_or_default()
    })
}
