-- The app that a server ran it as, and who asked. Both are null for a run of the command line.
ALTER TABLE runs ADD COLUMN served_as TEXT;
ALTER TABLE runs ADD COLUMN end_user TEXT;
ALTER TABLE runs ADD COLUMN rating TEXT;
CREATE INDEX runs_served ON runs (served_as, key) WHERE served_as IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, key);

ALTER TABLE conversations ADD COLUMN title TEXT NOT NULL DEFAULT '';
-- JSON: those of its last turn.
ALTER TABLE conversations ADD COLUMN inputs TEXT NOT NULL DEFAULT '{}';
ALTER TABLE conversations ADD COLUMN updated_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN rating TEXT;
CREATE INDEX turns_by_run ON turns (run_id);

CREATE INDEX approvals_due ON approvals (due_at) WHERE due_at IS NOT NULL;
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
