-- An agent is its newest revision.
CREATE TABLE agent_revisions (
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- What made it, such as `patch`.
    cause TEXT NOT NULL,
    -- JSON: the settings that differ from their defaults. Null for a deletion.
    settings TEXT,
    PRIMARY KEY (name, revision)
) WITHOUT ROWID;

-- The hash of what each file named when it was last applied, so that an unchanged file does not undo a patch.
CREATE TABLE agent_files (
    file TEXT PRIMARY KEY,
    hash TEXT NOT NULL
);
