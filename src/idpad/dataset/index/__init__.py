"""The private index: a SQLite file outside git that holds file names and subject ids. All SQL is in this package."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...errors import IdpadError
from ...files import atomic_path
from .batches import BatchQueries
from .erasures import ErasureQueries
from .source_files import SourceFileQueries


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


_CHANGED_IMAGES = _script("changed_images.sql")
MIGRATIONS = [
    """
    ALTER TABLE sightings RENAME TO source_files;
    ALTER TABLE source_files RENAME COLUMN claim TO labels;
    ALTER TABLE label_files RENAME COLUMN statements TO label_rows;
    DELETE FROM label_files;
    ALTER TABLE source_files ADD COLUMN corrections TEXT NOT NULL DEFAULT '{}';
    """,
    f"ALTER TABLE source_files ADD COLUMN scanned TEXT NOT NULL DEFAULT ''; {_CHANGED_IMAGES}",
]
"""From format 1 to 2, and so on."""
FORMAT = 1 + len(MIGRATIONS)


class Index(SourceFileQueries, BatchQueries, ErasureQueries):
    pass


class DamagedIndexError(IdpadError):
    pass


def create_index(path: Path) -> None:
    with atomic_path(path) as scratch, closing(sqlite3.connect(scratch, factory=Index)) as index, index:
        index.executescript(f"{_script('schema.sql')} {_CHANGED_IMAGES} PRAGMA user_version = {FORMAT}")
        index.set_fact("key", secrets.token_hex(32))


@contextmanager
def open_index(path: Path) -> Iterator[Index]:
    """Open the index, and migrate it if an earlier release wrote it."""
    if not path.exists():
        # A new index would give the subjects new splits, and so test on people who were trained on.
        raise DamagedIndexError(
            "This workspace has no private index. If it was deleted, `idpad run` restores it. In a git clone, or to "
            "take over from another workspace, run `idpad recover NEW_FOLDER --remote URL`."
        )
    try:
        with closing(sqlite3.connect(path, factory=Index, timeout=60)) as index:
            index.execute("PRAGMA secure_delete = ON")
            migrate(index)
            yield index
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # Its subclasses are a full disk, a lock or a wrong query.
            raise
        raise DamagedIndexError(f"{path} is damaged. `idpad run` restores it from the remote.") from None


def migrate(index: Index) -> None:
    if not (version := index.column("PRAGMA user_version")[0]):
        raise sqlite3.DatabaseError("The file is empty.")
    if version > FORMAT:
        raise IdpadError("This workspace was written by a newer idpad. Upgrade idpad to use it.")
    if version < FORMAT:
        index.executescript(f"BEGIN; {''.join(MIGRATIONS[version - 1 :])} PRAGMA user_version = {FORMAT}; COMMIT")
