-- The tables of format 6.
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
    trace TEXT,
    -- The app that a server ran it as, and who asked. Both are null for a run of the command line.
    served_as TEXT,
    end_user TEXT,
    rating TEXT
);
CREATE INDEX runs_in_conversation ON runs (conversation, status) WHERE conversation IS NOT NULL;
CREATE INDEX runs_served ON runs (served_as, key) WHERE served_as IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, key);
-- Holds all that the chart of runs reads.
CREATE INDEX runs_by_time ON runs (started_at, served_as, status, ended_at);
-- For the filters of the list of runs.
CREATE INDEX runs_of_user ON runs (end_user, key) WHERE end_user IS NOT NULL;
CREATE INDEX runs_served_by_status ON runs (served_as, status, key) WHERE served_as IS NOT NULL;

CREATE TABLE journal (
    run INTEGER NOT NULL,
    -- An `EntryKey`.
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
CREATE INDEX approvals_due ON approvals (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE conversations (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    app TEXT NOT NULL,
    end_user TEXT NOT NULL,
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    variables TEXT NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    -- JSON: the inputs of its last turn.
    inputs TEXT NOT NULL DEFAULT '{}',
    updated_at INTEGER NOT NULL DEFAULT 0,
    UNIQUE (app, end_user, name)
);

CREATE TABLE turns (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    turn TEXT NOT NULL,
    rating TEXT
);
CREATE INDEX turns_of_conversation ON turns (conversation, key);
CREATE INDEX turns_by_run ON turns (run_id);

-- Batches that have begun and not finished.
CREATE TABLE batches (
    fingerprint TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    owner TEXT NOT NULL,
    -- All the batch's runs have keys above this one.
    after_run INTEGER NOT NULL DEFAULT 0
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

-- Each base also has a full-text table, `words_<key>`, so that its word counts are its own.

CREATE TABLE bases (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    -- The model that made its vectors; null if it has none.
    model TEXT,
    -- Grows with every change.
    revision INTEGER NOT NULL DEFAULT 0,
    passages INTEGER NOT NULL DEFAULT 0
);

-- Files that have been indexed to their end, with their size and times then.
CREATE TABLE sources (
    base INTEGER NOT NULL,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (base, path)
);

CREATE TABLE documents (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    base INTEGER NOT NULL,
    source TEXT NOT NULL,
    -- The path, or a record's id.
    name TEXT NOT NULL,
    title TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- The stamp of the source when the document was last seen in it.
    stamp TEXT NOT NULL,
    UNIQUE (base, source, name)
);

CREATE TABLE passages (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    document INTEGER NOT NULL,
    position INTEGER NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX passages_of_document ON passages (document);

-- Apart from the text, so that a scan reads only these. Little-endian 32-bit floats.
CREATE TABLE vectors (
    passage INTEGER PRIMARY KEY,
    base INTEGER NOT NULL,
    vector BLOB NOT NULL
);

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

-- Tokens that no longer work, so that a late answer can be told why.
CREATE TABLE closed_approvals (
    token TEXT PRIMARY KEY,
    run INTEGER NOT NULL,
    expired INTEGER NOT NULL
);
CREATE INDEX closed_approvals_of_run ON closed_approvals (run);

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    app TEXT,
    label TEXT NOT NULL,
    -- The key that it was made from, and goes with.
    parent TEXT,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
);

CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    app TEXT NOT NULL,
    end_user TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- JSON: its file value.
    file TEXT NOT NULL
);

-- The time up to which each schedule has been seen to.
CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    done_until INTEGER NOT NULL
);
