//! Reads documents and pages in a confined child, where a parser can crash or run on without harm to anything else.

use std::process::ExitCode;

use leat_core::effect::Failure;
use leat_core::{Limits, limits};
use leat_sandbox::isolated::{self, Bounds, Crash};
use leat_sandbox::{Slots, Tenant};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::html::Keep;
use crate::{Document, Format, Ocr, Options, Page, ocr};

/// Given this as its first argument, the program must call [`serve`].
pub const ARGUMENT: &str = "__read-document";

pub struct Reader {
    bounds: Bounds,
    max_text_bytes: usize,
    slots: Slots,
    ocr: Option<Ocr>,
}

/// The first line of the child's input. The bytes follow.
#[derive(Serialize, Deserialize)]
enum Task {
    Documents(Options),
    WebPage,
}

impl Reader {
    pub fn new(limits: &Limits, confine: bool) -> Reader {
        Reader {
            bounds: Bounds { seconds: limits.document_seconds, memory_bytes: limits.document_memory_bytes, confine },
            max_text_bytes: limits.text_bytes,
            slots: Slots::new(std::thread::available_parallelism().map_or(2, usize::from).max(2)),
            ocr: None,
        }
    }

    pub fn with_ocr(self, ocr: Option<Ocr>) -> Reader {
        Reader { ocr, ..self }
    }

    pub fn reads_scans(&self) -> bool {
        self.ocr.is_some()
    }

    /// One document, or one for each record of a `.jsonl` file. A failure leaves it to the caller to name the file.
    pub async fn extract(
        &self,
        file_name: &str,
        charset: Option<&str>,
        bytes: Vec<u8>,
        tenant: &Tenant,
    ) -> Result<Vec<Document>, Failure> {
        let options = Options { charset: charset.map(Into::into), ..self.options(file_name, Keep::HeadersAndFooters) };
        self.documents(options, bytes, tenant).await
    }

    /// As [`Reader::extract`], without the headers and footers that every page of a site repeats.
    pub async fn extract_content(&self, file_name: &str, bytes: Vec<u8>) -> Result<Vec<Document>, Failure> {
        self.documents(self.options(file_name, Keep::Asides), bytes, &Tenant::default()).await
    }

    /// The main text alone, without asides.
    pub async fn web_page(&self, html: &str, tenant: &Tenant) -> Result<Page, Failure> {
        self.in_child(&Task::WebPage, html.as_bytes(), tenant).await
    }

    fn options(&self, file_name: &str, keep: Keep) -> Options {
        let scans = self.ocr.as_ref().map_or(0, |ocr| ocr.max_pages);
        Options { file_name: file_name.into(), charset: None, max_text_bytes: self.max_text_bytes, keep, scans }
    }

    async fn documents(&self, options: Options, bytes: Vec<u8>, tenant: &Tenant) -> Result<Vec<Document>, Failure> {
        if Format::of(&options.file_name).is_some_and(Format::is_plain) {
            let read = tokio::task::spawn_blocking(move || crate::read(&bytes, &options));
            return read.await.map_err(|error| Failure::fatal(error.to_string()))?;
        }
        let read: Result<Vec<Document>, Failure> = self.in_child(&Task::Documents(options), &bytes, tenant).await?;
        let mut documents = Vec::new();
        for mut document in read? {
            if let Some(ocr) = &self.ocr {
                ocr.transcribe(&mut document).await?;
            }
            documents.push(ocr::warn_of_unread_scans(document, self.ocr.as_ref())?);
        }
        Ok(documents)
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
    // The child may start no thread, and the PDF library would.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    isolated::serve(|input| {
        let (task, bytes) = input.split_at(input.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let reply = serde_json::from_slice(task).and_then(|task| match task {
            Task::Documents(options) => serde_json::to_vec(&crate::read(bytes, &options)),
            Task::WebPage => serde_json::to_vec(&crate::html::web_page(&String::from_utf8_lossy(bytes))),
        });
        reply.unwrap_or_default()
    })
}
