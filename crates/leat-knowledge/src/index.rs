//! From files to stored passages, redoing only what has changed. Documents stream through in small groups.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use leat_core::effect::Failure;
use leat_core::{Limits, limits, print};
use leat_documents::Document;
use leat_model::Purpose;
use leat_store::{Base, DocumentKey, NewPassage};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{Knowledge, passages, words};

const GROUP_DOCUMENTS: usize = 128;
const GROUP_BYTES: usize = 1 << 20;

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

#[derive(Clone)]
struct SourceFile {
    path: PathBuf,
    name: String,
    bytes: u64,
    stamp: String,
}

pub fn check_paths(paths: &[PathBuf]) -> Result<(), Failure> {
    let missing = paths.iter().find_map(|path| Some((path, fs::metadata(path).err()?)));
    missing.map_or(Ok(()), |(path, error)| {
        Err(Failure::fatal(format!("cannot read {}: {error}", path.display())).hint("check the path"))
    })
}

pub fn is_under(source: &str, folder: &str) -> bool {
    Path::new(source).starts_with(folder) && Path::new(source).is_absolute() == Path::new(folder).is_absolute()
}

impl Knowledge {
    /// From the project's folder if it is inside, so that a project can be moved with its data.
    pub(crate) fn source_name(&self, path: &Path) -> String {
        let full = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        full.strip_prefix(&self.root).unwrap_or(&full).display().to_string()
    }

    /// Files that have gone from under `paths` are removed. If the paths are the `whole` base, so is any other.
    pub(crate) async fn index(
        &self,
        base: &Base,
        paths: &[PathBuf],
        whole: bool,
        progress: Progress<'_>,
    ) -> Result<Indexed, Failure> {
        check_paths(paths)?;
        let mut indexed = Indexed::default();
        let files = self.walk(paths, &mut indexed);
        let stored = self
            .read({
                let base = base.clone();
                move |db| db.sources(&base)
            })
            .await?;
        let (same, changed): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| stored.get(&file.name) == Some(&file.stamp));
        let (total, mut done) = (changed.iter().map(|file| file.bytes).sum(), 0);
        for file in changed {
            self.index_file(base, file, &mut indexed, &|bytes| progress(done + bytes.min(file.bytes), total)).await?;
            done += file.bytes;
        }
        let (present, folders): (HashSet<_>, Vec<_>) =
            (files.iter().map(|file| &file.name).collect(), paths.iter().map(|it| self.source_name(it)).collect());
        let gone: Vec<_> = stored
            .keys()
            .filter(|it| !present.contains(it) && (whole || folders.iter().any(|folder| is_under(it, folder))))
            .cloned()
            .collect();
        let (base, untouched) = (base.clone(), same.iter().map(|file| file.name.clone()).collect::<Vec<_>>());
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

    /// A file that is named is always tried. In a folder, hidden files and those of other kinds are passed over.
    fn walk(&self, paths: &[PathBuf], indexed: &mut Indexed) -> Vec<SourceFile> {
        let mut files = Vec::new();
        for entry in paths.iter().flat_map(|path| {
            ignore::WalkBuilder::new(path).standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build()
        }) {
            let Ok(entry) = entry.inspect_err(|error| indexed.unreadable.push(error.to_string())) else { continue };
            let wanted = entry.depth() == 0 || leat_documents::is_supported(&entry.file_name().to_string_lossy());
            if let Some(metadata) = fs::metadata(entry.path()).ok().filter(|metadata| wanted && metadata.is_file()) {
                let changed = metadata
                    .modified()
                    .ok()
                    .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
                    .unwrap_or_default();
                let (name, stamp) =
                    (self.source_name(entry.path()), format!("{} {}", metadata.len(), changed.as_nanos()));
                files.push(SourceFile { name, stamp, bytes: metadata.len(), path: entry.into_path() });
            }
        }
        files
    }

    async fn index_file(
        &self,
        base: &Base,
        file: &SourceFile,
        indexed: &mut Indexed,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Failure> {
        let (sender, mut documents) = mpsc::channel(GROUP_DOCUMENTS);
        let (source, limits) = (file.clone(), self.limits.clone());
        tokio::task::spawn_blocking(move || {
            read(&source, &limits).try_for_each(|document| sender.blocking_send(document).ok())
        });
        let (mut group, mut bytes, mut done, mut faults) = (Vec::new(), 0, 0, 0);
        loop {
            let next = documents.recv().await;
            let ended = next.is_none();
            match next {
                Some(Ok(document)) => {
                    bytes += document.text.len();
                    group.push(document);
                }
                Some(Err(failure)) => {
                    faults += 1;
                    let hint = failure.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                    indexed
                        .unreadable
                        .extend((faults <= 10).then(|| format!("{}: {}{hint}", file.name, failure.message)));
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
        // A file with a fault keeps the documents that it had, and is tried again next time.
        if faults == 0 {
            let (base, file) = (base.clone(), file.clone());
            indexed.removed += self.write(move |db| db.finish_source(&base, &file.name, &file.stamp)).await?;
        }
        Ok(())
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
            let (name, fingerprint) = (
                document.id.unwrap_or_else(|| file.name.clone()),
                print::sha256(format!("{title}\0{}", document.text)),
            );
            (
                DocumentKey { source: file.name.clone(), name, stamp: file.stamp.clone(), fingerprint },
                title,
                document.text,
            )
        });
        let (keyed, of): (Vec<_>, _) = (keyed.collect(), base.clone());
        let count = keyed.len();
        let changed = self.write(move |db| {
            let verdicts = keyed.into_iter().map(|it| Ok((!db.confirm_document(&of, &it.0)?).then_some(it)));
            verdicts.filter_map(Result::transpose).collect::<leat_store::Result<Vec<_>>>()
        });
        let changed = changed.await?;
        indexed.unchanged += count - changed.len();

        let split: Vec<_> =
            changed.into_iter().map(|(key, title, text)| (key, passages::split(&text), title)).collect();
        let titled = |title: &str, content: &str| {
            if content.lines().next().is_some_and(|it| it.trim_start_matches(['#', ' ']) == title) {
                content.to_owned()
            } else {
                format!("{title}\n{content}")
            }
        };
        let texts: Vec<_> = split
            .iter()
            .flat_map(|(_, passages, title)| passages.iter().map(|content| titled(title, content)))
            .collect();
        let mut vectors = self.embed(base, texts.clone(), Purpose::Passage).await?.into_iter();
        let mut texts = texts.into_iter();
        let mut passage = |content| NewPassage {
            content,
            words: words::for_index(&texts.next().unwrap_or_default()),
            vector: vectors.next().unwrap_or_default(),
        };
        let ready: Vec<_> = split
            .into_iter()
            .map(|(key, passages, title)| (key, title, passages.into_iter().map(&mut passage).collect::<Vec<_>>()))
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
                move |db| db.dimensions(&base)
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

fn read(file: &SourceFile, limits: &Limits) -> Box<dyn Iterator<Item = Result<Document, Failure>>> {
    let unreadable = |error: std::io::Error| Failure::fatal(error.to_string());
    let all = || -> Result<Box<dyn Iterator<Item = _>>, Failure> {
        if file.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl")) {
            return Ok(Box::new(leat_documents::records(
                BufReader::new(File::open(&file.path).map_err(unreadable)?),
                limits.text_bytes,
            )));
        }
        if file.bytes > limits.document_bytes as u64 {
            return Err(Failure::fatal(format!("it is larger than {} bytes", limits.document_bytes))
                .hint(limits::raise("document_bytes")));
        }
        let bytes = fs::read(&file.path).map_err(unreadable)?;
        Ok(Box::new(leat_documents::extract(&file.name, &bytes, limits.text_bytes)?.into_iter().map(Ok)))
    };
    all().unwrap_or_else(|failure| Box::new(std::iter::once(Err(failure))))
}
