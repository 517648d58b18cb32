"""Text, in the fonts that matplotlib ships, so that a card looks the same on every machine."""

from functools import cache, lru_cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from ..vocabulary import Image
from .paint import Colour, Mask, blend, size_of


@cache
def _font(name: str, height: int) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, height, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=256)
def typeset(text: str, font: str, height: int) -> Mask:
    face = _font(font, height)
    line = Pillow.new("L", (int(face.getlength(text)) + 2, sum(face.getmetrics())))
    ImageDraw.Draw(line).text((0, 0), text, fill=255, font=face)
    return np.asarray(line)


def stamp(canvas: Image, mask: Mask, at: tuple[int, int], ink: Image | Colour) -> None:
    """Press ink through `mask`, in place. Whatever passes the right or bottom edge is lost."""
    x, y = at
    under = canvas[y : y + mask.shape[0], x : x + mask.shape[1]]
    width, height = size_of(under)
    under[:] = blend(under, ink if isinstance(ink, tuple) else ink[:height, :width], mask[:height, :width])


def condense(line: Mask, width: int) -> Mask:
    """Narrow a line that would not fit in `width`."""
    return cv2.resize(line, (min(width, line.shape[1]), line.shape[0]), interpolation=cv2.INTER_AREA)
