"""Finds images from the paths that Label Studio gives them: uploads, local files and cloud storage."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from ..storage.label_files import path_key
from ..storage.store import is_s3, split_uri

STARTS = ("/data/upload/", "/data/local-files/", "s3://", "gs://", "azure-blob://", "http://", "https://")
_UPLOAD = re.compile(r"(?:^|/)data/upload/\d+/(?P<stored>[0-9a-f]{8}-(?P<name>[^/]+))$")


class ForeignPaths:
    def __init__(self, root: str, keys: Mapping[str, str]) -> None:
        """`keys` gives the key for each path that a label file may write. An image is at `root` + its key."""
        self._root, self._keys = root, keys
        self._own_bucket = split_uri(root)[0] if is_s3(root) else None

    def is_foreign(self, path: str) -> bool:
        # In the images' own bucket a URL is exact, so another URL is another image.
        return path.startswith(STARTS) and not (self._own_bucket and path.startswith(self._own_bucket))

    def may_fit(self, path: str) -> bool:
        return self.is_foreign(path) and bool(self._surely(path) or self._moved(path))

    def resolve(self, paths: Iterable[str], others_matched: bool) -> dict[str, list[str]]:
        """The keys that each of one file's paths may name. With more or fewer than one, it is ambiguous.

        The images may have been in a folder of another name, as in a container. That is assumed only if no path of
        the file fits as it is, and all start with one such folder.
        """
        found = {path: self._surely(path) for path in paths}
        if others_matched or any(found.values()):
            return {path: keys for path, keys in found.items() if keys}
        moved = {path: fit for path in found if (fit := self._moved(path))}
        folders = {folder for folder, _ in moved.values()}
        is_renamed = len(folders) == 1 and not self._lies_nearby(*folders)
        return {path: [key] if is_renamed else [] for path, (_, key) in moved.items()}

    def _lies_nearby(self, folder: str) -> bool:
        """Whether a folder of this name is beside the images' own. The file is then about that one."""
        root, name = Path(self._root), Path(folder).name
        return root.is_absolute() and name not in ("", root.name) and (root.parent / name).is_dir()

    def _surely(self, path: str) -> list[str]:
        """An upload keeps only its file's name. Any other path must be the end of the image's whole path."""
        if upload := _UPLOAD.search(place := _place(path)):
            return self._by_name.get(upload["stored"]) or self._by_name.get(upload["name"], [])
        return self._by_ending.get(place, [])

    def _moved(self, path: str) -> tuple[str, str] | None:
        """The folder that comes before the longest key that the path ends with, and that key."""
        place = _place(path)
        endings = (ending for ending in _endings(place) if ending in self._by_key)
        return next(((place.removesuffix(ending), self._by_key[ending]) for ending in endings), None)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {path_key(name): key for name, key in self._keys.items()}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for key in sorted(set(self._keys.values())):
            # Django, which stores the uploads, changes a name in this way.
            name = path_key(posixpath.basename(key)).replace(" ", "_")
            found[re.sub(r"[^-\w.]", "", name)].append(key)
        return found

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for key in sorted(set(self._keys.values())):
            for ending in _endings(path_key((self._root + key).removeprefix("s3://"))):
                found[ending].append(key)
        return found


def _place(path: str) -> str:
    """The path without its scheme, its server and its URL encoding. A bucket's name stays."""
    if not path.startswith(("/", "http")):
        return path_key(path.partition("://")[2])
    try:
        url = urlsplit(path.strip())
    except ValueError:
        return path
    local = parse_qs(url.query).get("d") if url.path.endswith("/data/local-files/") else None
    return path_key(local[0] if local else unquote(url.path)).lstrip("/")


def _endings(path: str) -> Iterator[str]:
    """`a/b/c`, `b/c` and `c`."""
    while path:
        yield (path := path.lstrip("/"))
        path = path.partition("/")[2]
