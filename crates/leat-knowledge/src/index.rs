//! From files to stored passages, redoing only what has changed. Documents stream through in small groups.

use std::collections::HashSet;
use std::io::BufReader;
use std::path::PathBuf;

use leat_core::effect::Failure;
use leat_core::{limits, print};
use leat_documents::Document;
use leat_model::Purpose;
use leat_store::{Base, Db, DocumentKey, NewPassage};
use serde::Serialize;
use tokio::fs;
use tokio::sync::mpsc;

use crate::sources::{self, SourceFile, is_under};
use crate::{Knowledge, passages, words};

const GROUP_DOCUMENTS: usize = 128;
const GROUP_BYTES: usize = 1 << 20;

/// How many of one file's faults are named.
const MOST_FAULTS: usize = 10;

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
    /// Each names a file, and says what is wrong with it.
    pub unreadable: Vec<String>,
}

impl Knowledge {
    /// Files that have gone from under `paths` are removed. If the paths are the `whole` base, so is any other.
    pub(crate) async fn index(
        &self,
        base: &Base,
        paths: &[PathBuf],
        whole: bool,
        progress: Progress<'_>,
    ) -> Result<Indexed, Failure> {
        let mut indexed = Indexed::default();
        let files = sources::walk(&self.root, paths, &mut indexed.unreadable);
        let stored = self
            .read({
                let base = base.clone();
                move |db| db.sources(&base)
            })
            .await?;
        let (same, changed): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| stored.get(&file.name) == Some(&file.stamp));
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
        Ok(indexed)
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
        loop {
            let next = documents.recv().await;
            let ended = next.is_none();
            damaged |= matches!(next, Some(Err(_)));
            match next.map(|document| first_of_its_id(document?, &mut ids)) {
                Some(Ok(document)) => {
                    bytes += document.text.len();
                    group.push(document);
                }
                Some(Err(failure)) => {
                    faults += 1;
                    let hint = failure.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                    indexed
                        .unreadable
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
        // `kb add` names a damaged file, so it may keep what it had. A run has nobody to tell that the text is stale.
        if declared || !damaged {
            let base = base.clone();
            let file = file.clone();
            let finish = move |db: &Db<'_>| db.finish_source(&base, &file.name, &file.stamp, faults == 0);
            indexed.removed += self.write(finish).await?;
        }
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
        let keyed = documents.into_iter().map(|document| {
            let stem = || file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let title = document.title.unwrap_or_else(|| if document.id.is_some() { String::new() } else { stem() });
            let name = document.id.unwrap_or_else(|| file.shown.clone());
            let fingerprint = print::sha256(format!("{title}\0{}", document.text));
            (
                DocumentKey { source: file.name.clone(), name, stamp: file.stamp.clone(), fingerprint },
                title,
                document.text,
            )
        });
        let keyed: Vec<_> = keyed.collect();
        let of = base.clone();
        let count = keyed.len();
        let changed = self.write(move |db| {
            let verdicts = keyed.into_iter().map(|it| Ok((!db.confirm_document(&of, &it.0)?).then_some(it)));
            verdicts.filter_map(Result::transpose).collect::<leat_store::Result<Vec<_>>>()
        });
        let changed = changed.await?;
        indexed.unchanged += count - changed.len();

        let split: Vec<_> =
            changed.into_iter().map(|(key, title, text)| (key, passages::split(&text), title)).collect();
        let texts = split.iter().flat_map(|(_, passages, title)| passages.iter().map(|content| titled(title, content)));
        let mut vectors = self.embed(base, texts.collect(), Purpose::Passage).await?.into_iter();
        let mut passage = |title: &str, (index, content): (usize, String)| {
            // The title speaks for the opening. To later sections it is only their setting.
            let (own, setting) = if index == 0 { (&titled(title, &content), "") } else { (&content, title) };
            let words = words::for_index(own);
            let setting = words::for_index(setting);
            NewPassage { content, words, setting, vector: vectors.next().unwrap_or_default() }
        };
        let ready: Vec<_> = split
            .into_iter()
            .map(|(key, passages, title)| {
                let passages: Vec<_> = passages.into_iter().enumerate().map(|it| passage(&title, it)).collect();
                (key, title, passages)
            })
            .collect();
        let base = base.clone();
        let replaced = self.write(move |db| {
            ready
                .iter()
                .map(|(key, title, passages)| db.put_document(&base, key, title, passages))
                .collect::<leat_store::Result<Vec<_>>>()
        });
        for replaced in replaced.await? {
            *if replaced { &mut indexed.updated } else { &mut indexed.added } += 1;
        }
        Ok(())
    }

    /// None where the base has no model. A service that has changed the model behind a name is noticed by its size.
    pub(crate) async fn embed(
        &self,
        base: &Base,
        texts: Vec<String>,
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, Failure> {
        let Some(model) = base.model.as_ref().filter(|_| !texts.is_empty()) else { return Ok(Vec::new()) };
        let vectors = self.models.embed(model, texts, purpose).await?;
        let stored = self
            .read({
                let base = base.clone();
                move |db| db.index().dimensions(&base)
            })
            .await?;
        match (stored, vectors.first().map(Vec::len)) {
            (Some(stored), Some(given)) if stored != given => Err(Failure::fatal(format!(
                "`{model}` gave vectors of {given} numbers, and those of `{}` have {stored}",
                base.name
            ))
            .hint(format!("to index it anew, run `leat kb remove {}` first", base.name))),
            _ => Ok(vectors),
        }
    }
}

fn titled(title: &str, content: &str) -> String {
    if content.lines().next().is_some_and(|it| it.trim_start_matches(['#', ' ']) == title) {
        content.to_owned()
    } else {
        format!("{title}\n{content}")
    }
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
