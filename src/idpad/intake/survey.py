"""Matches a store's listing with its label files, without downloading any image."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..dataset.index import Index
from ..errors import InputError
from ..files import short_digest
from ..parallel import map_threads
from ..settings import Settings
from ..stores.store import Entry, Store, StoreError
from . import label_files
from .claims import Claim, ClaimReader, Statement
from .label_files import folder_of, is_label_file, path_key

Rows = list[tuple[str, Statement]]

_LITTER = {".ds_store", "thumbs.db", "desktop.ini"}


class Offer(NamedTuple):
    store: Store
    entry: Entry
    claim: Claim
    folder: str
    """Offers with the same folder and origin make one batch."""

    @property
    def uri(self) -> str:
        return self.store.url + self.entry.key


@dataclass
class Survey:
    offers: list[Offer] = field(default_factory=list)
    listed: dict[str, set[str]] = field(default_factory=dict)
    """For each store that was listed whole, the URIs that it holds."""
    notices: list[str] = field(default_factory=list)
    """These name files, so they go to the index and never to a log."""
    noted: set[str] = field(default_factory=set)
    """The keys of the files that gave rise to them."""
    waiting: int = 0
    """Images left for a later run because their label file could not be read."""
    erased: list[tuple[str, str]] = field(default_factory=list)
    """The URI and tag of each object that was erased, or that names somebody who was."""

    def note(self, key: str, notice: str) -> None:
        self.noted.add(key)
        self.notices.append(notice)


class Surveyor:
    def __init__(self, index: Index, settings: Settings, strict: bool) -> None:
        """With `strict`, an unreadable label file is an error. Without, its images wait."""
        self.survey = Survey()
        self._index, self._settings, self._strict = index, settings, strict
        self._reader = ClaimReader(settings)
        self._erased = {name for (name,) in index.execute("SELECT name FROM erased")}

    def add(
        self,
        store: Store,
        entries: Iterable[Entry],
        *,
        flags: Sequence[Statement] = (),
        rows: Rows | None = None,
        only: set[str] | None = None,
        folders_above: Sequence[str] = (),
    ) -> None:
        """Offer the images among `entries`, or `only` some of them.

        `rows`, keyed by path from the store's root, take the place of the label files found in the store.
        """
        images, documents = self._sort(store, entries)
        if only is None:
            self.survey.listed[store.url] = {store.url + entry.key for entry in images.values()}
        statements: dict[str, list[Statement]] = defaultdict(list)
        unreadable: list[str] = []
        sidecars = [entry for entry in documents if not is_label_file(entry.key)]
        tables = [entry for entry in documents if is_label_file(entry.key)] if rows is None else []
        described = {
            name: path
            for path, entry in (images.items() if sidecars else ())
            if not self._is_erased(store.url + entry.key + entry.tag, "", "")
            for name in (path, posixpath.splitext(path)[0])
        }
        sidecars = [entry for entry in sidecars if path_key(entry.key)[:-5] in described]
        table_folders = {folder_of(path_key(entry.key)) for entry in tables}
        # The nearest statement comes first.
        for entry, found in self._read(store, sidecars + sorted(tables, key=lambda e: -len(e.key))):
            is_table = is_label_file(entry.key)
            scope = folder_of(path_key(entry.key)) if is_table else described[path_key(entry.key)[:-5]]
            if found is None:
                unreadable.append(scope)
            elif is_table:
                self._match(entry.key, _rooted(found, scope, store), images, statements, only is None)
            else:
                statements[scope] += [statement for _, statement in found]
        self._match("", rows or [], images, statements, only is None)

        for path, entry in images.items():
            if only is not None and entry.key not in only:
                continue
            if path.startswith(tuple(unreadable)):
                self.survey.waiting += 1
                continue
            folders = path.split("/")[:-1]
            origin = self._settings.intake.origins.get(folders[0] if folders else "", "production")
            claim = self._reader.combine([*flags, *statements.get(path, ())], [*folders_above, *folders], origin)
            if self._is_erased(store.url + entry.key + entry.tag, claim.subject, claim.donor):
                self.survey.erased.append((store.url + entry.key, entry.tag))
            else:
                folder = folder_of(path)
                while folder and folder not in table_folders:
                    folder = folder_of(folder[:-1])
                self.survey.offers.append(Offer(store, entry, claim, store.url + folder))

    def _sort(self, store: Store, entries: Iterable[Entry]) -> tuple[dict[str, Entry], list[Entry]]:
        images, documents = {}, []
        for entry in entries:
            name = entry.key.rpartition("/")[2].casefold()
            if name in _LITTER or name.startswith("._") or name.endswith("_$folder$"):
                continue
            if (printable := entry.key.encode(errors="replace").decode()) != entry.key:
                self.survey.note(entry.key, f"{store.url}{printable}: its name is not UTF-8; rename it")
            elif is_label_file(name) or name.endswith(".json"):
                documents.append(entry)
            elif not name.endswith(".csv"):
                # An odd key, such as a/../b.jpg, must not take another image's place or label.
                path = path_key(entry.key)
                odd = path in images or path.count("/") != entry.key.count("/")
                images[entry.key + "\0" if odd else path] = entry
        return images, documents

    def _match(
        self, key: str, rows: Rows, images: dict[str, Entry], statements: dict[str, list[Statement]], report: bool
    ) -> None:
        for path, statement in rows:
            if path in images:
                statements[path].append(statement)
            elif report and not self._is_erased("", *_people(statement)):
                self.survey.note(key, f"{statement.where}: there is no image at {path!r}")

    def _read(self, store: Store, entries: list[Entry]) -> Iterable[tuple[Entry, Rows | None]]:
        columns = self._settings.intake.columns
        suffix = short_digest(columns)
        query = "SELECT statements FROM label_files WHERE uri = ? AND tag = ?"
        known = {
            entry.key: row[0]
            for entry in entries
            if (row := self._index.execute(query, (store.url + entry.key, entry.tag + suffix)).fetchone())
        }

        def download(entry: Entry) -> Rows | InputError | StoreError:
            try:
                return label_files.read_document(store, entry, is_label_file(entry.key), columns)
            except (InputError, StoreError) as error:
                return error

        new = [entry for entry in entries if entry.key not in known]
        fresh = dict(zip(new, map_threads(download, new, "Reading labels", self._settings.intake.threads), strict=True))
        for entry in entries:
            if entry.key in known:
                yield (
                    entry,
                    [(path, Statement(*statement)) for path, statement in json.loads(known[entry.key])],
                )
            elif isinstance(rows := fresh[entry], Exception):
                if self._strict:
                    raise rows
                self.survey.note(entry.key, f"{store.url}{entry.key}: {rows}")
                yield entry, None
            else:
                # What names an erased person is read each time, and never kept.
                if not self._names_erased(store.url, entry.key, rows):
                    kept = (store.url + entry.key, entry.tag + suffix, json.dumps(rows))
                    self._index.execute("REPLACE INTO label_files VALUES (?, ?, ?)", kept)
                yield entry, rows

    def _names_erased(self, root: str, key: str, rows: Rows) -> bool:
        if not self._erased:
            return False
        return any(self._is_erased(root + folder_of(key) + path, *_people(row)) for path, row in rows)

    def _is_erased(self, uri: str, subject: str, donor: str) -> bool:
        return bool(self._erased) and any(self._index.keyed(name) in self._erased for name in (uri, subject, donor))


def _rooted(rows: Rows, folder: str, store: Store) -> Rows:
    """A label file speaks only for its own folder: a path that leaves it matches no image."""
    inside = path_key(store.url + folder) + "/"
    relative = [(path.removeprefix(inside), statement) for path, statement in rows]
    return [(folder + path, statement) for path, statement in relative]


def _people(statement: Statement) -> tuple[str, str]:
    return statement.fields.get("subject", ""), statement.fields.get("donor", "")
