//! Copies an SQLite store into PostgreSQL, all or nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::index::Index;
use crate::postgres::Postgres;
use crate::sql::{Access, Row, Sql};
use crate::sqlite::{Posting, Sqlite};
use crate::{Base, Database, Db, Error, Files, Result};

/// How many rows each table got.
pub type Copied = BTreeMap<String, usize>;

/// It blocks, so it must not be called on a thread of an async runtime.
pub fn copy_to_postgres(home: &Path, database: &Database) -> Result<Copied> {
    let from = Sqlite::open(home, false)?;
    let to = Postgres::new(database)?;
    from.begin(Access::Read)?;
    to.begin(Access::Write)?;
    let select =
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%'
        AND name NOT LIKE 'words%' AND name <> 'vectors'";
    let mut tables: Vec<_> = Db { sql: &from }.all(select, &[], Row::text)?;
    for table in &tables {
        if to.query_one(&format!("SELECT 1 FROM {table} LIMIT 1"), &[])?.is_some() {
            return Err(Error::NotEmpty(table.clone()));
        }
    }
    let bases = Db { sql: &from }.bases()?;
    bases.iter().try_for_each(|base| copy_words(&from, &to, base))?;
    tables.extend(bases.iter().any(|base| base.model.is_some()).then(|| "vectors".into()));
    let counted = |table: String| copy_table(&from, &to, &table).map(|rows| (table, rows));
    let mut copied = tables.into_iter().map(counted).collect::<Result<Copied>>()?;

    // A key that was used once is never used again, even if its row is gone.
    for mut row in from.query("SELECT name, seq FROM sqlite_sequence WHERE seq > 0", &[])? {
        to.script(&format!("SELECT setval(pg_get_serial_sequence('{}', 'key'), {})", row.text()?, row.integer()?))?;
    }
    for (name, path) in Files::new(home).all() {
        Db { sql: &to }.keep_file(&name, &fs::read(path)?)?;
        *copied.entry("files".into()).or_default() += 1;
    }
    to.script("COMMIT").map(|()| copied)
}

fn copy_table(from: &Sqlite, to: &Postgres, table: &str) -> Result<usize> {
    let select = format!("SELECT name FROM pragma_table_info('{table}')");
    let columns: Vec<_> = Db { sql: from }.all(&select, &[], Row::text)?;
    let places = (1..=columns.len()).map(|number| format!("?{number}")).collect::<Vec<_>>().join(", ");
    let columns = columns.join(", ");
    let insert = format!("INSERT INTO {table} ({columns}) VALUES ({places})");
    let mut rows = 0;
    from.each_row(&format!("SELECT {columns} FROM {table}"), &[], |row| {
        to.execute(&insert, row.0.as_slice()).map(|added| rows += added)
    })?;
    Ok(rows)
}

fn copy_words(from: &Sqlite, to: &Postgres, base: &Base) -> Result<()> {
    to.create_index(base)?;
    let add = |postings: &[Posting]| postings.first().map_or(Ok(()), |it| to.add_postings(base, it.passage, postings));
    let mut of_passage: Vec<Posting> = Vec::new();
    from.each_posting(base, |posting| {
        if of_passage.last().is_some_and(|last| last.passage != posting.passage) {
            add(&std::mem::take(&mut of_passage))?;
        }
        of_passage.push(posting);
        Ok(())
    })?;
    add(&of_passage)
}
