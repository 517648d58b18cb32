"""The catalog: one row for each image of a data version, indexed by the SHA-256 of its bytes.

It holds nothing personal in the clear. Text that is absent is "", never null.
"""

import hashlib
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import IdpadError
from ..files import atomic_path
from ..storage.dvc_objects import pointer_of
from .columns import CATALOG_COLUMNS

TRAIN, VALIDATION, TEST, SET_ASIDE = "train", "validation", "test", "set_aside"
HELD_OUT = [VALIDATION, TEST]
"""The splits that set the thresholds and that the gate judges by. Nothing that tunes a model reads them."""
"""An image is set aside, and so in no split, if it is linked to two."""
_ROWS_AT_ONCE = 20_000


class DamagedCatalogError(IdpadError):
    pass


def as_catalog(images: pd.DataFrame) -> pd.DataFrame:
    """The catalog's columns, types and order, so that equal content gives equal bytes."""
    return images.reindex(columns=list(CATALOG_COLUMNS)).astype(CATALOG_COLUMNS).rename_axis("image").sort_index()


def read_catalog(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """An empty catalog if no data version was ever recorded."""
    if (catalog := read_table(path, columns)) is None and (path.exists() or pointer_of(path).exists()):
        raise DamagedCatalogError(f"{path} is missing or damaged. `idpad run` restores it.")
    return as_catalog(pd.DataFrame()) if catalog is None else catalog


def read_table(source: Path | BinaryIO, columns: list[str] | None = None) -> pd.DataFrame | None:
    """None if the file is missing or damaged."""
    try:
        return pd.read_parquet(source, columns=columns, page_checksum_verification=True)
    except MemoryError:
        raise
    except Exception:  # pyarrow and pandas raise many kinds on a damaged file.
        return None


def among(images: pd.Index, others: pd.Index) -> NDArray[np.bool_]:
    """`images.isin(others)`, which for text takes a second for each hundred thousand of the others."""
    return others.unique().get_indexer(images) >= 0


def write_table(table: pd.DataFrame, path: Path) -> None:
    with atomic_path(path) as scratch:
        table.to_parquet(scratch, compression="zstd", write_page_checksum=True)


def version_of(catalog: pd.DataFrame) -> str:
    """A digest of the table's content, which does not depend on the library that wrote the file."""
    digest = hashlib.sha256(catalog.head(0).to_csv(lineterminator="\n").encode())
    for start in range(0, len(catalog), _ROWS_AT_ONCE):
        digest.update(_csv_lines(catalog.iloc[start : start + _ROWS_AT_ONCE]))
    return digest.hexdigest()[:12]


def _csv_lines(table: pd.DataFrame) -> bytes:
    """The bytes of `table.to_csv(header=False)`. Arrow makes them several times faster for the catalog's types."""
    columns = [table.index.to_series(), *(column for _, column in table.items())]
    if len(columns) == 1 or any(column.dtype not in ("str", "bool", "int64") for column in columns):
        return table.to_csv(header=False, lineterminator="\n").encode()
    lines = pc.binary_join_element_wise(*map(_csv_cells, columns), ",")
    return ("\n".join(lines.to_pylist()) + "\n").encode()


def _csv_cells(column: pd.Series) -> pa.Array:
    if column.dtype == "bool":
        return pc.if_else(pa.array(column), "True", "False")
    cells = pa.array(column).cast(pa.string()).fill_null("")
    needs_quotes = pc.match_substring_regex(cells, '[,"\r\n]')
    if not pc.any(needs_quotes).as_py():
        return cells
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', ""), cells
    )
