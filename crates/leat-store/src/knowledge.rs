//! Knowledge bases: their documents and passages.

use std::collections::{BTreeMap, HashMap, HashSet};

use leat_core::effect::{Filter, Place};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::sql::{Cell, Row, cells};
use crate::{Db, Error, Index, Result};

type Metadata = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, Default)]
pub struct Base {
    pub key: i64,
    pub name: String,
    pub model: Option<String>,
    pub revision: i64,
    pub passages: i64,
    /// The version of the reader that its files were last read by.
    pub reader: i64,
    pub noise: Option<Noise>,
}

/// How like a base's nearest passage an unrelated question is, by the base's model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Noise {
    pub similarity: f64,
    /// How large the base was when that was measured.
    pub passages: i64,
}

/// A file of a base.
#[derive(Clone, Default)]
pub struct Source {
    /// Empty for one that is to be read again.
    pub stamp: String,
    /// What it was added with, which each of its documents has.
    pub metadata: Metadata,
}

pub struct NewDocument {
    pub key: DocumentKey,
    pub title: String,
    pub metadata: Metadata,
    pub passages: Vec<NewPassage>,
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
    pub place: Option<Place>,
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
    pub place: Option<Place>,
    pub content: String,
    pub metadata: Metadata,
}

fn parsed<T: DeserializeOwned>(row: &mut Row) -> Result<Option<T>> {
    row.maybe_text()?.map(|json| serde_json::from_str(&json).map_err(Error::from)).transpose()
}

impl Db<'_> {
    pub fn bases(&self) -> Result<Vec<Base>> {
        self.all("SELECT key, name, model, revision, passages, reader, noise FROM bases ORDER BY name", &[], |row| {
            Ok(Base {
                key: row.integer()?,
                name: row.text()?,
                model: row.maybe_text()?,
                revision: row.integer()?,
                passages: row.integer()?,
                reader: row.integer()?,
                noise: parsed(row)?,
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
        let base = Base { key, name: name.into(), model: model.map(Into::into), ..Base::default() };
        self.sql.create_index(&base)?;
        Ok(base)
    }

    pub fn remove_base(&self, base: &Base) -> Result<()> {
        self.sql.drop_index(base)?;
        let passages = "passages WHERE document IN (SELECT key FROM documents WHERE base = ?1)";
        for rows in [
            passages,
            "metadata WHERE base = ?1",
            "documents WHERE base = ?1",
            "sources WHERE base = ?1",
            "bases WHERE key = ?1",
        ] {
            self.sql.execute(&format!("DELETE FROM {rows}"), cells![base.key])?;
        }
        while self.sql.shrink()? {}
        Ok(())
    }

    /// By path.
    pub fn sources(&self, base: &Base) -> Result<HashMap<String, Source>> {
        self.all("SELECT path, stamp, metadata FROM sources WHERE base = ?1", cells![base.key], |row| {
            Ok((row.text()?, Source { stamp: row.text()?, metadata: parsed(row)?.unwrap_or_default() }))
        })
    }

    pub fn set_reader(&self, base: &Base, version: i64) -> Result<()> {
        self.sql.execute("UPDATE bases SET reader = ?2 WHERE key = ?1", cells![base.key, version]).map(drop)
    }

    pub fn set_noise(&self, base: &Base, noise: Noise) -> Result<()> {
        self.sql
            .execute("UPDATE bases SET noise = ?2 WHERE key = ?1", cells![base.key, json!(noise).to_string()])
            .map(drop)
    }

    /// What its files hold and it does not. Each names its file.
    pub fn base_warnings(&self, base: &Base) -> Result<Vec<String>> {
        let select = "SELECT warnings FROM sources WHERE base = ?1 AND warnings IS NOT NULL ORDER BY path";
        let lists: Vec<Option<Vec<String>>> = self.all(select, cells![base.key], parsed)?;
        Ok(lists.into_iter().flatten().flatten().collect())
    }

    /// The passages of the documents that a filter lets through. `None` stands for all.
    pub fn passages_matching(&self, base: &Base, filter: &Filter) -> Result<Option<HashSet<i64>>> {
        let select = "SELECT passages.key FROM metadata JOIN passages ON passages.document = metadata.document
            WHERE base = ?1 AND name = ?2 AND value = ?3";
        let mut matching: Option<HashSet<i64>> = None;
        for (name, values) in &filter.0 {
            let mut found = HashSet::new();
            for value in values {
                found.extend(self.all::<_, Vec<_>>(select, cells![base.key, name, value], Row::integer)?);
            }
            found.retain(|key| matching.as_ref().is_none_or(|so_far| so_far.contains(key)));
            matching = Some(found);
        }
        Ok(matching)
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

    /// The title, the text and the vector of each passage that is stored under this document's name.
    pub fn stored_vectors(&self, base: &Base, it: &DocumentKey) -> Result<Vec<(String, String, Vec<f32>)>> {
        let select = "SELECT title, content, passages.key FROM documents JOIN passages ON document = documents.key
            WHERE base = ?1 AND source = ?2 AND name = ?3";
        let with_vector = |mut row: Row| Ok((row.text()?, row.text()?, self.sql.vector(row.integer()?)?));
        self.sql.query(select, cells![base.key, &it.source, &it.name])?.into_iter().map(with_vector).collect()
    }

    /// Stores a document, and says whether it replaced one.
    pub fn put_document(&self, base: &Base, new: &NewDocument) -> Result<bool> {
        let NewDocument { key: it, title, metadata, passages } = new;
        let replaced =
            self.remove_documents(base, "source = ?2 AND name = ?3", cells![base.key, &it.source, &it.name])?;
        self.set_source(base, &it.source, "")?;
        let insert =
            "INSERT INTO documents (base, source, name, title, fingerprint, stamp) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        let document =
            self.sql.insert(insert, cells![base.key, &it.source, &it.name, title, &it.fingerprint, &it.stamp])?;
        for (name, values) in metadata {
            for value in values {
                let insert = "INSERT INTO metadata (base, document, name, value) VALUES (?1, ?2, ?3, ?4)";
                self.sql.execute(insert, cells![base.key, document, name, value])?;
            }
        }
        for (position, passage) in (1i64..).zip(passages) {
            let place = passage.place.as_ref().map(|place| json!(place).to_string());
            let key = self.sql.insert(
                "INSERT INTO passages (document, position, content, place) VALUES (?1, ?2, ?3, ?4)",
                cells![document, position, &passage.content, place.as_deref()],
            )?;
            self.sql.index_passage(base, key, passage)?;
        }
        self.count_passages(base, passages.len() as i64)?;
        Ok(replaced > 0)
    }

    /// Keeps what is known of a file that has been read.
    pub fn note_source(&self, base: &Base, path: &str, source: &Source, warnings: &[String]) -> Result<()> {
        self.set_source(base, path, &source.stamp)?;
        let warnings = (!warnings.is_empty()).then(|| json!(warnings).to_string());
        let update = "UPDATE sources SET metadata = ?3, warnings = ?4 WHERE base = ?1 AND path = ?2";
        let metadata = json!(source.metadata).to_string();
        self.sql.execute(update, cells![base.key, path, metadata, warnings.as_deref()]).map(drop)
    }

    /// Removes the documents that a file no longer holds.
    pub fn remove_stale(&self, base: &Base, path: &str, stamp: &str) -> Result<usize> {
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
            self.sql.execute("DELETE FROM metadata WHERE document = ?1", cells![document])?;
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
        let mut metadata = Metadata::new();
        let select = "SELECT name, value FROM metadata WHERE document = (SELECT document FROM passages WHERE key = ?1)
            ORDER BY name, value";
        for mut row in self.sql.query(select, cells![key])? {
            metadata.entry(row.text()?).or_default().push(row.text()?);
        }
        let select = "SELECT name, title, position, place, content FROM passages
            JOIN documents ON documents.key = document WHERE passages.key = ?1";
        self.first(select, cells![key], |row| {
            Ok(Passage {
                key,
                document: row.text()?,
                title: row.text()?,
                position: row.integer()?,
                place: parsed(row)?,
                content: row.text()?,
                metadata: metadata.clone(),
            })
        })
    }
}
