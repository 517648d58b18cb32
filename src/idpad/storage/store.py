"""The interface to a folder or an S3 prefix."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from ..errors import IdpadError


class FileInfo(NamedTuple):
    key: str
    tag: str
    """Changes when the content does. It is no checksum: a multipart or KMS object's ETag is no MD5."""
    size: int
    modified: float
    problem: str = ""
    """Why this link or folder could not be listed. What lies under it is unknown, and may still exist."""


class StoreError(IdpadError):
    """The message names the store but never a key, which may be personal."""


class RefusedError(StoreError):
    """This one object cannot be had, though the store is up."""


class MissingError(RefusedError):
    pass


class Store(Protocol):
    url: str
    """Ends with a slash, so that `url + key` names an object."""

    def entries(self, prefix: str = "") -> Iterator[FileInfo]:
        """Every file under `prefix`, which is "" or ends with a slash, and each entry that has a `problem`."""

    def read(self, key: str, part: tuple[int, int] | None = None) -> bytes:
        """The whole object, or the `part` of it with that start and size."""

    def write(self, key: str, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    def replace(self, key: str, content: bytes, expected: bytes | None) -> None:
        """Write only if `key` still holds `expected` (None: only if it is absent)."""

    def purge(self, key: str) -> None:
        """Remove the object with every old version of it. An absent key is no error."""

    def purge_history(self, key: str) -> None:
        """Remove every version of the object but the current one."""

    def purge_unfinished(self, prefix: str) -> None:
        """Remove what killed uploads left under `prefix`."""


def is_s3(location: str | Path) -> bool:
    """Any other location is a folder."""
    return str(location).startswith("s3://")


def open_store(location: str | Path, base: Path = Path(), connections: int = 10) -> Store:
    if is_s3(location):
        from .s3 import S3Store  # boto3 is slow to import, and folders do not need it.

        return S3Store(str(location), connections)
    from .folder import FolderStore

    return FolderStore(base / Path(location).expanduser())


def read_if_present(store: Store, key: str) -> bytes | None:
    try:
        return store.read(key)
    except MissingError:
        return None


def changed_meanwhile(store: Store) -> StoreError:
    return StoreError(f"Something else wrote to {store.url} at the same time. Give each workspace its own.")


def split_uri(uri: str) -> tuple[str, str]:
    """The bucket or the file system's root, and the key in it."""
    root = "/".join(uri.split("/", 3)[:3]) + "/" if is_s3(uri) else "/"
    return root, uri.removeprefix(root)


def uri_reader(connections: int) -> Callable[[str], bytes]:
    """Reads objects by their whole URI, with one client for each bucket."""
    store_at = cache(lambda root: open_store(root, connections=connections))

    def read(uri: str) -> bytes:
        root, key = split_uri(uri)
        return store_at(root).read(key)

    return read
