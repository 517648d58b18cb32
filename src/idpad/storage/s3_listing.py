"""Lists an S3 prefix, with its large folders in parallel.

A listing is divided only by `Prefix` and `Delimiter`, so it is complete whatever order a server lists its keys in.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

from .store import FileInfo

type Page = dict[str, Any]
"""An answer to ListObjectsV2."""

MAX_THREADS = 16
# Each folder costs a request. If a page of 1,000 keys spans more names than this, whole pages are cheaper.
MAX_NAMES_IN_A_PAGE = 20
MAX_FOLDERS = 5000


class Listing:
    def __init__(self, request: Callable[..., Page], root: str) -> None:
        """`request` is ListObjectsV2 on one bucket. The keys that are returned are relative to `root`."""
        self._request, self._root = request, root

    def files(self, prefix: str, threads: int) -> list[FileInfo]:
        """Every object under `prefix` but the folder markers, in order of key."""
        files: list[FileInfo] = []
        folders = [self._root + prefix]
        with ThreadPoolExecutor(min(threads, MAX_THREADS)) as pool:
            while folders:
                listed, folders = pool.map(self._list_or_divide, folders), []
                for own, below in listed:
                    files += own
                    folders += below
        return sorted(files)

    def _list_or_divide(self, prefix: str) -> tuple[list[FileInfo], list[str]]:
        """Some of the files under `prefix`, and the folders that hold all the others."""
        page = self._request(Prefix=prefix)
        names = {item["Key"].removeprefix(prefix).partition("/")[0] for item in page.get("Contents", ())}
        if page.get("IsTruncated") and len(names) <= MAX_NAMES_IN_A_PAGE and (divided := self._divide(prefix)):
            return divided
        files = self._files_in(page)
        while page.get("IsTruncated"):
            page = self._request(Prefix=prefix, ContinuationToken=page["NextContinuationToken"])
            files += self._files_in(page)
        return files, []

    def _divide(self, prefix: str) -> tuple[list[FileInfo], list[str]] | None:
        """The files and the folders directly under `prefix`. None if the folders are too many."""
        files: list[FileInfo] = []
        folders: set[str] = set()
        position: dict[str, str] = {}
        while len(folders) <= MAX_FOLDERS:
            page = self._request(Prefix=prefix, Delimiter="/", **position)
            files += self._files_in(page)
            folders.update(each["Prefix"] for each in page.get("CommonPrefixes", ()))
            if not page.get("IsTruncated"):
                # A server that tidies `a//` to `a/` would have the same folder divided for ever.
                return None if prefix in folders else (files, sorted(folders))
            position["ContinuationToken"] = page["NextContinuationToken"]
        return None

    def _files_in(self, page: Page) -> list[FileInfo]:
        return [
            FileInfo(
                item["Key"].removeprefix(self._root),
                item["ETag"],
                int(item["Size"]),
                datetime.fromisoformat(item["LastModified"]).timestamp(),
            )
            for item in page.get("Contents", ())
            if not item["Key"].endswith("/")
        ]


def read_contents(response_dict: dict[str, Any], customized_response_dict: Page, **_: object) -> None:
    """botocore's `before-parse` handler that reads a page's objects, several times faster than its general parser.

    botocore still checks the answer before this, reads the rest of the page, and decodes the keys.
    """
    if response_dict["status_code"] != 200 or not response_dict["body"]:
        return
    page = ElementTree.fromstring(response_dict["body"])
    namespace = page.tag[: page.tag.find("}") + 1]
    contents, key, tag, size, time = (namespace + name for name in ("Contents", "Key", "ETag", "Size", "LastModified"))
    customized_response_dict["Contents"] = [
        {
            "Key": item.findtext(key),
            "ETag": item.findtext(tag),
            "Size": item.findtext(size),
            "LastModified": item.findtext(time),
        }
        for item in page.iter(contents)
    ]
    page[:] = [element for element in page if element.tag != contents]
    response_dict["body"] = ElementTree.tostring(page)
