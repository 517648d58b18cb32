"""Generated captures at the size of a phone's photos."""

import io
from functools import cache

import cv2
import numpy as np
import PIL.Image

from idpad.imaging.decoding import decode

SIZE = (4608, 2592)


def as_phone_photo(content: bytes) -> bytes:
    """12 megapixels with EXIF rotation. The noise gives the file a real photo's size and decoding time."""
    turned = cv2.resize(
        cv2.rotate(decode(content), cv2.ROTATE_90_COUNTERCLOCKWISE), SIZE[::-1], interpolation=cv2.INTER_CUBIC
    )
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(cv2.add(turned, _noise(), dtype=cv2.CV_8U)).save(file, "JPEG", quality=92, exif=exif)
    return file.getvalue()


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).normal(0, 3, (*SIZE, 1)).round().astype(np.int8).repeat(3, axis=2)
