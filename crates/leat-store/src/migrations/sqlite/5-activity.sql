-- Holds all that the chart of runs reads.
CREATE INDEX runs_by_time ON runs (started_at, served_as, status, ended_at);
-- For the filters of the list of runs.
CREATE INDEX runs_of_user ON runs (end_user, key) WHERE end_user IS NOT NULL;
CREATE INDEX runs_served_by_status ON runs (served_as, status, key) WHERE served_as IS NOT NULL;
