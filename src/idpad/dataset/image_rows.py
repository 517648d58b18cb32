"""What the catalog is made from: a row for each accepted image, and the near-duplicates among them.

A private file keeps both from one data version to the next, so that only the images that changed are worked out again.
"""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .. import __version__
from ..files import atomic_path, short_digest
from .columns import CATALOG_COLUMNS
from .similarity import NO_PAIRS, WORDS, Pairs, as_bytes, update_pairs

ROW_COLUMNS = {name: kind for name, kind in CATALOG_COLUMNS.items() if name not in ("group", "split")}
ROW_COLUMNS["anonymous"] = "bool"


class ImageRows(NamedTuple):
    table: pd.DataFrame
    """ROW_COLUMNS, indexed by image and in its order. People are keyed hashes."""
    signatures: NDArray[np.uint8]
    near_duplicates: Pairs

    def replaced(self, images: list[str], rows: pd.DataFrame) -> ImageRows:
        """A copy that has `rows` in place of the rows of these `images`. `rows` has no other image."""
        rows = rows.reindex(columns=list(ROW_COLUMNS)).astype(ROW_COLUMNS).set_axis(rows.index.astype("str"))
        dropped, added = self.table.index.isin(images), as_bytes(rows["signature"].tolist())
        table = pd.concat([self.table, rows])
        kept = np.flatnonzero(np.append(~dropped, np.ones(len(rows), bool)))
        order = kept[table.index[kept].argsort()]
        new_position = np.full(len(table), -1)
        new_position[order] = np.arange(len(order))
        moved = new_position[self.near_duplicates.positions]
        whole = (moved >= 0).all(axis=1)
        signatures = np.concatenate([self.signatures, added])[order]
        earlier = Pairs(moved[whole], self.near_duplicates.bands[whole])
        pairs = update_pairs(signatures, earlier, np.concatenate([self.signatures[dropped], added]))
        return ImageRows(table.take(order), signatures, pairs)


def no_rows() -> ImageRows:
    table = pd.DataFrame(columns=list(ROW_COLUMNS), index=pd.Index([], dtype="str")).astype(ROW_COLUMNS)
    return ImageRows(table, np.empty((0, WORDS * 8), np.uint8), NO_PAIRS)


def write_rows(rows: ImageRows, path: Path) -> str:
    """Return the checksum that `read_rows` asks for."""
    stream, table = pa.BufferOutputStream(), pa.Table.from_pandas(rows.table)
    for array in (rows.signatures, *rows.near_duplicates):
        pa.ipc.write_tensor(pa.Tensor.from_numpy(np.ascontiguousarray(array)), stream)
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    content = stream.getvalue()
    with atomic_path(path) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(content)
    return _checksum(content)


def read_rows(path: Path, checksum: str | None) -> ImageRows | None:
    """None if the file is missing or damaged, or if it was written for another state of the index."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    if _checksum(content) != checksum:
        return None
    stream = pa.BufferReader(content)
    signatures, *pairs = (pa.ipc.read_tensor(stream).to_numpy() for _ in range(3))
    return ImageRows(pa.ipc.open_stream(stream).read_pandas(), signatures, Pairs(*pairs))


def _checksum(content: bytes) -> str:
    return short_digest([__version__, pa.__version__, pd.__version__, ROW_COLUMNS, len(content), zlib.crc32(content)])
