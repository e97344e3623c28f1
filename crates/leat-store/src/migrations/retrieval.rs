//! SQLite 10 and PostgreSQL 7: documents' metadata, passages' places, and what could not be read.

use crate::{Db, Result};

const TABLES: &str = "ALTER TABLE bases ADD COLUMN reader BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE bases ADD COLUMN noise TEXT;
    ALTER TABLE sources ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE sources ADD COLUMN warnings TEXT;
    CREATE INDEX sources_with_warnings ON sources (base) WHERE warnings IS NOT NULL;
    ALTER TABLE passages ADD COLUMN place TEXT;
    CREATE TABLE metadata (base BIGINT NOT NULL, document BIGINT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL);
    CREATE INDEX metadata_by_value ON metadata (base, name, value);
    CREATE INDEX metadata_of_document ON metadata (document);";

pub fn describe_documents(db: &Db<'_>) -> Result<()> {
    db.sql.script(TABLES)
}
