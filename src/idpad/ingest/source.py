"""Ingests the source. Only the parts of its listing that changed are scanned.

A part is settled once all its files are recorded and none caused a notice. In the other parts the label files are
matched again, and only the images whose entry, sidecars or rows changed go further.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .. import __version__
from ..dataset.index import Index
from ..dataset.index.database import LISTING, RESCANS, SETTLED_PARTS, SOURCE
from ..files import short_digest
from ..settings import Settings
from ..storage.label_files import folder_of, is_label_file
from ..storage.store import FileInfo, Store
from .counts import IngestCounts
from .download import ingest_scan, unlabelled_expiry
from .relocation import follow_source
from .scan import Scanner, folders_of


def ingest_source(index: Index, settings: Settings, store: Store, spool: Path) -> IngestCounts:
    entries = list(store.entries())
    follow_source(index, store.url, entries)
    about_people = [index.count_blocked(), index.fact(RESCANS)]
    rules = short_digest([__version__, store.url, settings.intake.model_dump(), settings.species, about_people])
    parts = {short_digest([rules, part]): [entry.key for entry in part] for part in split_listing(entries)}
    listing = short_digest([rules, *parts])
    with index:
        index.delete_unlabelled(unlabelled_expiry(settings.intake))
    if index.fact(LISTING) == listing:
        return IngestCounts(notices=len(index.notices(SOURCE)))
    settled = parts.keys() & (index.fact(SETTLED_PARTS) or "").split()
    # If this run fails half way, a part that is then put back as it was must be scanned again.
    _record_listing(index, "", settled)
    changed = {key for part in parts.keys() - settled for key in parts[part]}
    scanner = Scanner(index, settings, strict=False, rules=rules)
    scanner.add(store, [entry for entry in entries if entry.key in changed])
    scan = scanner.scan
    scan.listed[store.url].update(store.url + key for part in settled for key in parts[part])
    counts = ingest_scan(index, settings.intake, SOURCE, scan, spool)
    settled = {part for part, keys in parts.items() if scan.noted.isdisjoint(keys)}
    _record_listing(index, "" if counts.waiting else listing, settled)
    return counts


def _record_listing(index: Index, listing: str, settled: set[str]) -> None:
    with index:
        index.set_fact(LISTING, listing)
        index.set_fact(SETTLED_PARTS, " ".join(sorted(settled)))


def split_listing(entries: Iterable[FileInfo]) -> list[list[FileInfo]]:
    """Split into each topmost folder that has a label file, with all below it, and every other folder by itself.

    A label file applies only below its own folder and a sidecar only to its image, so the parts are independent.
    """
    by_folder: dict[str, list[FileInfo]] = defaultdict(list)
    for entry in entries:
        by_folder[folder_of(entry.key)].append(entry)
    labelled = {folder for folder, own in by_folder.items() if any(is_label_file(entry.key) for entry in own)}
    parts: dict[str, list[FileInfo]] = defaultdict(list)
    for folder, own in by_folder.items():
        parts[min(labelled.intersection(folders_of(folder)), key=len, default=folder)] += own
    return list(parts.values())
