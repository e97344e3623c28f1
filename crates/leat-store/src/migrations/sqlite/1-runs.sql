-- Times are milliseconds since 1970. Columns marked "packed" hold JSON in the form of values.rs.

CREATE TABLE runs (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    app TEXT NOT NULL,
    status TEXT NOT NULL,
    -- The process that is driving it, while it is running.
    owner TEXT,
    conversation INTEGER,
    -- Names the row of a batch that it ran for.
    batch_row TEXT,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    tokens INTEGER NOT NULL DEFAULT 0,
    -- Packed: what it began with, how it last ended, and what its steps did.
    start TEXT NOT NULL,
    result TEXT,
    trace TEXT
);
CREATE INDEX runs_in_conversation ON runs (conversation, status) WHERE conversation IS NOT NULL;
CREATE INDEX runs_in_batch ON runs (batch_row) WHERE batch_row IS NOT NULL;

CREATE TABLE journal (
    run INTEGER NOT NULL,
    effect TEXT NOT NULL,
    -- The order of arrival.
    position INTEGER NOT NULL,
    -- Counts the corrected files that the run had been resumed with.
    edition INTEGER NOT NULL,
    request_hash TEXT NOT NULL,
    at INTEGER NOT NULL,
    -- Packed. Null for a call that is not safe to repeat, from just before it is sent until its outcome is known.
    outcome TEXT,
    PRIMARY KEY (run, effect)
) WITHOUT ROWID;

CREATE TABLE approvals (
    token TEXT PRIMARY KEY,
    run INTEGER NOT NULL,
    effect TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    due_at INTEGER,
    -- Packed.
    question TEXT NOT NULL
);
CREATE INDEX approvals_of_run ON approvals (run);

CREATE TABLE conversations (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    app TEXT NOT NULL,
    end_user TEXT NOT NULL,
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    variables TEXT NOT NULL,
    UNIQUE (app, end_user, name)
);

CREATE TABLE turns (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    turn TEXT NOT NULL
);
CREATE INDEX turns_of_conversation ON turns (conversation, key);

-- Batches that have begun and not finished.
CREATE TABLE batches (
    fingerprint TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    owner TEXT NOT NULL
);

-- Large values, stored once however many runs and steps hold them.
CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE blob_uses (
    run INTEGER NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (run, hash)
) WITHOUT ROWID;
