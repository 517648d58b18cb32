"""Removing a person, or chosen images, from everywhere that idpad has put them.

Erasure commits in one transaction of the index, which also notes what is still to be purged. If it is cut
short after that, the next command that changes the workspace finishes it.
"""

import json
import shutil
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..workspace import Workspace
from .catalog import read_catalog, write_table
from .index import DOOMED_OBJECTS, UNFINISHED, Index
from .packs import Packs, members_of, write_pack
from .similarity import near_duplicate_pairs
from .tracking import md5_of, object_key

_AMONG = "IN (SELECT value FROM json_each(?))"
_NAMES = "(json_extract(claim, '$.subject') = ?1 OR json_extract(claim, '$.donor') = ?1)"


@dataclass(frozen=True)
class Selection:
    subject: str | None = None
    image: str | None = None
    key: str | None = None
    older_than: datetime | None = None
    object: str | None = None
    """A URI with its tag: what a key holds now, and nothing that it held before."""


@dataclass(frozen=True)
class Erasure:
    subject: str | None
    images: set[str]
    objects: set[str]
    """Each is a URI with its tag."""
    places: set[str]
    """Every URI that they were seen at, unlabelled captures included."""
    remaining: list[str]
    """Those that still exist. idpad only reads the source, so they are the user's to delete."""


def select(workspace: Workspace, index: Index, selection: Selection) -> Erasure:
    values: list[str | float]
    if selection.subject:
        condition, values = _NAMES, [unicodedata.normalize("NFC", selection.subject)]
    elif selection.image:
        condition, values = "image LIKE ? || '%'", [selection.image]
    elif selection.key:
        source = workspace.store(workspace.settings.storage.source).url
        condition, values = "uri IN (?, ?)", [selection.key, source + selection.key]
    elif selection.object:
        condition, values = "uri || tag = ?", [selection.object]
    else:
        assert selection.older_than
        condition, values = "modified < ?", [selection.older_than.timestamp()]
    found = index.execute(f"SELECT uri || tag, image FROM sightings WHERE {condition}", values).fetchall()
    images = {image for _, image in found if image}
    if selection.image and len(images) > 1:
        raise InputError(f"{len(images)} images have a hash that starts so. Give more of it.")
    if selection.subject:
        images |= _nameless_copies(workspace, images)
    # The same bytes at other places, and then each of those objects as the other route saw it.
    copies = index.execute(f"SELECT uri || tag FROM sightings WHERE image {_AMONG}", [json.dumps(list(images))])
    objects = {name for name, *_ in [*found, *copies]}
    places = index.execute(
        f"SELECT uri, present FROM sightings WHERE uri || tag {_AMONG}", [json.dumps(list(objects))]
    ).fetchall()
    return Erasure(
        selection.subject,
        images,
        objects,
        {uri for uri, _ in places},
        sorted({uri for uri, present in places if present}),
    )


def commit_erasure(index: Index, erasure: Erasure) -> None:
    with index:
        index.bar(erasure.subject or "", *erasure.images, *erasure.places, *erasure.objects)
        index.execute(f"DELETE FROM sightings WHERE uri || tag {_AMONG}", [json.dumps(list(erasure.objects))])
        for table in ("images", "uses"):
            index.execute(f"DELETE FROM {table} WHERE image {_AMONG}", [json.dumps(list(erasure.images))])
        # These may name the person too, and are read again from the source.
        index.execute("DELETE FROM label_files")
        index.execute("DELETE FROM facts WHERE name LIKE 'notices:%'")
        index.forget_listing()
        unfinished = json.loads(index.fact(UNFINISHED) or "[]")
        index.set_fact(UNFINISHED, json.dumps(sorted({*unfinished, *erasure.images})))
        index.set_fact(DOOMED_OBJECTS, index.fact(DOOMED_OBJECTS) or "[]")
        index.mark_catalog_stale()


def remove_local_copies(workspace: Workspace, index: Index) -> None:
    """Rewrite the packs that hold erased images, and clear the spool and the caches of them."""
    images = set(json.loads(index.fact(UNFINISHED) or "[]"))
    packs = Packs(workspace.packs)
    for pack in sorted(workspace.packs.glob("*.zip")):
        members = {member.filename for member in members_of(pack)}
        if members & images:
            if kept := members - images:
                write_pack(workspace.packs, kept, packs.read)
            _retire(pack, index)
    for image in images:
        (workspace.spool / image).unlink(missing_ok=True)
    for cache in workspace.cache.glob("*"):
        if cache.name.startswith(("quads-", "scores-")):
            table = pd.read_parquet(cache)
            write_table(table[~table.index.str[:64].isin(images)], cache)
        else:
            cache.unlink()
    shutil.rmtree(workspace.pictures, ignore_errors=True)


def purge_stored_copies(workspace: Workspace, index: Index) -> None:
    """Delete the old packs from DVC's cache and the remote. Their successors must have been pushed."""
    remote = workspace.store(workspace.settings.storage.remote)
    for md5 in json.loads(index.fact(DOOMED_OBJECTS) or "[]"):
        (workspace.dvc_cache / object_key(md5)).unlink(missing_ok=True)
        remote.purge(object_key(md5))


def _retire(pack: Path, index: Index) -> None:
    with index:
        doomed = json.loads(index.fact(DOOMED_OBJECTS) or "[]")
        index.set_fact(DOOMED_OBJECTS, json.dumps([*doomed, md5_of(pack)]))
    pack.with_suffix(".zip.dvc").unlink(missing_ok=True)
    pack.unlink()


def _nameless_copies(workspace: Workspace, images: set[str]) -> set[str]:
    """The same capture, saved again without a subject, shows the same person."""
    catalog = read_catalog(workspace.catalog)
    suspects = catalog[catalog.index.isin(images) | (catalog["subject"] == "")]
    pairs = suspects.index.to_numpy()[near_duplicate_pairs(suspects["signature"].tolist())]
    return {image for pair in pairs.tolist() if images.intersection(pair) for image in pair}
