//! The editor's buffers, over the disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::{Graph, Limits};
use leat_project::{Disk, FileKind, Overlay, Problem, Sources};
use leat_runtime::{Overrides, Purpose, Runtime};
use lsp_types::Url;

use crate::document::Document;
use crate::links::Links;

/// Texts that stand in for files, to see what the checker would say.
pub type Trial = HashMap<PathBuf, Arc<str>>;

#[derive(Default)]
pub struct Workspace {
    pub buffers: Buffers,
    pub links: Links,
}

#[derive(Default)]
pub struct Buffers(pub HashMap<PathBuf, Document>);

impl Buffers {
    pub fn or_disk(&self, path: &Path) -> Option<Document> {
        self.0.get(path).cloned().or_else(|| {
            let text = Disk.read(path, Limits::default().file_bytes).ok()?;
            Some(Document::new(path.to_owned(), Url::from_file_path(path).ok()?, None, text))
        })
    }
}

impl Workspace {
    /// The file need not be on the disk yet.
    pub fn path_of(&self, uri: &Url) -> Option<PathBuf> {
        let path = uri.to_file_path().ok().filter(|_| uri.scheme() == "file")?;
        path.canonicalize().ok().or_else(|| Some(Disk.resolve(path.parent()?).join(path.file_name()?)))
    }

    pub fn edit(&mut self, uri: Url, version: i32, text: String) -> Option<PathBuf> {
        let path = self.path_of(&uri)?;
        let file = Document::new(path.clone(), uri, Some(version), text.into());
        if self.buffers.0.insert(path.clone(), file).is_none() {
            self.links.add_project_of(&path);
        }
        self.links.note_change(&path);
        Some(path)
    }

    pub fn close(&mut self, uri: &Url) -> Option<PathBuf> {
        self.buffers.0.remove(&self.path_of(uri)?);
        self.note_saved(uri)
    }

    pub fn note_saved(&mut self, uri: &Url) -> Option<PathBuf> {
        self.path_of(uri).inspect(|path| self.links.note_change(path))
    }

    pub fn document(&self, path: &Path) -> Option<Document> {
        self.buffers.or_disk(path)
    }

    /// For the project of a file, as the editor has it now.
    pub fn runtime(&self, path: &Path) -> Result<Runtime, Problem> {
        self.runtime_with(path, Trial::new())
    }

    pub fn runtime_with(&self, path: &Path, trial: Trial) -> Result<Runtime, Problem> {
        let open = self.buffers.0.values().map(|file| (file.path.clone(), file.text.clone()));
        let sources = Overlay { texts: open.chain(trial).collect(), beneath: Arc::new(Disk) };
        Runtime::open_on(Arc::new(sources), path, Overrides { purpose: Purpose::Editing, ..Overrides::default() })
    }

    /// However faulty it is.
    pub fn graph(&self, path: &Path, trial: Trial) -> Option<Graph> {
        let project = self.runtime_with(path, trial).ok()?.project;
        project.read(&project.source(path).ok()?).graph
    }

    /// The file whose steps this one speaks of: itself, the flow that it tests, or the first that includes it.
    pub fn subject_of(&mut self, file: &Document) -> Option<Document> {
        let related = match file.kind() {
            FileKind::Flow | FileKind::Agent | FileKind::DifyApp => return Some(file.clone()),
            FileKind::Tests | FileKind::Eval => self.links.named_by(&file.path, &self.buffers),
            FileKind::Other => self.links.dependents(&file.path, &self.buffers),
        };
        let is_app = |it: &Document| matches!(it.kind(), FileKind::Flow | FileKind::Agent | FileKind::DifyApp);
        related.iter().filter_map(|path| self.document(path)).find(is_app)
    }
}
