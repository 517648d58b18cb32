"""Builds packs and the catalog from the index's accepted files."""

import json
from pathlib import Path

import pandas as pd

from ..files import flush
from .catalog import as_catalog
from .columns import FLAG_COLUMNS, TEXT_COLUMNS, ImageLabels
from .image_rows import no_rows, read_rows, write_rows
from .index import Index
from .index.database import ACCEPTED, ADD, CONFIRMED, WITHDRAWN
from .packs import Packs, write_packs
from .splits import NEVER, RANK, assign_splits
from .spool import remove_from_spool

ROWS_CHECKSUM = "rows_checksum"
"""A fact: the checksum of the cache that `changed_images` is counted from."""


def pack_accepted(index: Index, spool: Path, folder: Path) -> None:
    """Move accepted images from the spool into packs in `folder`. The spool keeps only quarantined images."""
    packs, sizes, recent = Packs(folder), {}, set(index.changed_images())
    for path in spool.glob("*"):
        if path.name in packs or not (states := index.states_of(path.name)):
            path.unlink()
        elif ACCEPTED in states:
            sizes[path.name] = path.stat().st_size
        elif path.name in recent:
            flush(path)
    for members in write_packs(folder, sizes, lambda image: (spool / image).read_bytes()):
        remove_from_spool(spool, members)


def assemble_catalog(index: Index, cache: Path) -> pd.DataFrame:
    """Return the catalog. New subjects get their split, which is stored in the index.

    The file `cache` spares the work on the images that have not changed. The catalog is the same without it.
    """
    earlier = read_rows(cache, index.fact(ROWS_CHECKSUM))
    changed = _rows_of(index, index.accepted_files(only_changed=earlier is not None))
    rows = (earlier or no_rows()).replaced(index.changed_images(), changed)
    images, checksum = rows.table, write_rows(rows, cache)
    assignment = assign_splits(images, rows.near_duplicates.positions, index.group_splits(), index.image_uses())
    with index:
        index.add_group_splits(assignment.new_splits.items())
        index.set_fact(ROWS_CHECKSUM, checksum)
        index.clear_changed_images()
    subject = assignment.group.mask(images["anonymous"], "")
    return as_catalog(images.assign(subject=subject, group=assignment.group, split=assignment.split))


def _rows_of(index: Index, files: pd.DataFrame) -> pd.DataFrame:
    if files.empty:
        return pd.DataFrame()
    images = _one_row_per_image(with_labels(files))
    for column in ("subject", "donor"):
        images[column] = images[column].map({name: index.keyed(name) for name in images[column].unique()})
    return images.assign(anonymous=(images["subject"] == "") & ~images["one_per_person"])


def record_uses(index: Index, catalog: pd.DataFrame) -> None:
    """Record the split that each image is about to be used in, before any model sees it."""
    uses = index.image_uses()
    with index:
        index.set_image_uses(
            (image, split)
            for image, split in catalog["split"].items()
            if RANK.get(split, NEVER) < RANK.get(uses.get(image, ""), NEVER)
        )


def with_labels(files: pd.DataFrame) -> pd.DataFrame:
    """Add a column for each field of the files' `stored_labels`, with the operator's corrections applied."""
    stored = zip(*(files[column].tolist() for column in ("stored_labels", "corrections", "relabel")), strict=True)
    rows = [
        ImageLabels.load(labels).corrected(json.loads(corrections) | ({"label": label} if label else {}))
        for labels, corrections, label in stored
    ]
    columns = pd.DataFrame(rows, index=files.index, columns=ImageLabels._fields)
    # The source is only read, so a label there is corrected by an `idpad add` of the same object.
    key = files["uri"] + files["image"]
    added = (files["route"] == ADD) & (files["standing"] != WITHDRAWN) & (columns["fault"] == "")
    corrections = dict(zip(key[added], columns.loc[added, "label"], strict=True))
    columns["label"] = [corrections.get(*each) for each in zip(key, columns["label"], strict=True)]
    return files.join(columns)


def _one_row_per_image(files: pd.DataFrame) -> pd.DataFrame:
    """Take each image's labels from its first file, and fill the empty ones from its later files."""
    files = files.assign(confirmed=files["standing"] == CONFIRMED).set_index("image")
    images = files[~files.index.duplicated()].copy()
    copies = files[files.index.duplicated(keep=False)]
    if len(copies):
        images.update(copies[TEXT_COLUMNS].replace("", None).groupby("image").first())
        images.update(copies[[*FLAG_COLUMNS, "confirmed"]].groupby("image").any())
        images.loc[copies.index[copies["origin"] == "attacker"], "origin"] = "attacker"
    return images
