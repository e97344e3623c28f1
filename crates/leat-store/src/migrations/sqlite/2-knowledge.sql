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
