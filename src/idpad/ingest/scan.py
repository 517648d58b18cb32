"""Matches a store's listing with its label files, without downloading any image."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..dataset.columns import ImageLabels
from ..dataset.index import Index
from ..dataset.index.erasures import size_mark
from ..dataset.index.source_files import Reference
from ..files import sha256
from ..settings import Settings
from ..storage.label_files import TABLE_SUFFIXES, LabelRow, folder_of, is_label_file
from ..storage.store import FileInfo, Store
from .documents import DocumentReader
from .labels import LabelReader
from .matching import KeptRows, PathMatcher
from .people import People

_IGNORED_NAMES = {".ds_store", "thumbs.db", "desktop.ini"}


class SourceFile(NamedTuple):
    store: Store
    entry: FileInfo
    labels: ImageLabels
    folder: str
    """Files with the same folder and origin make one batch."""
    digest: str = ""
    """Of all that its labels were made from. With "" they are made again by the next scan of its part."""

    @property
    def uri(self) -> str:
        return self.store.url + self.entry.key

    @property
    def is_labelled(self) -> bool:
        """A faulty label counts: its image is downloaded, and quarantined with the reason."""
        return bool(self.labels.label or self.labels.fault)


@dataclass
class Scan:
    files: list[SourceFile] = field(default_factory=list)
    listed: dict[str, set[str]] = field(default_factory=dict)
    """For each store that was listed whole, the URIs that it holds."""
    unlisted: list[str] = field(default_factory=list)
    """The URIs of links and folders that could not be listed."""
    notices: list[str] = field(default_factory=list)
    """These name files, so they go to the index and never to a log."""
    noted: set[str] = field(default_factory=set)
    """The keys of the files that caused them, and of the images that a later run must download."""
    waiting: int = 0
    """Images left for a later run because their label file could not be read."""
    erased: list[Reference] = field(default_factory=list)
    """Each object that was erased, or that names somebody who was."""

    def note(self, key: str, notice: str) -> None:
        self.noted.add(key)
        self.notices.append(notice)


class Scanner:
    def __init__(self, index: Index, settings: Settings, strict: bool, rules: str = "") -> None:
        """With `strict`, an unreadable label file is an error. Without, its images wait.

        `rules` is a digest of the settings and the erasures. With it, the files of the source that the index recorded
        under the same rules, from the same entry, sidecars and rows, are left out of the scan's `files`.
        """
        self.scan = Scan()
        self._index, self._settings, self._strict, self._rules = index, settings, strict, rules
        self._reader, self._people = LabelReader(settings), People(index)
        self._documents = DocumentReader(index, settings.intake, self._people)

    def add(
        self,
        store: Store,
        entries: Iterable[FileInfo],
        *,
        flags: Sequence[LabelRow] = (),
        rows: dict[str, list[LabelRow]] | None = None,
        only: set[str] | None = None,
        folders_above: Sequence[str] = (),
    ) -> None:
        """Add the images among `entries`, or `only` some of them.

        `rows`, by each image's key, take the place of the label files found in the store.
        """
        images, documents = self._sort(store, entries)
        if only is None:
            self.scan.listed[store.url] = {store.url + key for key in images}
        sidecars = self._sidecars_of(store, [entry for entry in documents if not is_label_file(entry.key)], images)
        tables = [entry for entry in documents if is_label_file(entry.key)] if rows is None else []
        label_rows: dict[str, list[LabelRow]] = defaultdict(list, rows or {})
        unreadable = self._read_tables(store, tables, images, label_rows, only is None)
        table_folders = {folder_of(entry.key) for entry in tables}

        digests = dict.fromkeys((key for key in images if only is None or key in only), "")
        if self._rules:
            digests = self._changed(store, images, sidecars, label_rows, unreadable)
        unreadable |= self._read_sidecars(store, {key: sidecars[key] for key in digests if key in sidecars}, label_rows)
        for key, digest in digests.items():
            if key in unreadable:
                self.scan.waiting += 1
                continue
            entry, folders = images[key], unicodedata.normalize("NFC", key).split("/")[:-1]
            origin = self._settings.intake.origins.get(folders[0] if folders else "", "production")
            labels = self._reader.combine([*flags, *label_rows.get(key, ())], [*folders_above, *folders], origin)
            labels = self._people.with_ids(labels)
            if self._is_erased(store, entry) or self._people.any_erased(labels.subject, labels.donor):
                self.scan.erased.append(Reference(store.url + key, entry.tag, entry.size))
            else:
                folder = next((each for each in folders_of(key) if each in table_folders), "")
                # A fault names its row's line, which the digest leaves out so that rows may move.
                self.scan.files.append(
                    SourceFile(store, entry, labels, store.url + folder, "" if labels.fault else digest)
                )

    def _changed(
        self,
        store: Store,
        images: dict[str, FileInfo],
        sidecars: dict[str, list[FileInfo]],
        label_rows: dict[str, list[LabelRow]],
        unreadable: set[str],
    ) -> dict[str, str]:
        """The digest of each image that is `unreadable`, or that the index has not recorded with that digest."""
        recorded = self._index.scan_digests([store.url + key for key in images])
        digests = {
            key: sha256(
                ascii(
                    (self._rules, entry[:], sidecars.get(key), [row.fields for row in label_rows.get(key, ())])
                ).encode()
            )[:16]
            for key, entry in images.items()
        }
        return {key: digest for key, digest in digests.items() if digest not in recorded or key in unreadable}

    def match(self, name: str, kept: KeptRows, matcher: PathMatcher, report: bool) -> dict[str, list[LabelRow]]:
        """The rows of the label file `name`, by each image's key. With `report`, the others become notices."""
        matched = defaultdict(list)
        for path, row in kept.rows:
            if key := matcher.find(path):
                matched[key].append(row)
            elif report and not self._people.names_erased(row):
                self.scan.note(name, f"{row.where}: {matcher.doubt(path) or f'there is no image at {path.strip()!r}'}")
        if report and kept.left_out:
            self.scan.note(name, f"{name}: {kept.left_out:,} more rows name no image")
        return matched

    def _sort(self, store: Store, entries: Iterable[FileInfo]) -> tuple[dict[str, FileInfo], list[FileInfo]]:
        images, documents = {}, []
        for entry in entries:
            name = entry.key.rpartition("/")[2].casefold()
            if name in _IGNORED_NAMES or name.startswith("._") or name.endswith("_$folder$"):
                continue
            if (printable := entry.key.encode(errors="replace").decode()) != entry.key:
                self.scan.note(entry.key, f"{store.url}{printable}: its name is not UTF-8; rename it")
            elif is_label_file(name) or name.endswith(".json"):
                documents.append(entry)
            elif entry.problem:
                self.scan.unlisted.append(uri := store.url + entry.key)
                self.scan.note(entry.key, f"{uri}: passed over ({entry.problem}); fix its rights or its link")
            elif not name.endswith(TABLE_SUFFIXES):
                images[entry.key] = entry
        return images, documents

    def _sidecars_of(
        self, store: Store, sidecars: list[FileInfo], images: dict[str, FileInfo]
    ) -> dict[str, list[FileInfo]]:
        """The sidecars of each image that has any. A sidecar applies only in its own folder."""
        names: dict[str, dict[str, str]] = {folder_of(entry.key): {} for entry in sidecars}
        for key, entry in images.items() if sidecars else ():
            if (own := names.get(folder_of(key))) is not None and not self._is_erased(store, entry):
                own[key] = own[posixpath.splitext(key)[0]] = key
        matchers = {folder: PathMatcher(own) for folder, own in names.items()}
        found = defaultdict(list)
        for entry in sidecars:
            if described := matchers[folder_of(entry.key)].find(entry.key.rpartition(".")[0]):
                found[described].append(entry)
        return found

    def _read_sidecars(
        self, store: Store, sidecars: dict[str, list[FileInfo]], label_rows: dict[str, list[LabelRow]]
    ) -> set[str]:
        """Put their rows first in `label_rows`, and return the keys of the images whose sidecar cannot be read."""
        described = {entry: key for key, own in sidecars.items() for entry in reversed(own)}
        unreadable, no_paths = set(), PathMatcher({})
        for entry, _, found in self._documents.read(store, list(described), lambda _: no_paths):
            key = described[entry]
            if isinstance(found, Exception):
                self._note_unreadable(store, entry, found)
                unreadable.add(key)
            else:
                label_rows[key] = [*(row for _, row in found.rows), *label_rows[key]]
        return unreadable

    def _read_tables(
        self,
        store: Store,
        tables: list[FileInfo],
        images: dict[str, FileInfo],
        label_rows: dict[str, list[LabelRow]],
        report: bool,
    ) -> set[str]:
        """Add to `label_rows`, and return the keys of the images under a label file that cannot be read.

        A label file applies only below its own folder, and the nearest comes first.
        """
        below: dict[str, list[str]] = {folder_of(entry.key): [] for entry in tables}
        for key in images if tables else ():
            for folder in below.keys() & folders_of(key):
                below[folder].append(key)

        def matcher_of(entry: FileInfo) -> PathMatcher:
            folder = folder_of(entry.key)
            return PathMatcher(
                {key.removeprefix(folder): key for key in below[folder]}, [store.url + folder], store.url
            )

        unreadable = set()
        nearest_first = sorted(tables, key=lambda entry: -entry.key.count("/"))
        for entry, matcher, found in self._documents.read(store, nearest_first, matcher_of):
            if isinstance(found, Exception):
                self._note_unreadable(store, entry, found)
                unreadable.update(below[folder_of(entry.key)])
            else:
                for key, rows in self.match(entry.key, found, matcher, report).items():
                    label_rows[key] += rows
        return unreadable

    def _note_unreadable(self, store: Store, entry: FileInfo, error: Exception) -> None:
        if self._strict:
            raise error
        self.scan.note(entry.key, f"{store.url}{entry.key}: {error}")

    def _is_erased(self, store: Store, entry: FileInfo) -> bool:
        uri = store.url + entry.key
        return self._people.any_erased(uri + entry.tag, size_mark(entry.size, uri))


def folders_of(key: str) -> Iterator[str]:
    """The folders that hold `key`, from the nearest to the store's root, which is ""."""
    while key := folder_of(key):
        yield key
        key = key[:-1]
    yield ""
