"""Queries for erasure. It commits in one transaction, which also records what is still to be deleted elsewhere."""

import json
import unicodedata
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from .database import AMONG, Database, as_json

# Facts: the erased images that may still be in the workspace, and the DVC objects that may still hold them.
IMAGES_TO_REMOVE, OBJECTS_TO_PURGE = "erasing", "erasing_objects"
PURGED_OBJECTS, REMOTES = "purged_objects", "remotes"
"""Every object that was ever purged, and every remote that was ever used."""


class Selection(NamedTuple):
    """What to erase. Give one of the fields."""

    subject: str | None = None
    image: str | None = None
    """The start of its SHA-256."""
    uris: Collection[str] = ()
    older_than: datetime | None = None
    object: str | None = None
    """A URI with its tag: what a key holds now, and nothing that it held before."""
    size: int | None = None
    """Goes with `image`, if it is known. Only the unlabelled captures of this size are then read."""


class Erasure(NamedTuple):
    subject: str | None
    images: set[str]
    objects: set[str]
    """Each is a URI with its tag."""
    places: set[str]
    """Every URI that they were seen at, unlabelled captures included."""
    remaining: list[str]
    """Those that still exist. idpad only reads the source, so the user must delete them."""
    marks: set[str]
    """See `size_mark`."""
    unread: int = 0
    """Unlabelled captures that could not be read, so that their hashes are unknown."""


def size_mark(size: int, uri: str = "") -> str:
    """A name under which a file's size is blocked, since its tag changes when it is touched or copied.

    Without `uri`: an unlabelled capture of this size is read once, to see if it is an erased image. With `uri`: the
    erased bytes are not known, so whatever has this size at this place counts as erased.
    """
    return f"{size} bytes at {uri}"


class ErasureQueries(Database):
    def find_files(self, selection: Selection) -> list[tuple[str, str]]:
        """The URI with its tag, and the image, of each selected file."""
        value: str | float | None
        if selection.subject:
            condition = " OR ".join(
                f"json_extract({column}, '$.{role}') = ?1"
                for column in ("labels", "corrections")
                for role in ("subject", "donor")
            )
            value = unicodedata.normalize("NFC", selection.subject)
        elif selection.image:
            condition, value = "image LIKE ? || '%'", selection.image
        elif selection.uris:
            condition, value = f"uri {AMONG}", as_json(selection.uris)
        elif selection.older_than:
            condition, value = "modified < ?", selection.older_than.timestamp()
        else:
            condition, value = "uri || tag = ?", selection.object
        return self.execute(f"SELECT uri || tag, image FROM source_files WHERE {condition}", (value,)).fetchall()

    def erasure_of(
        self, subject: str | None, images: set[str], objects: set[str], hashed: Collection[str] = ()
    ) -> Erasure:
        """Add the other files with the same bytes, and each file's row from the other route.

        `hashed` are the unlabelled objects whose bytes are among `images`.
        """
        objects = objects.union(
            self.column(f"SELECT uri || tag FROM source_files WHERE image {AMONG}", as_json(images))
        )
        query = f"SELECT uri, tag, size, image, present FROM source_files WHERE uri || tag {AMONG}"
        files = self.execute(query, [as_json(objects)]).fetchall()
        marks = {size_mark(size, "" if image or uri + tag in hashed else uri) for uri, tag, size, image, _ in files}
        remaining = sorted({uri for uri, *_, present in files if present})
        return Erasure(subject, images, objects, {uri for uri, *_ in files}, remaining, marks)

    def sizes_of(self, images: Collection[str]) -> set[int]:
        return set(self.column(f"SELECT size FROM source_files WHERE image {AMONG}", as_json(images)))

    def commit_erasure(self, erasure: Erasure) -> None:
        with self:
            self.block(erasure.subject or "", *erasure.images, *erasure.places, *erasure.objects, *erasure.marks)
            self.execute(f"DELETE FROM source_files WHERE uri || tag {AMONG}", [as_json(erasure.objects)])
            for table in ("images", "uses"):
                self.execute(f"DELETE FROM {table} WHERE image {AMONG}", [as_json(erasure.images)])
            self.execute("DELETE FROM facts WHERE name LIKE 'notices:%'")
            self.forget_listing()
            self.add_to_do(IMAGES_TO_REMOVE, erasure.images)
            self.add_to_do(OBJECTS_TO_PURGE, ())
            self.mark_catalog_stale()

    def block(self, *names: str) -> None:
        """Never ingest these subjects, image hashes or objects again.

        An object is a URI with its tag, because a key may be used again for somebody else. A URI alone only keeps
        the label files that name it out of the cache.
        """
        self.executemany("REPLACE INTO erased VALUES (?)", [(self.keyed(name),) for name in names if name])
        self.execute("DELETE FROM label_files")

    def blocked(self) -> set[str]:
        """The keyed hashes of all that was blocked."""
        return set(self.column("SELECT name FROM erased"))

    def count_blocked(self) -> int:
        """Nothing is ever unblocked, so the count changes whenever the set does."""
        return self.column("SELECT count(*) FROM erased")[0]

    def is_blocked(self, name: str) -> bool:
        return bool(self.column("SELECT 1 FROM erased WHERE name = ?", self.keyed(name)))

    def has_file(self, uri: str, tag: str) -> bool:
        # The routes are named so that the table's unique index is used.
        query = "SELECT 1 FROM source_files WHERE route IN ('source', 'add') AND uri = ? AND tag = ?"
        return bool(self.column(query, uri, tag))

    def to_do(self, fact: str) -> set[str] | None:
        """IMAGES_TO_REMOVE or OBJECTS_TO_PURGE. None once that step of every erasure is finished."""
        return None if (stored := self.fact(fact)) is None else set(json.loads(stored))

    def add_to_do(self, fact: str, names: Collection[str]) -> None:
        self.set_fact(fact, as_json({*(self.to_do(fact) or ()), *names}))

    def overwrite_deleted_rows(self) -> None:
        self.execute("VACUUM")
