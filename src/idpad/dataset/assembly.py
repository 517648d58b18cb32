"""From the index's accepted sightings to packs and a catalog."""

import numpy as np
import pandas as pd

from ..intake.validation import read_claims
from ..workspace import Workspace
from .catalog import as_catalog
from .index import ACCEPTED, CONFIRMED, WITHDRAWN, Index
from .packs import Packs, write_packs
from .similarity import near_duplicate_pairs
from .splits import NEVER, RANK, place

_ACCEPTED = f"""
SELECT route, uri, image, claim, batch, standing, relabel, width, height, bytes, format, jpeg_tables, signature
FROM sightings JOIN batches USING (batch) JOIN images USING (image)
WHERE state = '{ACCEPTED}' AND standing != '{WITHDRAWN}' ORDER BY id
"""
_FLAGS = ["cropped", "pinned", "one_per_person", "support", "confirmed"]


def pack_accepted(workspace: Workspace, index: Index) -> None:
    """Move accepted images from the spool into packs. The spool keeps only what quarantine holds."""
    spooled = {path.name: path for path in workspace.spool.glob("*")}
    states: dict[str, set[str]] = {}
    for image in spooled:
        states[image] = {state for (state,) in index.execute("SELECT state FROM sightings WHERE image = ?", (image,))}
    packs = Packs(workspace.packs)
    for image, path in spooled.items():
        if image in packs or not states[image]:
            path.unlink()
    sizes = {
        image: path.stat().st_size
        for image, path in spooled.items()
        if ACCEPTED in states[image] and image not in packs
    }
    for members in write_packs(workspace.packs, sizes, lambda image: spooled[image].read_bytes()):
        for image in members:
            spooled[image].unlink()


def assemble_catalog(index: Index) -> pd.DataFrame:
    """Gives newcomers their split, and stores it in the index."""
    images = _one_row_per_image(read_claims(index.frame(_ACCEPTED)))
    if images.empty:
        return as_catalog(pd.DataFrame())
    for column in ("subject", "donor"):
        images[column] = images[column].map({name: index.keyed(name) for name in images[column].unique()})
    images["anonymous"] = (images["subject"] == "") & ~images["one_per_person"]
    uses = dict(index.execute("SELECT image, split FROM uses").fetchall())
    homes = dict(index.execute("SELECT name, split FROM splits").fetchall())
    placement = place(images, near_duplicate_pairs(images["signature"].tolist()), homes, uses)
    with index:
        index.executemany("INSERT INTO splits VALUES (?, ?)", placement.new_homes.items())
    subject = np.where(images["anonymous"], "", placement.group)
    return as_catalog(images.assign(subject=subject, group=placement.group, split=placement.split))


def record_uses(index: Index, catalog: pd.DataFrame) -> None:
    """Note the split that each image is about to serve in, before any model sees it."""
    uses = dict(index.execute("SELECT image, split FROM uses").fetchall())
    earlier = [
        (image, split)
        for image, split in catalog["split"].items()
        if RANK.get(split, NEVER) < RANK.get(uses.get(image, ""), NEVER)
    ]
    with index:
        index.executemany("REPLACE INTO uses VALUES (?, ?)", earlier)


def _one_row_per_image(sightings: pd.DataFrame) -> pd.DataFrame:
    """The first sighting speaks for an image, and later ones fill in what it leaves out."""
    sightings = sightings.assign(confirmed=sightings["standing"] == CONFIRMED).set_index("image")
    images = sightings[~sightings.index.duplicated()].copy()
    copies = sightings[sightings.index.duplicated(keep=False)]
    if len(copies):
        text = ["subject", "donor", "document_type", "device", "quad", "edit_box"]
        images.update(copies[text].replace("", None).groupby("image").first())
        images.update(copies[_FLAGS].groupby("image").any())
        images.loc[copies.index[copies["origin"] == "attacker"], "origin"] = "attacker"
    return images.sort_index()
