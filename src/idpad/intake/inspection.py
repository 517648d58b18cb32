"""What can be measured of an image without knowing its label."""

from typing import NamedTuple

import cv2

from ..dataset.similarity import signature_of
from ..files import short_digest
from ..vocabulary import Image
from .decoding import UnreadableImageError, decode, open_header

MEASURED_SIDE = 640


class Facts(NamedTuple):
    """A row of the index's `images` table, less the hash."""

    damage: str
    width: int | None = None
    height: int | None = None
    bytes: int | None = None
    format: str | None = None
    jpeg_tables: str | None = None
    sharpness: float | None = None
    brightness: float | None = None
    signature: str | None = None


def inspect_image(content: bytes) -> Facts:
    try:
        header, image = open_header(content), decode(content)
    except UnreadableImageError as error:
        return Facts(str(error))
    tables = getattr(header, "quantization", None)
    small = shrink(image)
    return Facts(
        "",
        image.shape[1],
        image.shape[0],
        len(content),
        header.format,
        short_digest(tables) if tables else "",
        sharpness_of(small),
        float(cv2.mean(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))[0]),
        signature_of(small),
    )


def shrink(image: Image) -> Image:
    scale = MEASURED_SIDE / max(image.shape[:2])
    if scale >= 1:
        return image
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def sharpness_of(image: Image) -> float:
    """The variance of the Laplacian."""
    edges = cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return float(cv2.meanStdDev(edges)[1].item() ** 2)
