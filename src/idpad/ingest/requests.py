"""Scans the files, folders and buckets given to `idpad add`."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ..dataset.columns import LABEL_COLUMNS
from ..dataset.index import Index
from ..errors import InputError
from ..settings import Settings
from ..storage.folder import FolderStore
from ..storage.label_files import TABLE_SUFFIXES, LabelFile, LabelRow, Rows, download
from ..storage.store import FileInfo, Store, StoreError, is_s3, open_store, split_uri
from .labels import LabelReader, column_names
from .matching import KeptRows, PathMatcher, keep_rows
from .scan import Scan, Scanner


@dataclass(frozen=True)
class AddRequest:
    paths: list[str]
    labels: Path | None = None
    flags: dict[str, str] = field(default_factory=dict)
    """Columns of a label file, which hold for every image."""
    rows: Rows | None = None
    """From an importer: these images alone are added, and no label file is read."""


def scan_request(index: Index, settings: Settings, request: AddRequest) -> Scan:
    flags = [LabelRow("the command's options", request.flags)] if request.flags else []
    for column, text in request.flags.items():
        LabelReader(settings).parse(column, text)
    if request.labels and not request.labels.is_file():
        raise InputError(f"--labels: there is no file {request.labels}.")
    scanner = Scanner(index, settings, strict=True)
    sheets = [path for path in request.paths if _is_label_file(Path(path))]
    for sheet in sheets:
        _scan_label_file(scanner, index, settings, Path(sheet), flags)
    for store, entries, only in _places([path for path in request.paths if path not in sheets], settings):
        rows = None
        if request.rows is not None:
            rows = scanner.match("", KeptRows(request.rows), PathMatcher({e.key: e.key for e in entries}), False)
            only = set(rows)
        elif request.labels:
            matcher = _matcher(request.labels.resolve().parent, store, entries)
            rows = scanner.match(
                str(request.labels), _read_labels(request.labels, settings, matcher), matcher, not only
            )
        # The folder's own name counts, so that `idpad add attacks/display` needs no flag.
        above = store.url.rstrip("/").split("/")[-2:]
        above = above if above[0].casefold() in ("attack", "attacks") else above[-1:]
        scanner.add(store, entries, flags=flags, rows=rows, only=only, folders_above=above)
    scan = scanner.scan
    if not scan.files and not scan.erased:
        raise InputError(" ".join(["There are no images at that path.", *scan.notices[:3]]))
    return scan


def _is_label_file(path: Path) -> bool:
    """A JSON list is an export. A JSON object is a sidecar, which `idpad add folder/*` names with its image."""
    if not path.is_file() or path.suffix.casefold() not in (*TABLE_SUFFIXES, ".json"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.casefold() != ".json" or file.read(1024).lstrip().startswith("[")


def _scan_label_file(scanner: Scanner, index: Index, settings: Settings, sheet: Path, flags: list[LabelRow]) -> None:
    """A label file given alone, as `idpad review` writes it. It can name only what the index has seen."""
    seen = {file.uri: file for file in index.present_files()}
    matcher = PathMatcher({uri: uri for uri in seen})
    kept = _read_labels(sheet, settings, matcher)
    labelled = [(matcher.find(path), path, row) for path, row in kept.rows if row.fields.keys() & {"label", "fault"}]
    unmatched = [
        f"{row.where}: {matcher.doubt(path) or f'no capture is known at {path!r}'}"
        for uri, path, row in labelled
        if not uri
    ]
    if len(unmatched) == len(labelled):
        raise InputError(
            f"No row of {sheet.name} has both a label and the whole path of a capture that this workspace knows. "
            f"For new images, run `idpad add FOLDER --labels {sheet.name}`. {''.join(unmatched[:1])}".strip()
        )
    scanner.scan.notices += unmatched
    if kept.left_out:
        scanner.scan.notices.append(f"{sheet}: {kept.left_out:,} more rows name no capture")
    by_root: dict[str, dict[FileInfo, list[LabelRow]]] = defaultdict(lambda: defaultdict(list))
    for file, row in ((seen[uri], row) for uri, _, row in labelled if uri):
        (root, key), known = split_uri(file.uri), file.corrected_labels()._asdict()
        earlier = {column: str(known[column]) for column in LABEL_COLUMNS if known[column]}
        entry = FileInfo(key, file.tag, file.size, file.modified)
        by_root[root][entry].append(LabelRow(row.where, {**earlier, **row.fields}))
    for root, by_entry in by_root.items():
        rows = {entry.key: given for entry, given in by_entry.items()}
        scanner.add(open_store(root), by_entry, flags=flags, rows=rows, only=set(rows))


def _read_labels(path: Path, settings: Settings, matcher: PathMatcher) -> KeptRows:
    store = FolderStore(path.parent)
    content = download(store, store.entry(path.name), is_table=True)
    return keep_rows(LabelFile(content, store.url + path.name, column_names(settings.intake.columns)), matcher)


def _places(paths: list[str], settings: Settings) -> list[tuple[Store, list[FileInfo], set[str] | None]]:
    places: list[tuple[Store, list[FileInfo], set[str] | None]] = []
    files: dict[Path, set[str]] = defaultdict(set)
    for path in dict.fromkeys(paths):
        if is_s3(path) or Path(path).is_dir():
            store = open_store(path, connections=settings.intake.threads)
            try:
                places.append((store, list(store.entries()), None))
            except StoreError as error:
                raise InputError(str(error)) from None
        elif Path(path).is_file():
            files[Path(path).parent].add(Path(path).name)
        else:
            raise InputError(f"There is no file or folder {path}.")
    for parent, names in files.items():
        folder = FolderStore(parent)
        places.append((folder, [folder.entry(file.name) for file in parent.iterdir() if file.is_file()], names))
    return places


def _matcher(beside: Path, store: Store, entries: list[FileInfo]) -> PathMatcher:
    """A row's path may be relative to the images, relative to the label file, or whole."""
    keys = {entry.key: entry.key for entry in entries}
    if is_s3(store.url):
        return PathMatcher(keys, [store.url], store.url)
    inside = os.path.relpath(beside, store.url) + "/"
    nearby = {key.removeprefix(inside): key for key in keys if key.startswith(inside)}
    return PathMatcher(nearby | keys, [store.url, os.path.relpath(store.url, beside) + "/"], store.url)
