//! From files to stored passages, redoing only what has changed. Documents stream through in small groups.

use std::collections::HashSet;
use std::io::BufReader;
use std::path::PathBuf;

use leat_core::effect::Failure;
use leat_core::{limits, print};
use leat_documents::{Document, Metadata, Part};
use leat_store::{Base, Db, DocumentKey, NewDocument, NewPassage, Source};
use serde::Serialize;
use tokio::fs;
use tokio::sync::mpsc;

use crate::sources::{self, SourceFile, is_under};
use crate::{Knowledge, passages, words};

const GROUP_DOCUMENTS: usize = 128;
const GROUP_BYTES: usize = 1 << 20;

/// How many of one file's faults are named.
const MOST_FAULTS: usize = 10;

/// Goes up when a file would give other passages or words than before. Bases are then read again.
pub const READER_VERSION: i64 = 1;

/// A longer name or value is more text, not something to filter by.
const MAX_METADATA_BYTES: usize = 1024;

type Documents = Box<dyn Iterator<Item = Result<Document, Failure>> + Send>;

/// Is told how many bytes are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Counts of documents.
#[derive(Default, Serialize)]
pub struct Indexed {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub removed: usize,
    /// Each names a file, and says what of it could not be read.
    pub unreadable: Vec<String>,
}

impl Knowledge {
    /// Files that have gone from under `paths` are removed. If the paths are the `whole` base, so is any other.
    pub(crate) async fn index(
        &self,
        base: &Base,
        paths: &[PathBuf],
        whole: bool,
        metadata: &Metadata,
        progress: Progress<'_>,
    ) -> Result<Indexed, Failure> {
        let mut indexed = Indexed::default();
        let mut files = sources::walk(&self.root, paths, &mut indexed.unreadable);
        let stored = self
            .read({
                let base = base.clone();
                move |db| db.sources(&base)
            })
            .await?;
        for file in &mut files {
            let earlier = stored.get(&file.name).map(|source| source.metadata.clone());
            self.describe(file, earlier.into_iter().flatten().chain(metadata.clone()).collect());
        }
        let (same, changed): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| stored.get(&file.name).is_some_and(|source| source.stamp == file.stamp));
        let total = changed.iter().map(|file| file.bytes).sum();
        let mut done = 0;
        for file in changed {
            self.index_file(base, file, whole, &mut indexed, &|bytes| progress(done + bytes.min(file.bytes), total))
                .await?;
            done += file.bytes;
        }
        let present: HashSet<_> = files.iter().map(|file| &file.name).collect();
        let folders: Vec<_> = paths.iter().map(|it| sources::name(&self.root, it)).collect();
        let gone: Vec<_> = stored
            .keys()
            .filter(|it| !present.contains(it) && (whole || folders.iter().any(|folder| is_under(it, folder))))
            .cloned()
            .collect();
        let name = &base.name;
        let base = base.clone();
        let untouched = same.iter().map(|file| file.name.clone()).collect::<Vec<_>>();
        if !gone.is_empty() {
            let base = base.clone();
            indexed.removed += self
                .write(move |db| {
                    gone.iter().map(|source| db.remove_source(&base, source)).sum::<leat_store::Result<usize>>()
                })
                .await?;
        }
        if !whole {
            indexed.unchanged += self
                .read(move |db| {
                    untouched.iter().map(|source| db.count_in_source(&base, source)).sum::<leat_store::Result<usize>>()
                })
                .await?;
        }
        if total > 0 {
            self.measure_noise(name).await?;
        }
        Ok(indexed)
    }

    /// Gives a file its metadata, and a stamp that differs whenever reading it would.
    pub(crate) fn describe(&self, file: &mut SourceFile, metadata: Metadata) {
        let reading = format!("{READER_VERSION} {} {metadata:?}", self.reader.reads_scans());
        file.stamp = format!("{} {}", file.stamp, &print::sha256(reading)[..16]);
        file.metadata = metadata;
    }

    pub(crate) async fn index_file(
        &self,
        base: &Base,
        file: &SourceFile,
        declared: bool,
        indexed: &mut Indexed,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Failure> {
        let (sender, mut documents) = mpsc::channel(GROUP_DOCUMENTS);
        let mut source = self.documents_of(file).await.unwrap_or_else(|failure| Box::new([Err(failure)].into_iter()));
        tokio::task::spawn_blocking(move || source.try_for_each(|document| sender.blocking_send(document).ok()));
        let mut group = Vec::new();
        let mut bytes = 0;
        let mut done = 0;
        let mut faults = 0;
        let mut ids = HashSet::new();
        let mut damaged = false;
        let mut warnings = Vec::new();
        let is_upload = file.shown != file.name;
        let mut has_text = false;
        loop {
            let next = documents.recv().await;
            let ended = next.is_none();
            damaged |= matches!(next, Some(Err(_)));
            match next.map(|document| first_of_its_id(document?, &mut ids)) {
                Some(Ok(document)) if is_upload && is_blank(&document) => warnings.extend(document.warnings),
                Some(Ok(document)) => {
                    has_text = true;
                    bytes += document.bytes();
                    warnings.extend(document.warnings.iter().map(|warning| format!("{}: {warning}", file.shown)));
                    group.push(document);
                }
                Some(Err(failure)) => {
                    faults += 1;
                    let hint = failure.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                    warnings
                        .extend((faults <= MOST_FAULTS).then(|| format!("{}: {}{hint}", file.shown, failure.message)));
                }
                None => {}
            }
            if ended || group.len() >= GROUP_DOCUMENTS || bytes >= GROUP_BYTES {
                self.store_group(base, file, std::mem::take(&mut group), indexed).await?;
                done += std::mem::take(&mut bytes) as u64;
                progress(done);
            }
            if ended {
                break;
            }
        }
        if faults > MOST_FAULTS {
            warnings.push(format!("{}: {} more records are left out", file.shown, faults - MOST_FAULTS));
        }
        indexed.unreadable.extend(warnings.clone());
        // An upload that gives no text is refused. It leaves no trace, and replaces nothing.
        if is_upload && !has_text {
            return Ok(());
        }
        let base = base.clone();
        let file = file.clone();
        let finish = move |db: &Db<'_>| {
            // A file with a fault is tried again next time.
            let stamp = if faults == 0 { file.stamp.clone() } else { String::new() };
            db.note_source(&base, &file.name, &Source { stamp, metadata: file.metadata }, &warnings)?;
            // `kb add` names a damaged file, so it may keep what it had. A declared base holds only what is there now.
            if declared || !damaged { db.remove_stale(&base, &file.name, &file.stamp) } else { Ok(0) }
        };
        indexed.removed += self.write(finish).await?;
        Ok(())
    }

    /// A JSONL file may be any size, so it is read as its records are taken.
    async fn documents_of(&self, file: &SourceFile) -> Result<Documents, Failure> {
        let unreadable = |error: std::io::Error| Failure::fatal(error.to_string());
        let limits = &self.limits;
        if file.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl")) {
            let opened = fs::File::open(&file.path).await.map_err(unreadable)?.into_std().await;
            let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(opened);
            return Ok(Box::new(leat_documents::records(BufReader::new(text), limits.text_bytes)));
        }
        if file.bytes > limits.document_bytes as u64 {
            return Err(Failure::fatal(format!("it is larger than {} bytes", limits.document_bytes))
                .hint(limits::raise("document_bytes")));
        }
        let bytes = fs::read(&file.path).await.map_err(unreadable)?;
        Ok(Box::new(self.reader.extract_content(&file.name, bytes).await?.into_iter().map(Ok)))
    }

    async fn store_group(
        &self,
        base: &Base,
        file: &SourceFile,
        documents: Vec<Document>,
        indexed: &mut Indexed,
    ) -> Result<(), Failure> {
        let keyed: Vec<_> = documents.into_iter().map(|document| keyed(file, document)).collect();
        let count = keyed.len();
        let changed = self.write({
            let base = base.clone();
            move |db| {
                let mut changed = Vec::new();
                for (document, parts) in keyed {
                    if !db.confirm_document(&base, &document.key)? {
                        changed.push((document, parts));
                    }
                }
                Ok(changed)
            }
        });
        let changed = changed.await?;
        indexed.unchanged += count - changed.len();

        let mut ready: Vec<_> = changed.into_iter().map(|(document, parts)| with_passages(document, &parts)).collect();
        self.embed_passages(base, &mut ready).await?;
        let base = base.clone();
        let replaced = self.write(move |db| {
            ready.iter().map(|document| db.put_document(&base, document)).collect::<leat_store::Result<Vec<_>>>()
        });
        for replaced in replaced.await? {
            if replaced {
                indexed.updated += 1;
            } else {
                indexed.added += 1;
            }
        }
        Ok(())
    }
}

/// A document with no passages yet, and its text.
fn keyed(file: &SourceFile, document: Document) -> (NewDocument, Vec<Part>) {
    let Document { id, title, parts, mut metadata, .. } = document;
    let stem = || file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let title = title.unwrap_or_else(|| if id.is_some() { String::new() } else { stem() });
    // What it was added with wins, so that a file cannot choose its own tenant.
    metadata.extend(file.metadata.clone());
    metadata.retain(|name, values| {
        values.retain(|value| name.len().max(value.len()) <= MAX_METADATA_BYTES);
        !values.is_empty()
    });
    let fingerprint = print::sha256(serde_json::json!([READER_VERSION, title, parts, metadata]).to_string());
    let name = id.unwrap_or_else(|| file.shown.clone());
    let key = DocumentKey { source: file.name.clone(), name, stamp: file.stamp.clone(), fingerprint };
    (NewDocument { key, title, metadata, passages: Vec::new() }, parts)
}

fn with_passages(mut document: NewDocument, parts: &[Part]) -> NewDocument {
    let title = &document.title;
    for (index, passages::Passage { place, content }) in passages::split(parts).into_iter().enumerate() {
        // The title counts among the first passage's own words. For later passages it is only context.
        let whole = titled(title, &content);
        let (setting, own) = whole.split_once('\n').filter(|_| index > 0).unwrap_or(("", &whole));
        let words = words::for_index(own);
        let setting = words::for_index(setting);
        document.passages.push(NewPassage { content, place, words, setting, vector: Vec::new() });
    }
    document
}

pub fn titled(title: &str, content: &str) -> String {
    if content.lines().next().is_some_and(|it| it.trim_start_matches(['#', ' ']) == title) {
        content.to_owned()
    } else {
        format!("{title}\n{content}")
    }
}

fn is_blank(document: &Document) -> bool {
    document.id.is_none() && document.parts.iter().all(|part| part.text.trim().is_empty())
}

fn first_of_its_id(document: Document, ids: &mut HashSet<String>) -> Result<Document, Failure> {
    match &document.id {
        Some(id) if !ids.insert(id.clone()) => {
            let message =
                format!("the id `{}` is used again, and only its first record is kept", print::excerpt(id, 80));
            Err(Failure::fatal(message).hint("give each record its own id"))
        }
        _ => Ok(document),
    }
}
