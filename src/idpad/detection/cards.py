"""Rectified cards, streamed from wherever the images are stored."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..intake.decoding import decode
from ..segmentation.geometry import card_transform, project, rectify
from ..vocabulary import CORNERS, Image, Quad

CACHE_BYTES = 2**30


class Cards:
    """The rows of `table`, which is indexed by image and has the CORNERS, by position.

    Decoding and warping a capture is faster than decoding a lossless copy of its card, so no crop is ever
    written to disk: the cache of a segmentation is its quad.
    """

    def __init__(
        self, table: pd.DataFrame, read: Callable[[str], bytes], size: tuple[int, int], margin: float = 0.0
    ) -> None:
        self.table, self.size, self.margin = table, size, margin
        self._read = read
        self._quads = table[CORNERS].to_numpy(np.float32).reshape(-1, 4, 2)
        self.card = lru_cache(CACHE_BYTES // (3 * size[0] * size[1]))(self._card)

    def __len__(self) -> int:
        return len(self.table)

    def capture(self, position: int) -> tuple[Image, Quad]:
        return decode(self._read(self.table.index[position])), self._quads[position]

    def edit_box(self, position: int) -> NDArray[np.float32] | None:
        """Left, top, right and bottom on the rectified card, or None if unknown or off the card."""
        if not (text := self.table["edit_box"].iloc[position]):
            return None
        x, y, width, height = map(float, text.split())
        # Midpoints, because the corners of a box drawn round a tilted edit lie well outside it.
        sides = np.array([[0, 0.5], [0.5, 0], [1, 0.5], [0.5, 1]]) * (width, height) + (x, y)
        points = project(sides, card_transform(self._quads[position], self.size, self.margin))
        box = np.clip([points.min(0), points.max(0)], 0, self.size).astype(np.float32)
        return box.ravel() if (box[1] - box[0]).min() >= 2 else None

    def _card(self, position: int) -> Image:
        card = rectify(*self.capture(position), self.size, self.margin)
        card.flags.writeable = False
        return card
