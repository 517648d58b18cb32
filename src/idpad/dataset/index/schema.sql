-- The one place that holds file names and subject ids.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Each file seen in the source or given to `idpad add`, with the labels that it had there.
CREATE TABLE source_files (
    id INTEGER PRIMARY KEY,
    route TEXT NOT NULL,               -- source or add
    uri TEXT NOT NULL,
    tag TEXT NOT NULL,
    size INTEGER NOT NULL,
    modified REAL NOT NULL,
    present INTEGER NOT NULL DEFAULT 1,  -- 0 once the file is gone or holds other bytes
    image TEXT NOT NULL DEFAULT '',    -- '' if it was not downloaded
    labels TEXT NOT NULL,              -- ImageLabels as JSON
    batch TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL,               -- unlabelled, pending, accepted, quarantined or held
    rule TEXT NOT NULL DEFAULT '',
    reason TEXT NOT NULL DEFAULT '',
    corrections TEXT NOT NULL DEFAULT '{}',  -- values that a later `idpad add` set over `labels`, as JSON
    scanned TEXT NOT NULL DEFAULT '',  -- a digest of all that `labels` was made from, or '' to make it again
    UNIQUE (route, uri, image)
);
CREATE INDEX source_files_by_image ON source_files (image);
CREATE INDEX source_files_by_state ON source_files (state);
CREATE INDEX source_files_by_batch ON source_files (batch);

CREATE TABLE batches (
    batch TEXT PRIMARY KEY,
    standing TEXT NOT NULL DEFAULT '',  -- '', released, confirmed or withdrawn
    relabel TEXT NOT NULL DEFAULT ''
);

-- Small label files and sidecars, so that an unchanged one is not downloaded again.
CREATE TABLE label_files (uri TEXT PRIMARY KEY, tag TEXT NOT NULL, label_rows TEXT NOT NULL);

CREATE TABLE images (
    image TEXT PRIMARY KEY,
    damage TEXT NOT NULL,
    width INTEGER,
    height INTEGER,
    bytes INTEGER,
    format TEXT,
    jpeg_tables TEXT,
    sharpness REAL,
    brightness REAL,
    signature TEXT
);

-- A group's split, given once; and the earliest split that an image has been used in.
CREATE TABLE splits (name TEXT PRIMARY KEY, split TEXT NOT NULL);
CREATE TABLE uses (image TEXT PRIMARY KEY, split TEXT NOT NULL);

-- Keyed hashes of the subjects, places and images that may never be ingested again, and of their sizes.
CREATE TABLE erased (name TEXT PRIMARY KEY);
