-- Runs that workers carry out. Leases and timers go by the database's clock, which all machines share.

CREATE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql
    AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint';

CREATE INDEX journal_in_order ON journal (run, position);

-- One row for each run that the workers have now. A run that is resumed gets a new one.
CREATE TABLE handovers (
    key BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    run BIGINT NOT NULL UNIQUE,
    streams BIGINT NOT NULL,
    stopping BIGINT NOT NULL DEFAULT 0,
    -- Counts its commits, so that of two workers that advance it at once only one succeeds.
    version BIGINT NOT NULL DEFAULT 0,
    -- What Temporal has yet to be told.
    signal TEXT,
    touched_at BIGINT NOT NULL
);

-- Effects whose outcomes are not in the journal yet. A timer has its outcome from the start, due later.
CREATE TABLE calls (
    key BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    run BIGINT NOT NULL,
    effect TEXT NOT NULL,
    edition BIGINT NOT NULL,
    request_hash TEXT NOT NULL,
    attempt BIGINT NOT NULL DEFAULT 0,
    held_until BIGINT NOT NULL DEFAULT 0,
    -- The lease was found lapsed, and its holder has one last chance to renew it.
    challenged BIGINT NOT NULL DEFAULT 0,
    has_spoken BIGINT NOT NULL DEFAULT 0,
    outcome TEXT,
    due_at BIGINT
);
CREATE INDEX calls_of_run ON calls (run);

-- Models' text on its way from workers to servers. The journal has all of it in the end, so a crash may lose it.
CREATE UNLOGGED TABLE call_texts (
    key BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    run BIGINT NOT NULL,
    effect TEXT NOT NULL,
    -- How many bytes of the call's text come before it.
    start BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX call_texts_of_run ON call_texts (run, key);
