//! Knowledge bases: their documents and passages.

use std::collections::HashMap;

use crate::sql::{Cell, Row, cells};
use crate::{Db, Index, Result};

#[derive(Clone, Debug, Default)]
pub struct Base {
    pub key: i64,
    pub name: String,
    pub model: Option<String>,
    pub revision: i64,
    pub passages: i64,
}

/// A document of a source file, as that file is now.
#[derive(Clone)]
pub struct DocumentKey {
    pub source: String,
    pub name: String,
    pub stamp: String,
    pub fingerprint: String,
}

pub struct NewPassage {
    pub content: String,
    /// What the index is given: its text, with spaces between the words.
    pub words: String,
    /// Words from around it, such as the title, which count for less.
    pub setting: String,
    pub vector: Vec<f32>,
}

pub struct Passage {
    pub key: i64,
    pub document: String,
    pub title: String,
    pub position: i64,
    pub content: String,
}

impl Db<'_> {
    pub fn bases(&self) -> Result<Vec<Base>> {
        self.all("SELECT key, name, model, revision, passages FROM bases ORDER BY name", &[], |row| {
            Ok(Base {
                key: row.integer()?,
                name: row.text()?,
                model: row.maybe_text()?,
                revision: row.integer()?,
                passages: row.integer()?,
            })
        })
    }

    pub fn base(&self, name: &str) -> Result<Option<Base>> {
        Ok(self.bases()?.into_iter().find(|base| base.name == name))
    }

    /// Makes the base if there is none of that name.
    pub fn open_base(&self, name: &str, model: Option<&str>) -> Result<Base> {
        if let Some(base) = self.base(name)? {
            return Ok(base);
        }
        let key = self.sql.insert("INSERT INTO bases (name, model) VALUES (?1, ?2)", cells![name, model])?;
        let base = Base { key, name: name.into(), model: model.map(Into::into), revision: 0, passages: 0 };
        self.sql.create_index(&base)?;
        Ok(base)
    }

    pub fn remove_base(&self, base: &Base) -> Result<()> {
        self.sql.drop_index(base)?;
        let passages = "passages WHERE document IN (SELECT key FROM documents WHERE base = ?1)";
        for rows in [passages, "documents WHERE base = ?1", "sources WHERE base = ?1", "bases WHERE key = ?1"] {
            self.sql.execute(&format!("DELETE FROM {rows}"), cells![base.key])?;
        }
        while self.sql.shrink()? {}
        Ok(())
    }

    /// By path: the stamp of each file, which is empty for one that was not indexed to its end.
    pub fn sources(&self, base: &Base) -> Result<HashMap<String, String>> {
        let select = "SELECT path, stamp FROM sources WHERE base = ?1";
        self.all(select, cells![base.key], |row| Ok((row.text()?, row.text()?)))
    }

    pub fn count_documents(&self, base: &Base) -> Result<i64> {
        self.integer("SELECT count(*) FROM documents WHERE base = ?1", cells![base.key])
    }

    pub fn count_in_source(&self, base: &Base, path: &str) -> Result<usize> {
        let select = "SELECT count(*) FROM documents WHERE base = ?1 AND source = ?2";
        Ok(self.integer(select, cells![base.key, path])? as usize)
    }

    /// Whether the document is stored with this fingerprint. If it is, it is noted as still being in its source.
    pub fn confirm_document(&self, base: &Base, it: &DocumentKey) -> Result<bool> {
        let update =
            "UPDATE documents SET stamp = ?4 WHERE base = ?1 AND source = ?2 AND name = ?3 AND fingerprint = ?5";
        Ok(self.sql.execute(update, cells![base.key, &it.source, &it.name, &it.stamp, &it.fingerprint])? > 0)
    }

    /// Stores a document, and says whether it replaced one.
    pub fn put_document(&self, base: &Base, it: &DocumentKey, title: &str, passages: &[NewPassage]) -> Result<bool> {
        let replaced =
            self.remove_documents(base, "source = ?2 AND name = ?3", cells![base.key, &it.source, &it.name])?;
        self.set_source(base, &it.source, "")?;
        let insert =
            "INSERT INTO documents (base, source, name, title, fingerprint, stamp) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        let document =
            self.sql.insert(insert, cells![base.key, &it.source, &it.name, title, &it.fingerprint, &it.stamp])?;
        for (position, passage) in (1i64..).zip(passages) {
            let key = self.sql.insert(
                "INSERT INTO passages (document, position, content) VALUES (?1, ?2, ?3)",
                cells![document, position, &passage.content],
            )?;
            self.sql.index_passage(base, key, passage)?;
        }
        self.count_passages(base, passages.len() as i64)?;
        Ok(replaced > 0)
    }

    /// Removes the documents that a file no longer holds. Unless it was `faultless`, it will be read again next time.
    pub fn finish_source(&self, base: &Base, path: &str, stamp: &str, faultless: bool) -> Result<usize> {
        self.set_source(base, path, if faultless { stamp } else { "" })?;
        self.remove_documents(base, "source = ?2 AND stamp <> ?3", cells![base.key, path, stamp])
    }

    pub fn remove_source(&self, base: &Base, path: &str) -> Result<usize> {
        self.sql.execute("DELETE FROM sources WHERE base = ?1 AND path = ?2", cells![base.key, path])?;
        self.remove_documents(base, "source = ?2", cells![base.key, path])
    }

    fn set_source(&self, base: &Base, path: &str, stamp: &str) -> Result<()> {
        let upsert = "INSERT INTO sources (base, path, stamp) VALUES (?1, ?2, ?3) ON CONFLICT (base, path)
            DO UPDATE SET stamp = ?3";
        self.sql.execute(upsert, cells![base.key, path, stamp]).map(drop)
    }

    fn remove_documents(&self, base: &Base, condition: &str, parameters: &[Cell<'_>]) -> Result<usize> {
        let select = format!("SELECT key FROM documents WHERE base = ?1 AND {condition}");
        let documents: Vec<_> = self.all(&select, parameters, Row::integer)?;
        for &document in &documents {
            let passages: Vec<_> =
                self.all("SELECT key FROM passages WHERE document = ?1", cells![document], Row::integer)?;
            self.count_passages(base, -(passages.len() as i64))?;
            for passage in passages {
                self.sql.unindex_passage(base, passage)?;
                self.sql.execute("DELETE FROM passages WHERE key = ?1", cells![passage])?;
            }
            self.sql.execute("DELETE FROM documents WHERE key = ?1", cells![document])?;
        }
        Ok(documents.len())
    }

    fn count_passages(&self, base: &Base, more: i64) -> Result<()> {
        let update = "UPDATE bases SET revision = revision + 1, passages = passages + ?2 WHERE key = ?1";
        self.sql.execute(update, cells![base.key, more]).map(drop)
    }

    pub fn index(&self) -> &dyn Index {
        self.sql
    }

    pub fn passage(&self, key: i64) -> Result<Option<Passage>> {
        let select = "SELECT name, title, position, content FROM passages JOIN documents ON documents.key = document
            WHERE passages.key = ?1";
        self.first(select, cells![key], |row| {
            Ok(Passage {
                key,
                document: row.text()?,
                title: row.text()?,
                position: row.integer()?,
                content: row.text()?,
            })
        })
    }
}
