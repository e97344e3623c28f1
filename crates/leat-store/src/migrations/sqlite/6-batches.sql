-- A row's name is a hash, so each run wrote to another page of this index, and a long batch grew ever slower.
DROP INDEX runs_in_batch;
-- All the batch's runs have keys above this one.
ALTER TABLE batches ADD COLUMN after_run INTEGER NOT NULL DEFAULT 0;
