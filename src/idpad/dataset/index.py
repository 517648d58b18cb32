"""The private index: a SQLite file outside git, with the only key to the hashes that stand for people."""

import hmac
import secrets
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import IdpadError
from ..files import replacing
from ..workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
UNLABELLED, PENDING, ACCEPTED, QUARANTINED, HELD = "unlabelled", "pending", "accepted", "quarantined", "held"
TWO_LABELS, TWO_SUBJECTS = "two_labels", "two_subjects"
RELEASED, CONFIRMED, WITHDRAWN = "released", "confirmed", "withdrawn"
# Facts: digests of the source's last listing and of its parts that need no second look; what an erasure has yet to do.
LISTING, SETTLED_PARTS = "listing", "settled_parts"
UNFINISHED, DOOMED_OBJECTS = "erasing", "erasing_objects"


class Index(sqlite3.Connection):
    """As with any connection, `with index:` is a transaction."""

    def fact(self, name: str) -> str | None:
        row = self.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_fact(self, name: str, value: str) -> None:
        self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def frame(self, query: str, parameters: Sequence[object] = ()) -> "pd.DataFrame":
        import pandas as pd  # `idpad status` reads the index without waiting for pandas.

        return pd.read_sql_query(query, self, params=tuple(parameters))

    def keyed(self, text: str) -> str:
        """What stands for a subject or a file name anywhere outside this index."""
        return hmac.digest(self._key, unicodedata.normalize("NFC", text).encode(), "sha256").hex()[:24] if text else ""

    def bar(self, *names: str) -> None:
        """Keep these subjects, image hashes or objects out for good. An object is its URI and its tag together,
        since a key may be used again for somebody else. A URI alone keeps label files that name it uncached."""
        self.executemany("REPLACE INTO erased VALUES (?)", [(self.keyed(name),) for name in names if name])

    def forget_listing(self) -> None:
        """Have the next run survey all of the source. Call it when sightings change by any other way."""
        self.execute("DELETE FROM facts WHERE name IN (?, ?)", (LISTING, SETTLED_PARTS))

    def mark_catalog_stale(self) -> None:
        """Call it in the transaction that changes what the catalog would hold."""
        self.set_fact("catalog", "stale")

    def reopen_disputes(self, condition: str, value: str) -> None:
        """Validate again the images, chosen by an SQL condition, that were quarantined for conflicting claims."""
        self.execute(
            "UPDATE sightings SET state = ? WHERE rule IN (?, ?) "
            f"AND image IN (SELECT image FROM sightings WHERE {condition})",
            (PENDING, TWO_LABELS, TWO_SUBJECTS, value),
        )

    @cached_property
    def _key(self) -> bytes:
        return bytes.fromhex(self.fact("key") or "")


def create_index(path: Path) -> None:
    with replacing(path) as scratch, closing(sqlite3.connect(scratch, factory=Index)) as index, index:
        index.executescript(Path(__file__).with_name("index.sql").read_text())
        index.execute(f"PRAGMA user_version = {FORMAT}")
        index.set_fact("key", secrets.token_hex(32))


@contextmanager
def open_index(workspace: Workspace) -> Iterator[Index]:
    if not workspace.index.exists():
        # A new index would deal the subjects into new splits, and so test on people who were trained on.
        raise IdpadError(
            "This workspace has no private index, as in a fresh git clone. To take over from another "
            "workspace, run `idpad recover NEW_FOLDER --remote URL`."
        )
    with closing(sqlite3.connect(workspace.index, factory=Index, timeout=60)) as index:
        if index.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
            raise IdpadError("This workspace was written by a newer idpad. Upgrade idpad to use it.")
        index.execute("PRAGMA secure_delete = ON")
        yield index
