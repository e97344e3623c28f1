//! Words in a table of postings, and vectors in pgvector.
//!
//! PostgreSQL's own text search has no BM25 and stems words differently. SQLite's stems are used instead, so that a
//! base gives the same scores in both databases, and a threshold that was tuned in one holds in the other.

use serde_json::json;

use super::Postgres;
use crate::index::{Index, SETTING_WEIGHT, vector_bytes};
use crate::sql::{Row, Sql, cells};
use crate::sqlite::{Posting, Sqlite};
use crate::{Base, Error, NewPassage, Result};

/// Stems are cut to this length, since PostgreSQL limits the size of an index's keys.
const STEM_BYTES: usize = 512;

const VECTORS: &str =
    "CREATE TABLE IF NOT EXISTS vectors (passage BIGINT PRIMARY KEY, base BIGINT NOT NULL, vector vector NOT NULL)";

fn scored(rows: Vec<Row>) -> Result<Vec<(i64, f64)>> {
    rows.into_iter().map(|mut row| Ok((row.integer()?, row.real()?))).collect()
}

fn shortened(stem: &str) -> &str {
    &stem[..stem.floor_char_boundary(STEM_BYTES)]
}

impl Postgres {
    fn stems(&self, own: &str, setting: &str) -> Result<Vec<Posting>> {
        let mut stemmer = self.stemmer.borrow_mut();
        let empty = Base::default();
        let sqlite = match stemmer.take() {
            Some(sqlite) => sqlite,
            None => Sqlite::in_memory().and_then(|sqlite| sqlite.create_index(&empty).map(|()| sqlite))?,
        };
        stemmer.insert(sqlite).postings_of(&empty, own, setting)
    }

    /// Takes all the postings of one passage.
    pub fn add_postings(&self, base: &Base, passage: i64, postings: &[Posting]) -> Result<()> {
        let size: i64 = postings.iter().map(|it| it.own + it.in_setting).sum();
        let frequency = |it: &Posting| it.own as f64 + it.in_setting as f64 * SETTING_WEIGHT;
        let pairs = json!(postings.iter().map(|it| (shortened(&it.stem), frequency(it))).collect::<Vec<_>>());
        let insert = "WITH counted AS (UPDATE base_sizes SET size = size + ?3 WHERE base = ?1)
            INSERT INTO postings (base, passage, size, stem, frequency)
            SELECT ?1, ?2, ?3, pair ->> 0, (pair ->> 1)::float8 FROM jsonb_array_elements(?4::text::jsonb) AS pair
            ON CONFLICT DO NOTHING";
        self.execute(insert, cells![base.key, passage, size, pairs.to_string()]).map(drop)
    }
}

impl Index for Postgres {
    fn create_index(&self, base: &Base) -> Result<()> {
        if base.model.is_some() {
            self.script("CREATE EXTENSION IF NOT EXISTS vector")
                .map_err(|error| Error::NoVectors(error.to_string()))?;
            self.script(VECTORS)?;
        }
        self.execute("INSERT INTO base_sizes (base, size) VALUES (?1, 0)", cells![base.key]).map(drop)
    }

    fn drop_index(&self, base: &Base) -> Result<()> {
        for table in ["postings", "base_sizes"].into_iter().chain(base.model.as_ref().map(|_| "vectors")) {
            self.execute(&format!("DELETE FROM {table} WHERE base = ?1"), cells![base.key])?;
        }
        Ok(())
    }

    fn index_passage(&self, base: &Base, key: i64, passage: &NewPassage) -> Result<()> {
        self.add_postings(base, key, &self.stems(&passage.words, &passage.setting)?)?;
        if !passage.vector.is_empty() {
            let insert = "INSERT INTO vectors (passage, base, vector) VALUES (?1, ?2, ?3)";
            self.execute(insert, cells![key, base.key, &vector_bytes(&passage.vector)[..]])?;
        }
        Ok(())
    }

    fn unindex_passage(&self, base: &Base, key: i64) -> Result<()> {
        let delete = "WITH gone AS (DELETE FROM postings WHERE passage = ?2 RETURNING size)
            UPDATE base_sizes SET size = size - (SELECT coalesce(max(size), 0) FROM gone) WHERE base = ?1";
        self.execute(delete, cells![base.key, key])?;
        if base.model.is_some() {
            self.execute("DELETE FROM vectors WHERE passage = ?1", cells![key])?;
        }
        Ok(())
    }

    /// A word that has several stems, as in some Indian scripts, needs them all, in any order.
    fn postings(&self, base: &Base, word: &str) -> Result<Vec<(i64, f64)>> {
        let select = "SELECT passage,
            frequency * 2.2 / (frequency + 1.2 * (0.25 + 0.75 * postings.size * ?3::bigint / base_sizes.size))
            FROM postings JOIN base_sizes USING (base) WHERE base = ?1 AND stem = ?2 ORDER BY passage";
        let mut found: Option<Vec<(i64, f64)>> = None;
        for Posting { stem, .. } in self.stems(word, "")? {
            let mut holding = scored(self.query(select, cells![base.key, shortened(&stem), base.passages])?)?;
            holding
                .retain(|(key, _)| found.as_ref().is_none_or(|all| all.binary_search_by_key(key, |it| it.0).is_ok()));
            found = Some(holding);
        }
        Ok(found.unwrap_or_default())
    }

    fn nearest(&self, base: &Base, vector: &[f32], count: usize, among: Option<&[i64]>) -> Result<Vec<(i64, f64)>> {
        let select = |chosen: &str| {
            format!(
                "SELECT passage, inner_product(vector, ?2::vector) FROM vectors WHERE {chosen}
                ORDER BY vector <#> ?2::vector, passage LIMIT ?3"
            )
        };
        let vector = vector_bytes(vector);
        let rows = match among {
            None => self.query(&select("base = ?1"), cells![base.key, &vector[..], count as i64]),
            Some(keys) => {
                let listed = select("passage IN (SELECT jsonb_array_elements_text(?1::text::jsonb)::bigint)");
                self.query(&listed, cells![json!(keys).to_string(), &vector[..], count as i64])
            }
        };
        rows.and_then(scored)
    }

    fn vector(&self, passage: i64) -> Result<Vec<f32>> {
        let row = self.query_one("SELECT vector::text FROM vectors WHERE passage = ?1", cells![passage])?;
        row.map_or(Ok(Vec::new()), |mut row| Ok(serde_json::from_str(&row.text()?)?))
    }

    fn dimensions(&self, base: &Base) -> Result<Option<usize>> {
        if base.model.is_none() {
            return Ok(None);
        }
        let row =
            self.query_one("SELECT vector_dims(vector) FROM vectors WHERE base = ?1 LIMIT 1", cells![base.key])?;
        row.map(|mut row| Ok(row.integer()? as usize)).transpose()
    }
}
