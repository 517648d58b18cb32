"""Rectified cards, streamed from wherever the images are stored."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..imaging.framing import Framing
from ..imaging.geometry import card_transform, project
from ..imaging.photo import Photo
from ..vocabulary import CORNERS, Image, Quad

MEMORY_BYTES = 2**30

CardCache = Callable[[str, Quad, Callable[[], Image]], Image]
"""Gives the card of this image and quad, and calls the function only if it does not have it."""


def no_cache(image: str, quad: Quad, rectify: Callable[[], Image]) -> Image:
    return rectify()


class Cards:
    """The rows of `table`, which is indexed by image and has the CORNERS, by position. Recent cards stay in memory."""

    def __init__(
        self, table: pd.DataFrame, read: Callable[[str], bytes], framing: Framing, cache: CardCache = no_cache
    ) -> None:
        self.table, self.framing, self.size = table, framing, framing.size
        self._quads = quads = table[CORNERS].to_numpy(np.float32).reshape(-1, 4, 2)

        # Not methods: a cache that referred back to this object would keep its gigabyte until a full collection.
        def capture(position: int) -> tuple[Image, Quad]:
            return Photo(read(table.index[position])).card(quads[position], framing.size)

        @lru_cache(MEMORY_BYTES // (3 * math.prod(self.size)))
        def card(position: int) -> Image:
            pixels = cache(table.index[position], quads[position], lambda: framing(*capture(position)))
            pixels.flags.writeable = False
            return pixels

        self.capture, self.card = capture, card

    def __len__(self) -> int:
        return len(self.table)

    def edit_box(self, position: int) -> NDArray[np.float32] | None:
        """Left, top, right and bottom on the rectified card, or None if unknown or off the card."""
        if not (text := self.table["edit_box"].iloc[position]):
            return None
        x, y, width, height = map(float, text.split())
        # Midpoints, because the corners of a box drawn round a tilted edit lie well outside it.
        sides = np.array([[0, 0.5], [0.5, 0], [1, 0.5], [0.5, 1]]) * (width, height) + (x, y)
        points = project(sides, card_transform(self._quads[position], self.size, self.framing.margin))
        box = np.clip([points.min(0), points.max(0)], 0, self.size).astype(np.float32)
        return box.ravel() if (box[1] - box[0]).min() >= 2 else None
