-- A baseline holds its own trials, so that it outlives the run that made it and can come from another machine.
CREATE TABLE baselines (
    name     TEXT PRIMARY KEY,
    document TEXT NOT NULL -- JSON
) STRICT;
