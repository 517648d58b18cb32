"""The index's connection: stored values, keyed hashes, measurements, splits and cached label files."""

import hmac
import json
import sqlite3
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..columns import Measurements

if TYPE_CHECKING:
    import pandas as pd

SOURCE, ADD = "source", "add"
DECODING = "decoding"
"""Has notices, as each route does."""
UNLABELLED, PENDING, ACCEPTED, QUARANTINED, HELD = "unlabelled", "pending", "accepted", "quarantined", "held"
TWO_LABELS, TWO_SUBJECTS = "two_labels", "two_subjects"
RELEASED, CONFIRMED, WITHDRAWN = "released", "confirmed", "withdrawn"
# Facts: a digest of the source's last listing, digests of its parts that need no second scan, and a count.
LISTING, SETTLED_PARTS, RESCANS = "listing", "settled_parts", "rescans"
AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes `as_json(names)`, for any number of names."""


def as_json(names: Collection[str]) -> str:
    return json.dumps(sorted(names))


class Database(sqlite3.Connection):
    """As with any connection, `with index:` is a transaction."""

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.execute(query, parameters)]

    def frame(self, query: str, *parameters: Any) -> pd.DataFrame:
        import pandas as pd  # `idpad status` reads the index without waiting for pandas.

        return pd.read_sql_query(query, self, params=parameters)

    def fact(self, name: str) -> str | None:
        return next(iter(self.column("SELECT value FROM facts WHERE name = ?", name)), None)

    def set_fact(self, name: str, value: str | None) -> None:
        """None removes it."""
        if value is None:
            self.execute("DELETE FROM facts WHERE name = ?", (name,))
        else:
            self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def keyed(self, text: str) -> str:
        """The keyed hash that replaces a subject id or a file name anywhere outside this index."""
        return hmac.digest(self._key, unicodedata.normalize("NFC", text).encode(), "sha256").hex()[:24] if text else ""

    def forget_listing(self) -> None:
        """Make the next run scan every part of the source. Call it when source files change in any other way."""
        self.execute("DELETE FROM facts WHERE name IN (?, ?)", (LISTING, SETTLED_PARTS))

    def rescan_source(self) -> None:
        """Make the next run combine the labels of every file again. The count is part of every digest of a scan."""
        self.set_fact(RESCANS, str(int(self.fact(RESCANS) or 0) + 1))

    def mark_catalog_stale(self) -> None:
        """Call it in the transaction that changes what the catalog would hold."""
        self.set_fact("catalog", "stale")

    def notices(self, route: str = "%") -> list[str]:
        """Label rows without an image, and files that could not be read, as of each route's last scan."""
        stored = self.column("SELECT value FROM facts WHERE name LIKE ?", f"notices:{route}")
        return [notice for notices in stored for notice in json.loads(notices)]

    def set_notices(self, route: str, notices: Sequence[str]) -> None:
        self.set_fact(f"notices:{route}", json.dumps(notices))

    def is_measured(self, image: str) -> bool:
        return bool(self.column("SELECT 1 FROM images WHERE image = ?", image))

    def add_measurements(self, image: str, measured: Measurements) -> None:
        self.execute(f"REPLACE INTO images VALUES (?{', ?' * len(measured)})", (image, *measured))

    def group_splits(self) -> dict[str, str]:
        return dict(self.execute("SELECT name, split FROM splits"))

    def add_group_splits(self, splits: Iterable[tuple[str, str]]) -> None:
        self.executemany("INSERT INTO splits VALUES (?, ?)", splits)

    def image_uses(self) -> dict[str, str]:
        """The earliest of train, validation and test that each image has been used in."""
        return dict(self.execute("SELECT image, split FROM uses"))

    def set_image_uses(self, uses: Iterable[tuple[str, str]]) -> None:
        self.executemany("REPLACE INTO uses VALUES (?, ?)", uses)

    def cached_label_file(self, uri: str, tag: str) -> str | None:
        return next(iter(self.column("SELECT label_rows FROM label_files WHERE uri = ? AND tag = ?", uri, tag)), None)

    def cache_label_file(self, uri: str, tag: str, rows: str) -> None:
        self.execute("REPLACE INTO label_files VALUES (?, ?, ?)", (uri, tag, rows))

    @cached_property
    def _key(self) -> bytes:
        return bytes.fromhex(self.fact("key") or "")
