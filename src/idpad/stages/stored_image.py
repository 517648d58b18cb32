"""Keeps on disk what each network computes from an image, so that a night runs only the networks that changed.

Training, calibration and scoring all read this cache, for the candidate and for the champion. It is personal data:
each file is named after its image, so that erasure finds it.
"""

import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from ..dataset.packs import open_packs
from ..parallel import map_threads
from ..serving.lazy_image import Array, LazyImage
from ..vocabulary import CORNERS, Capture, Quad
from ..workspace import Workspace


class StoredImage(LazyImage):
    def __init__(self, load: Callable[[], Capture], cache: Path, image: str) -> None:
        super().__init__(load)
        self._cache, self._image = cache, image
        self.seconds_saved = 0.0
        """What the cached results took to compute, so that a scoring time can include it."""

    def _compute(self, method: str, argument: bytes, compute: Callable[[], Array]) -> Array:
        path = self._cache / method / f"{self._image}-{zlib.crc32(argument):08x}.npz"
        try:
            with np.load(path) as stored:
                result, seconds = stored["result"], float(stored["seconds"])
            self.seconds_saved += seconds
            path.parent.touch()  # The folders that were used last are kept.
        except OSError, ValueError, KeyError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile:
            start = time.perf_counter()
            result = compute()
            path.parent.mkdir(parents=True, exist_ok=True)
            # Written in place: a file that a kill cuts short fails its checksum, and is computed again.
            np.savez(path, result=result, seconds=time.perf_counter() - start)
        return result


def map_cards[R](
    workspace: Workspace, rows: pd.DataFrame, work: Callable[[LazyImage, Quad], R], description: str
) -> list[R]:
    """`work` on each packed image of a table that has the CORNERS. An image is decoded only if `work` needs it."""
    packs, quads = open_packs(workspace), rows[CORNERS].to_numpy(np.float32).reshape(-1, 4, 2)

    def on_card(position: int) -> R:
        image = rows.index[position]
        return work(StoredImage(lambda: packs.read(image), workspace.results, image), quads[position])

    return list(map_threads(on_card, range(len(rows)), description))
