"""Packs: immutable, uncompressed ZIP files whose members are images named by their SHA-256."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path

from ..errors import IdpadError
from ..files import atomic_path, sha256, short_digest
from ..storage.dvc_objects import pointer_of, write_pointer
from ..storage.store import Store, open_store
from ..workspace import Workspace
from .pack_contents import DamagedPackError, contents_of, toc_of
from .pack_pointers import remote_key

PACK_NAME = "[0-9a-f]" * 12
MAX_PACK_BYTES = 256 * 2**20
REMOTE_CONNECTIONS = 32

type Place = tuple[Path, int, int]


class Packs:
    """Random access to every packed image, from any thread or process. A dropped pack is read from `remote`."""

    def __init__(self, folder: Path, remote: str | None = None) -> None:
        self._places = _places_in(tuple((pack, _stamp(pack)) for pack in list_packs(folder)))
        self._remote = remote
        self._keys: dict[Path, str] = {}

    def __contains__(self, image: str) -> bool:
        return image in self._places

    def place(self, image: str) -> Place:
        """The image's pack, which may have been dropped, and its start and size there."""
        if image not in self._places:
            raise IdpadError(f"No pack holds the image {image[:12]}. `idpad run` restores missing packs.")
        return self._places[image]

    def read(self, image: str) -> bytes:
        pack, start, size = self.place(image)
        try:
            with pack.open("rb", buffering=0) as file:
                content = os.pread(file.fileno(), size, start)
        except FileNotFoundError:
            if not self._remote:
                raise
            key = self._keys.get(pack) or self._keys.setdefault(pack, remote_key(pack))
            content = _store(self._remote, os.getpid()).read(key, (start, size))
        if sha256(content) != image:
            request_check(pack)
            raise DamagedPackError(pack)
        return content


def open_packs(workspace: Workspace) -> Packs:
    """The workspace's images. The packs' contents are read again only when a pack has changed."""
    remote = workspace.settings.storage.remote
    return Packs(workspace.packs, str(workspace.folder_of(remote) or remote))


def request_check(pack: Path) -> None:
    """The next run checks every pack whose time has changed. A dropped one becomes an empty file, and is fetched."""
    pack.touch()


def track_new_packs(workspace: Workspace) -> None:
    """Packs stay out of DVC's cache: their second copy is on the remote."""
    for pack in list_packs(workspace.packs):
        if not pointer_of(pack).exists():
            write_pointer(pack)


def list_packs(folder: Path) -> list[Path]:
    """Dropped packs are included. A file with any other name is the user's."""
    dropped = (toc.with_suffix(".zip") for toc in folder.glob(f"{PACK_NAME}.toc"))
    return sorted({*folder.glob(f"{PACK_NAME}.zip"), *dropped})


def write_packs(folder: Path, sizes: Mapping[str, int], read: Callable[[str], bytes]) -> Iterator[list[str]]:
    """Pack the images of `sizes`, yielding each pack's members once it is safely on disk."""
    groups: list[list[str]] = []
    used = 0
    for image in sorted(sizes):
        if not groups or used + sizes[image] > MAX_PACK_BYTES:
            groups.append([])
            used = 0
        groups[-1].append(image)
        used += sizes[image]
    for members in groups:
        write_pack(folder, members, read)
        yield members


def write_pack(folder: Path, images: Iterable[str], read: Callable[[str], bytes]) -> Path:
    members = sorted(images)
    pack = folder / f"{short_digest(members)}.zip"
    with atomic_path(pack) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for image in members:
            # A bare ZipInfo has a fixed date, so the same images always give the same bytes.
            archive.writestr(zipfile.ZipInfo(image), read(image))
    return pack


@lru_cache(maxsize=1)
def _places_in(stamped_packs: tuple[tuple[Path, object], ...]) -> Mapping[str, Place]:
    places: dict[str, Place] = {}
    for pack, _ in stamped_packs:
        images, starts, sizes = contents_of(pack)
        places.update(zip(images, zip(repeat(pack), starts, sizes), strict=True))
    return places


def _stamp(pack: Path) -> object:
    status = (pack if pack.exists() else toc_of(pack)).stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@cache
def _store(url: str, process: int) -> Store:
    """One for each process, because a forked one must not use its parent's connections."""
    return open_store(url, connections=REMOTE_CONNECTIONS)
