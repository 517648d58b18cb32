"""Where images are read from, on this machine and on a Dask worker."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..dataset.pack_pointers import remote_key
from ..dataset.packs import open_packs
from ..storage.store import split_uri
from ..workspace import Workspace


class Address(NamedTuple):
    """An image's place in a store."""

    store: str
    key: str
    part: tuple[int, int] | None = None
    """Its start and size, if it lies in a pack."""
    checksum: str | None = None

    @classmethod
    def of_uri(cls, uri: str, checksum: str | None = None) -> Address:
        return cls(*split_uri(uri), checksum=checksum)


class ImageSource(NamedTuple):
    """Both functions take an image's name."""

    read: Callable[[str], bytes]
    address: Callable[[str], Address]
    results: Path
    """The folder of the results that are computed from these images."""


def packed_images(workspace: Workspace) -> ImageSource:
    """Images by their hash. Workers read the remote's copy of each pack."""
    packs, key_of = cache(lambda: open_packs(workspace)), cache(remote_key)

    def address(image: str) -> Address:
        pack, start, size = packs().place(image)
        return Address(workspace.remote.url, key_of(pack), (start, size), image)

    return ImageSource(lambda image: packs().read(image), address, workspace.results)
