"""A pack's table of contents: the central directory of its ZIP file.

A pack that was dropped from the local disk leaves it behind, as a .toc file.
"""

import os
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import IdpadError
from ..files import short_digest, write_atomically

# Every member has a name of 64 characters and no extra field, so the records have one length.
# They are read as an array because zipfile takes seconds for 200,000.
_RECORD = np.dtype({"names": ["size", "offset", "name"], "formats": ["<u4", "<u4", "S64"], "offsets": [24, 42, 46]})
_LOCAL_HEADER_BYTES = 30 + 64
_END_RECORD = struct.Struct("<12xII2x")


class DamagedPackError(IdpadError):
    def __init__(self, pack: Path) -> None:
        super().__init__(f"The pack {pack.name} is damaged. `idpad run` restores it from the remote.")


class PackContents(NamedTuple):
    images: list[str]
    starts: list[int]
    sizes: list[int]


def toc_of(pack: Path) -> Path:
    return pack.with_suffix(".toc")


def is_dropped(pack: Path) -> bool:
    return not pack.exists() and toc_of(pack).exists()


def drop(pack: Path) -> None:
    """Replace the pack by its table of contents. The caller must have verified its copy on the remote."""
    write_atomically(toc_of(pack), _directory_of(pack))
    pack.unlink()


def contents_of(pack: Path) -> PackContents:
    try:
        records = np.frombuffer(_directory_of(pack), _RECORD)
        images = list(map(bytes.decode, records["name"].tolist()))
    except ValueError, struct.error:
        raise DamagedPackError(pack) from None
    if short_digest(images) != pack.stem:
        raise DamagedPackError(pack)
    return PackContents(images, (records["offset"] + _LOCAL_HEADER_BYTES).tolist(), records["size"].tolist())


def _directory_of(pack: Path) -> bytes:
    try:
        file = pack.open("rb", buffering=0)
    except FileNotFoundError:
        return toc_of(pack).read_bytes()
    with file:
        end = max(0, os.fstat(file.fileno()).st_size - _END_RECORD.size)
        size, start = _END_RECORD.unpack(os.pread(file.fileno(), _END_RECORD.size, end))
        return os.pread(file.fileno(), min(size, end), start)
