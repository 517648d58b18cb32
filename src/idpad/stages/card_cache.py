"""Keeps the rectified cards of large photos on disk, so that training decodes each photo once."""

import math
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from .. import __version__
from ..detection.cards import CardCache
from ..files import short_digest
from ..imaging.framing import Framing
from ..vocabulary import Image, Quad
from .result_files import delete_results
from .stored_image import ResultFiles, StoredImage

MAX_BYTES = 4 * 2**30
"""For each stage, and never more than a quarter of the free space."""


def card_cache(results: Path, stage: str, framing: Framing, file_sizes: Mapping[str, int]) -> CardCache:
    """A file that is smaller than its card's pixels is quick to decode, and is left out."""
    method, card_bytes = f"cards-{stage}-{short_digest([framing, __version__])}", 3 * math.prod(framing.size)
    (folder := results / method).mkdir(parents=True, exist_ok=True)
    held = sum(path.stat().st_size for path in folder.iterdir())
    room = min(MAX_BYTES, (shutil.disk_usage(folder).free + held) // 4)
    kept = set(sorted(image for image, size in file_sizes.items() if size > card_bytes)[: room // card_bytes])
    delete_results(results, lambda image: image not in kept, method)
    files = ResultFiles(results)

    def cached(image: str, quad: Quad, rectify: Callable[[], Image]) -> Image:
        return (
            StoredImage(rectify, files, image).cached(method, quad.tobytes(), rectify) if image in kept else rectify()
        )

    return cached
