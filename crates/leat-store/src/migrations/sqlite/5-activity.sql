-- Holds all that the chart of runs reads.
CREATE INDEX runs_by_time ON runs (started_at, served_as, status, ended_at);
