//! Words in FTS5, and vectors in a table that is scanned.

use super::Sqlite;
use crate::index::{Index, SETTING_WEIGHT, vector_bytes};
use crate::sql::{Row, Sql, cells};
use crate::{Base, NewPassage, Result};

/// How often one stem occurs in a passage, and in the words around it.
pub struct Posting {
    pub stem: String,
    pub passage: i64,
    pub own: i64,
    pub in_setting: i64,
}

fn words(base: &Base) -> String {
    format!("words_{}", base.key)
}

impl Sqlite {
    /// Visits every posting of a base, ordered by passage.
    pub fn each_posting(&self, base: &Base, mut take: impl FnMut(Posting) -> Result<()>) -> Result<()> {
        let words = words(base);
        self.execute(
            &format!("CREATE VIRTUAL TABLE IF NOT EXISTS temp.in_{words} USING fts5vocab(main, {words}, instance)"),
            &[],
        )?;
        let select = format!(
            "SELECT term, doc, sum(col = 'words'), sum(col = 'setting') FROM temp.in_{words}
            GROUP BY doc, term ORDER BY doc"
        );
        self.each_row(&select, &[], |mut row| {
            take(Posting {
                stem: row.text()?,
                passage: row.integer()?,
                own: row.integer()?,
                in_setting: row.integer()?,
            })
        })
    }

    /// The postings that a passage would have. They pass through an empty base, which is left empty.
    pub fn postings_of(&self, empty: &Base, own: &str, setting: &str) -> Result<Vec<Posting>> {
        let mut postings = Vec::new();
        self.add_words(empty, 1, own, setting)?;
        let read = self.each_posting(empty, |posting| {
            postings.push(posting);
            Ok(())
        });
        self.execute(&format!("INSERT INTO {0} ({0}) VALUES ('delete-all')", words(empty)), &[])?;
        read.map(|()| postings)
    }

    fn add_words(&self, base: &Base, key: i64, own: &str, setting: &str) -> Result<()> {
        let insert = format!("INSERT INTO {} (rowid, words, setting) VALUES (?1, ?2, ?3)", words(base));
        self.execute(&insert, cells![key, own, setting]).map(drop)
    }
}

impl Index for Sqlite {
    fn create_index(&self, base: &Base) -> Result<()> {
        let options =
            "words, setting, content='', contentless_delete=1, tokenize='porter unicode61 remove_diacritics 2'";
        self.execute(&format!("CREATE VIRTUAL TABLE {} USING fts5({options})", words(base)), &[]).map(drop)
    }

    fn drop_index(&self, base: &Base) -> Result<()> {
        self.execute(&format!("DROP TABLE {}", words(base)), &[])?;
        self.execute("DELETE FROM vectors WHERE base = ?1", cells![base.key]).map(drop)
    }

    fn index_passage(&self, base: &Base, key: i64, passage: &NewPassage) -> Result<()> {
        self.add_words(base, key, &passage.words, &passage.setting)?;
        if !passage.vector.is_empty() {
            let insert = "INSERT INTO vectors (passage, base, vector) VALUES (?1, ?2, ?3)";
            self.execute(insert, cells![key, base.key, &vector_bytes(&passage.vector)[..]])?;
        }
        Ok(())
    }

    fn unindex_passage(&self, base: &Base, key: i64) -> Result<()> {
        self.execute(&format!("DELETE FROM {} WHERE rowid = ?1", words(base)), cells![key])?;
        self.execute("DELETE FROM vectors WHERE passage = ?1", cells![key]).map(drop)
    }

    fn postings(&self, base: &Base, word: &str) -> Result<Vec<(i64, f64)>> {
        let phrase = format!("\"{}\"", word.replace('"', " "));
        let select = format!("SELECT rowid, bm25({0}, 1, {SETTING_WEIGHT}) FROM {0} WHERE {0} MATCH ?1", words(base));
        let rows = self.query(&select, cells![phrase])?;
        // FTS5 multiplies by the word's rarity, which is near zero for most words of a small base. Divide it out.
        let all = base.passages as f64;
        let holding = rows.len() as f64;
        let rarity = Some(((all - holding + 0.5) / (holding + 0.5)).ln()).filter(|it| *it > 0.0).unwrap_or(1e-6);
        rows.into_iter().map(|mut row| Ok((row.integer()?, (-row.real()? / rarity).min(2.2)))).collect()
    }

    fn nearest(&self, base: &Base, vector: &[f32], count: usize, among: Option<&[i64]>) -> Result<Vec<(i64, f64)>> {
        let mut best = Vec::<(i64, f64)>::new();
        let take = |mut row: Row| {
            let key = row.integer()?;
            let similarity = cosine(vector, &row.bytes()?);
            let rank = best.partition_point(|(_, other)| *other >= similarity);
            if rank < count {
                best.insert(rank, (key, similarity));
                best.truncate(count);
            }
            Ok(())
        };
        match among {
            None => self.each_row("SELECT passage, vector FROM vectors WHERE base = ?1", cells![base.key], take)?,
            Some(keys) => {
                let select = "SELECT passage, vector FROM vectors WHERE passage IN (SELECT value FROM json_each(?1))";
                self.each_row(select, cells![serde_json::json!(keys).to_string()], take)?
            }
        }
        Ok(best)
    }

    fn vector(&self, passage: i64) -> Result<Vec<f32>> {
        let row = self.query_one("SELECT vector FROM vectors WHERE passage = ?1", cells![passage])?;
        let bytes = row.map(|mut row| row.bytes()).transpose()?.unwrap_or_default();
        Ok(bytes.as_chunks::<4>().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    fn dimensions(&self, base: &Base) -> Result<Option<usize>> {
        let row = self.query_one("SELECT length(vector) FROM vectors WHERE base = ?1 LIMIT 1", cells![base.key])?;
        row.map(|mut row| Ok(row.integer()? as usize / 4)).transpose()
    }
}

fn cosine(query: &[f32], stored: &[u8]) -> f64 {
    let mut sums = [0f32; 8];
    for (query, stored) in query.chunks(8).zip(stored.as_chunks::<4>().0.chunks(8)) {
        sums.iter_mut().zip(query.iter().zip(stored)).for_each(|(sum, (a, b))| *sum += a * f32::from_le_bytes(*b));
    }
    sums.iter().sum::<f32>().into()
}
