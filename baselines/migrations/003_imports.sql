-- Results that other tools measured.
CREATE TABLE imports (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Of what the source stated, so that a copy of the file is recognised.
    content     TEXT NOT NULL,
    -- The source's own, or what the user gave for it.
    version     TEXT,
    date        INTEGER,
    file        TEXT NOT NULL,
    imported_at INTEGER NOT NULL,
    result      TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX imports_by_content ON imports (content);
