"""The document types' templates. They are learnt again only when their images change."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import __version__
from ..dataset.catalog import read_table, version_of, write_table
from ..serving.artwork import SHAPE
from ..serving.cascade import INSPECTED, card_appearance
from ..serving.document_types import MAX_DESIGNS, Example, learn_document_types
from ..vocabulary import BONA_FIDE, CORNERS
from ..workspace import Workspace
from .inference import map_cards


def document_types(workspace: Workspace, images: pd.DataFrame) -> tuple[dict[str, float], NDArray[np.float32]]:
    """`learn_document_types` on the packed images of a table that has the CORNERS."""
    images = images[["document_type", "group", *CORNERS]].assign(bona_fide=images["label"] == BONA_FIDE)
    # Attacks change more often, and matter only to a type without bona fide images.
    images = images[images["bona_fide"] | ~images.groupby("document_type")["bona_fide"].transform("any")]
    path = workspace.cache / f"types-{__version__}-{version_of(images)}.parquet"
    if (types := read_table(path)) is None:
        write_table(types := _learn(workspace, images), path)
    templates = np.frombuffer(b"".join(types["templates"]), np.float32)
    least = dict(zip(types.index, types["least"], strict=True))
    return least, templates.reshape(-1, MAX_DESIGNS, *SHAPE) if least else templates


def _learn(workspace: Workspace, images: pd.DataFrame) -> pd.DataFrame:
    cards = map_cards(
        workspace,
        images,
        lambda image, quad: card_appearance(*image.photo.card(quad, INSPECTED)),
        "Learning document types",
    )
    labels = images[["document_type", "group", "bona_fide"]].to_numpy()
    least, templates = learn_document_types([Example(card, *own) for card, own in zip(cards, labels, strict=True)])
    return pd.DataFrame({"least": least.values(), "templates": [own.tobytes() for own in templates]}, list(least))
