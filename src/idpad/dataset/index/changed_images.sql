-- The images whose row of the catalog may have changed since it was last assembled. Triggers fill the table, so
-- that no query can forget to.
CREATE TABLE changed_images (image TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TRIGGER file_added AFTER INSERT ON source_files
BEGIN REPLACE INTO changed_images VALUES (new.image); END;

CREATE TRIGGER file_changed
AFTER UPDATE OF id, route, uri, image, labels, corrections, batch, state ON source_files
BEGIN REPLACE INTO changed_images VALUES (old.image), (new.image); END;

CREATE TRIGGER file_deleted AFTER DELETE ON source_files
BEGIN REPLACE INTO changed_images VALUES (old.image); END;

CREATE TRIGGER batch_changed AFTER UPDATE ON batches
BEGIN REPLACE INTO changed_images SELECT image FROM source_files WHERE batch = new.batch; END;

CREATE TRIGGER image_measured AFTER INSERT ON images
BEGIN REPLACE INTO changed_images VALUES (new.image); END;
