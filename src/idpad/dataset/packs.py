"""Packs: immutable, uncompressed ZIP files whose members are images named by their SHA-256."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from ..errors import IdpadError
from ..files import atomic_path, sha256, short_digest
from ..storage.dvc_objects import pointer_of, write_pointer
from ..workspace import Workspace

PACK_NAME = "[0-9a-f]" * 12
MAX_PACK_BYTES = 256 * 2**20
_LOCAL_HEADER_BYTES = 30


class DamagedPackError(IdpadError):
    def __init__(self, pack: Path) -> None:
        super().__init__(f"The pack {pack.name} is damaged. `idpad run` restores it from the remote.")


class Packs:
    """Random access to every packed image, from any thread or forked process."""

    def __init__(self, folder: Path) -> None:
        self._places: dict[str, tuple[Path, int, int]] = {}
        for pack in list_packs(folder):
            for member in members_of(pack):
                start = member.header_offset + _LOCAL_HEADER_BYTES + len(member.filename)
                self._places[member.filename] = (pack, start, member.file_size)

    def __contains__(self, image: str) -> bool:
        return image in self._places

    def place(self, image: str) -> tuple[Path, int, int]:
        """The image's pack, and its start and size there."""
        if image not in self._places:
            raise IdpadError(f"No pack holds the image {image[:12]}. `idpad run` restores missing packs.")
        return self._places[image]

    def read(self, image: str) -> bytes:
        pack, start, size = self.place(image)
        with pack.open("rb", buffering=0) as file:
            content = os.pread(file.fileno(), size, start)
        if sha256(content) != image:
            pack.touch()  # The next run checks every pack whose time has changed.
            raise DamagedPackError(pack)
        return content


def open_packs(workspace: Workspace) -> Packs:
    """The workspace's images."""
    return Packs(workspace.packs)


def track_new_packs(workspace: Workspace) -> None:
    """Packs stay out of DVC's cache: their second copy is on the remote."""
    for pack in list_packs(workspace.packs):
        if not pointer_of(pack).exists():
            write_pointer(pack)


def list_packs(folder: Path) -> list[Path]:
    """A file with any other name is the user's."""
    return sorted(folder.glob(f"{PACK_NAME}.zip"))


def members_of(pack: Path) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(pack) as archive:
            return archive.infolist()
    except zipfile.BadZipFile:
        raise DamagedPackError(pack) from None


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
