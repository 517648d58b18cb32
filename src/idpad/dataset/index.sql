-- The one place that holds file names and subject ids.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- An image's bytes seen at a place, with what was said of them there.
CREATE TABLE sightings (
    id INTEGER PRIMARY KEY,
    route TEXT NOT NULL,               -- source or add
    uri TEXT NOT NULL,
    tag TEXT NOT NULL,
    size INTEGER NOT NULL,
    modified REAL NOT NULL,
    present INTEGER NOT NULL DEFAULT 1,  -- 0 once the place is gone or holds other bytes
    image TEXT NOT NULL DEFAULT '',    -- '' if it was not downloaded
    claim TEXT NOT NULL,               -- JSON
    batch TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL,               -- unlabelled, pending, accepted, quarantined or held
    rule TEXT NOT NULL DEFAULT '',
    reason TEXT NOT NULL DEFAULT '',
    UNIQUE (route, uri, image)
);
CREATE INDEX sightings_by_image ON sightings (image);
CREATE INDEX sightings_by_state ON sightings (state);
CREATE INDEX sightings_by_batch ON sightings (batch);

CREATE TABLE batches (
    batch TEXT PRIMARY KEY,
    standing TEXT NOT NULL DEFAULT '',  -- '', released, confirmed or withdrawn
    relabel TEXT NOT NULL DEFAULT ''
);

-- Label files and sidecars, so that an unchanged one is not downloaded again.
CREATE TABLE label_files (uri TEXT PRIMARY KEY, tag TEXT NOT NULL, statements TEXT NOT NULL);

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

-- A group's split, given once; and the lowest split that an image has ever served in.
CREATE TABLE splits (name TEXT PRIMARY KEY, split TEXT NOT NULL);
CREATE TABLE uses (image TEXT PRIMARY KEY, split TEXT NOT NULL);

-- Keyed hashes of the subjects, places and images that may never be ingested again.
CREATE TABLE erased (name TEXT PRIMARY KEY);
