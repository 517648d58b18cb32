"""The catalog: one row for each image of a data version, indexed by the SHA-256 of its bytes.

It holds nothing personal in the clear. Text that is absent is "", never null.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..files import replacing, sha256

TRAIN, VALIDATION, TEST, SET_ASIDE = "train", "validation", "test", "set_aside"

COLUMNS = {
    "label": "str",
    "subject": "str",  # a keyed hash; images without one count towards no confidence bound
    "donor": "str",  # likewise, of the person whose card gave a composite its pasted part
    "group": "str",  # the subject or, without one, the cluster of near-duplicates
    "split": "str",  # SET_ASIDE: linked to two splits, and so in neither
    "document_type": "str",
    "device": "str",
    "origin": "str",  # "attacker" marks a recovered attack
    "batch": "str",
    "confirmed": "bool",  # the user vouches for the labels of its batch
    "pinned": "bool",  # an attack that every model must catch
    "support": "bool",  # given to `idpad onboard`: it makes prototypes, and trains no network
    "cropped": "bool",
    "quad": "str",
    "edit_box": "str",
    "width": "int64",
    "height": "int64",
    "bytes": "int64",
    "format": "str",
    "jpeg_tables": "str",  # a digest of the quantisation tables
    "signature": "str",  # see `similarity`
}


def as_catalog(images: pd.DataFrame) -> pd.DataFrame:
    """The catalog's columns, types and order, so that equal content gives equal bytes."""
    return images.reindex(columns=list(COLUMNS)).astype(COLUMNS).rename_axis("image").sort_index()


def read_catalog(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.exists() else as_catalog(pd.DataFrame())


def among(images: pd.Index, others: pd.Index) -> NDArray[np.bool_]:
    """`images.isin(others)`, which for text takes a second for each hundred thousand of the others."""
    return others.unique().get_indexer(images) >= 0


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as scratch:
        table.to_parquet(scratch, compression="zstd")


def version_of(catalog: pd.DataFrame) -> str:
    """A name for the content, whichever library version wrote the file."""
    return sha256(catalog.to_csv(lineterminator="\n").encode())[:12]
