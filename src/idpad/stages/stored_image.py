"""Keeps on disk what each network computes from an image, so that a night runs only the networks that changed.

Training, calibration and scoring all read this cache, for the candidate and for the champion. It is personal data:
each file is named after its image, so that erasure finds it.
"""

import os
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..serving.lazy_image import Array, LazyImage
from ..vocabulary import Capture

Records = dict[str, bytes]
"""The content of result files, by `METHOD/IMAGE-ARGUMENT`."""
CARDS = "cards-"
"""How the name of each method starts whose results are rectified cards."""


class ResultFiles:
    """Records in a folder. Each is written in place: one that a kill cuts short fails its checksum."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._used = folder, set[str]()

    def get(self, name: str) -> bytes | None:
        try:
            # Joining paths with pathlib would take longer than the reading.
            with open(f"{self._folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                content = file.readall()
        except OSError:
            return None
        if (method := name.partition("/")[0]) not in self._used:
            self._used.add(method)
            os.utime(self._folder / method)  # The folders that were used last are kept.
        return content

    def __setitem__(self, name: str, content: bytes) -> None:
        (path := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def names_by_image(self, images: Collection[str]) -> dict[str, list[str]]:
        """Without the cached cards, which are pixels and stay on this machine."""
        names = defaultdict(list)
        for path in self._folder.glob("*/*"):
            if (image := path.name.partition("-")[0]) in images and not path.parent.name.startswith(CARDS):
                names[image].append(f"{path.parent.name}/{path.name}")
        return names


class StoredImage(LazyImage):
    def __init__(self, load: Callable[[], Capture], records: ResultFiles | Records, image: str) -> None:
        super().__init__(load)
        self._records, self._image = records, image
        self.seconds_saved = 0.0
        """What the cached results took to compute, so that a scoring time can include it."""

    def _compute(self, method: str, argument: bytes, compute: Callable[[], Array]) -> Array:
        name = record_name(method, self._image, argument)
        if (record := self._records.get(name)) and record[:4] == _checksum(content := record[4:]):
            stored = safetensors.numpy.load(content)
            self.seconds_saved += stored["seconds"].item()
            return stored["result"]
        start = time.perf_counter()
        result = np.ascontiguousarray(compute())  # safetensors ignores strides.
        content = safetensors.numpy.save({"result": result, "seconds": np.array(time.perf_counter() - start)})
        self._records[name] = _checksum(content) + content
        return result


def record_name(method: str, image: str, argument: bytes) -> str:
    return f"{method}/{image}-{zlib.crc32(argument):08x}"


def _checksum(content: bytes) -> bytes:
    """It starts from 1, so that a file of zeros fails."""
    return zlib.crc32(content, 1).to_bytes(4)
