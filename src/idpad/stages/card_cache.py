"""Keeps the rectified cards of large photos on disk, so that training decodes each photo once."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from .. import __version__
from ..detection.cards import CardCache
from ..files import short_digest
from ..imaging.framing import Framing
from ..vocabulary import CORNERS, Image, Quad
from .stored_image import CARDS, ResultFiles, StoredImage, record_name

MAX_BYTES = 4 * 2**30
"""For each stage, and never more than a quarter of the free space."""


def card_cache(
    results: Path, stage: str, framing: Framing, table: pd.DataFrame, file_size: Callable[[str], int]
) -> CardCache:
    """For the images of a table with the CORNERS. The stage's other cached cards are deleted.

    A file that is smaller than its card's pixels is quick to decode, and is left out.
    """
    method, card_bytes = f"{CARDS}{stage}-{short_digest([framing, __version__])}", 3 * math.prod(framing.size)
    results.mkdir(parents=True, exist_ok=True)
    held = {f"{path.parent.name}/{path.name}" for path in results.glob(f"{CARDS}{stage}-*/*")}
    most = min(MAX_BYTES // card_bytes, (shutil.disk_usage(results).free // card_bytes + len(held)) // 4)
    quads = dict(zip(table.index, table[CORNERS].to_numpy(np.float32), strict=True))
    kept = set(sorted(image for image in quads if file_size(image) > card_bytes)[:most])
    for name in held - {record_name(method, image, quads[image].tobytes()) for image in kept}:
        (results / name).unlink(missing_ok=True)
    files = ResultFiles(results)

    def cached(image: str, quad: Quad, rectify: Callable[[], Image]) -> Image:
        if image not in kept:
            return rectify()
        return StoredImage(rectify, files, image).cached(method, quad.tobytes(), rectify)

    return cached
