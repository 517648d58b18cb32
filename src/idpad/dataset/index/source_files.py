"""Queries on the files seen in the source or given to `idpad add`."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..columns import MEASURED_COLUMNS, ImageLabels
from .database import (
    ACCEPTED,
    AMONG,
    HELD,
    PENDING,
    QUARANTINED,
    SOURCE,
    TWO_LABELS,
    TWO_SUBJECTS,
    UNLABELLED,
    WITHDRAWN,
    Database,
    as_json,
)

if TYPE_CHECKING:
    import pandas as pd


class IndexedFile(NamedTuple):
    """A row of `source_files`. schema.sql describes the columns."""

    route: str
    uri: str
    tag: str
    size: int
    modified: float
    image: str
    labels: str
    batch: str
    state: str
    id: int | None = None
    corrections: str = "{}"
    present: bool = True

    def corrected_labels(self) -> ImageLabels:
        return ImageLabels.load(self.labels).corrected(json.loads(self.corrections))


class Reference(NamedTuple):
    """An object whose bytes are not stored."""

    uri: str
    tag: str
    size: int

    @property
    def name(self) -> str:
        """The URI with its tag."""
        return self.uri + self.tag


_FIELDS = ", ".join(IndexedFile._fields)
_LABELLED = "route, uri, image, labels AS stored_labels, corrections, batch, standing, relabel"


class SourceFileQueries(Database):
    def unlabelled_references(self) -> list[Reference]:
        query = "SELECT uri, tag, size FROM source_files WHERE state = ?"
        return list(map(Reference._make, self.execute(query, (UNLABELLED,))))

    def present_files(self, route: str = "%") -> list[IndexedFile]:
        """The files that still exist with the same bytes, oldest first."""
        query = f"SELECT {_FIELDS} FROM source_files WHERE route LIKE ? AND present ORDER BY id"
        return list(map(IndexedFile._make, self.execute(query, (route,))))

    def present_uris(self, route: str) -> list[str]:
        return self.column("SELECT uri FROM source_files WHERE route = ? AND present", route)

    def present_at(self, route: str, uris: Collection[str]) -> list[IndexedFile]:
        """Those of `present_files` that have one of these URIs."""
        query = f"SELECT {_FIELDS} FROM source_files WHERE route = ? AND uri {AMONG} AND present ORDER BY id"
        return list(map(IndexedFile._make, self.execute(query, (route, as_json(uris)))))

    def scan_digests(self, uris: Collection[str]) -> set[str]:
        """The digests with which the source's files at these URIs were last scanned."""
        query = f"SELECT scanned FROM source_files WHERE route = ? AND uri {AMONG} AND present"
        return set(self.column(query, SOURCE, as_json(uris)))

    def set_scan_digest(self, route: str, uri: str, digest: str) -> None:
        """Call it in the transaction that records what the scan found."""
        query = "UPDATE source_files SET scanned = ? WHERE route = ? AND uri = ? AND present"
        self.execute(query, (digest, route, uri))

    def source_names_any(self, people: Collection[str]) -> bool:
        """Whether a file in the source has one of these as its subject or donor."""
        query = f"""
            SELECT 1 FROM source_files WHERE +route = ? AND present
            AND (json_extract(labels, '$.subject') {AMONG} OR json_extract(labels, '$.donor') {AMONG}) LIMIT 1
        """
        return bool(people and self.column(query, SOURCE, *[as_json(people)] * 2))

    def image_files(self) -> list[IndexedFile]:
        """The files that were downloaded."""
        return list(map(IndexedFile._make, self.execute(f"SELECT {_FIELDS} FROM source_files WHERE image != ''")))

    def files_of(self, image: str) -> list[IndexedFile]:
        """Every file that has or had these bytes, oldest first."""
        query = f"SELECT {_FIELDS} FROM source_files WHERE image = ? AND image != '' ORDER BY id"
        return list(map(IndexedFile._make, self.execute(query, (image,))))

    def people(self) -> list[str]:
        """The id of every subject and donor."""
        return self.column("""
            SELECT DISTINCT value FROM source_files, json_each(json_patch(labels, corrections))
            WHERE key IN ('subject', 'donor') AND value != ''
        """)

    def unaccepted_files(self) -> list[IndexedFile]:
        """The downloaded files that are pending, quarantined or held."""
        query = f"SELECT {_FIELDS} FROM source_files WHERE state IN (?, ?, ?) AND image != ''"
        return list(map(IndexedFile._make, self.execute(query, (PENDING, QUARANTINED, HELD))))

    def count_files(self, state: str) -> int:
        return self.column("SELECT count(*) FROM source_files WHERE state = ?", state)[0]

    def states_of(self, image: str) -> list[str]:
        return self.column("SELECT state FROM source_files WHERE image = ?", image)

    def add_file(self, file: IndexedFile) -> None:
        self.execute(f"REPLACE INTO source_files ({_FIELDS}) VALUES ({', '.join('?' * len(file))})", file)

    def update_file(self, file: IndexedFile, **values: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self.execute(f"UPDATE OR REPLACE source_files SET {columns} WHERE id = ?", (*values.values(), file.id))

    def has_files_outside(self, source: str) -> bool:
        """Whether a file of the source was last seen under another address than `source`."""
        query = "SELECT 1 FROM source_files WHERE route = ? AND present AND instr(uri, ?) != 1 LIMIT 1"
        return bool(self.column(query, SOURCE, source))

    def move_files(self, old: str, new: str) -> None:
        """Record that all that lay under the address `old` is now under `new`, in messages too."""
        names = {"old": old, "new": new, "old_json": json.dumps(old)[:-1], "new_json": json.dumps(new)[:-1]}
        move = "uri = :new || substr(uri, length(:old) + 1) WHERE instr(uri, :old) = 1"
        self.execute(
            "UPDATE OR REPLACE source_files SET labels = replace(labels, :old_json, :new_json), "
            f"reason = replace(reason, :old, :new), {move}",
            names,
        )
        self.execute(
            f"UPDATE OR REPLACE label_files SET label_rows = replace(label_rows, :old_json, :new_json), {move}", names
        )
        self.forget_listing()

    def set_states(self, rows: Iterable[Sequence[object]]) -> None:
        """Each row is a state, a rule, a reason and the file's id."""
        self.executemany("UPDATE source_files SET state = ?, rule = ?, reason = ? WHERE id = ?", rows)

    def delete_files(self, ids: Iterable[int | None]) -> None:
        self.executemany("DELETE FROM source_files WHERE id = ?", ((each,) for each in ids))

    def delete_unlabelled(self, before: float) -> None:
        self.execute("DELETE FROM source_files WHERE state = ? AND modified < ?", (UNLABELLED, before))

    def mark_gone(self, file: IndexedFile) -> None:
        """Record that the file was deleted or overwritten. An image that entered the data set stays in it."""
        self.execute("UPDATE source_files SET present = 0 WHERE id = ?", (file.id,))
        self.execute(
            "DELETE FROM source_files WHERE id = ? AND (image = '' OR image IN "
            "(SELECT image FROM images WHERE image = source_files.image AND damage != ''))",
            (file.id,),
        )
        # Copies that were quarantined for contradicting this file are validated again.
        self.execute(
            "UPDATE source_files SET state = ? WHERE rule IN (?, ?) AND image = ?",
            (PENDING, TWO_LABELS, TWO_SUBJECTS, file.image),
        )

    def unmeasured_images(self) -> dict[str, int]:
        """The size of each pending image that has not been decoded. One that failed before is tried again."""
        query = """
            SELECT image, size FROM source_files LEFT JOIN images USING (image)
            WHERE state = ? AND damage IS NOT '' AND image != ''
        """
        return dict(self.execute(query, (PENDING,)))

    def files_to_validate(self) -> pd.DataFrame:
        """The pending and held files, and every other file with the same bytes, whose labels may contradict them."""
        return self.frame(f"""
            SELECT id, {_LABELLED}, present, state, rule, damage, width, height, sharpness, brightness
            FROM source_files JOIN batches USING (batch) LEFT JOIN images USING (image)
            WHERE id IN (SELECT id FROM source_files WHERE state IN ('{PENDING}', '{HELD}'))
               OR image IN (SELECT image FROM source_files WHERE state = '{PENDING}' AND image != '')
            ORDER BY id
        """).set_index("id")

    def changed_images(self) -> list[str]:
        return self.column("SELECT image FROM changed_images")

    def clear_changed_images(self) -> None:
        self.execute("DELETE FROM changed_images")

    def accepted_files(self, only_changed: bool = False) -> pd.DataFrame:
        # The plus keeps SQLite from going through all accepted files by their state.
        chosen = "image IN changed_images AND +state" if only_changed else "state"
        return self.frame(f"""
            SELECT {_LABELLED}, {", ".join(MEASURED_COLUMNS)}
            FROM source_files JOIN batches USING (batch) JOIN images USING (image)
            WHERE {chosen} = '{ACCEPTED}' AND standing != '{WITHDRAWN}' ORDER BY id
        """)

    def newest_accepted(self, most: int) -> pd.DataFrame:
        query = "SELECT image, uri AS path FROM source_files WHERE state = ? AND present ORDER BY id DESC LIMIT ?"
        return self.frame(query, ACCEPTED, most)

    def unlabelled_files(self, since: float, max_bytes: int) -> pd.DataFrame:
        """Recent captures, without those that `idpad add` has labelled since."""
        query = """
            SELECT uri, tag, labels, modified FROM source_files WHERE state = ?1 AND modified >= ?2 AND size <= ?3
            AND uri NOT IN (SELECT uri FROM source_files WHERE state != ?1 AND present) GROUP BY uri
        """
        return self.frame(query, UNLABELLED, since, max_bytes)
