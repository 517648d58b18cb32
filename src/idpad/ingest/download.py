"""Updates the index from a scan, and downloads the labelled images that it has not seen."""

import time
from datetime import UTC, datetime
from pathlib import Path

from ..dataset.columns import ImageLabels
from ..dataset.index import Index
from ..dataset.index.database import ACCEPTED, ADD, HELD, PENDING, QUARANTINED, SOURCE, UNLABELLED
from ..dataset.index.erasures import size_mark
from ..dataset.index.source_files import IndexedFile
from ..dataset.spool import add_to_spool
from ..files import sha256
from ..imaging.decoding import MAX_BYTES
from ..parallel import map_threads
from ..settings import Intake
from ..storage.store import RefusedError, StoreError
from ..vocabulary import BONA_FIDE
from .budget import FILE_BYTES
from .corrections import correct, correct_copies, corrections_left
from .counts import IngestCounts
from .erased import extend_erasures
from .people import rescan_for_hashes
from .scan import Scan, SourceFile
from .space import files_that_fit, room_for

COMMIT_EVERY = 500
# With this many failures in a row the store is down, and retrying each further image would take all night.
MAX_FAILURES_IN_A_ROW = 50
NO_MEMORY = "there was not enough memory to read it; free some, and the next run tries again"


def ingest_scan(index: Index, settings: Intake, route: str, scan: Scan, spool: Path) -> IngestCounts:
    """Downloaded images wait in `spool` until they are packed."""
    extend_erasures(index, scan.erased, settings.threads)
    ingestion = _Ingestion(index, settings, route, scan, spool)
    with index:
        if route == ADD:
            # The source's label files may say that what is added shows somebody who was erased.
            index.forget_listing()
        rescan_for_hashes(index, (file.labels for file in scan.files))
        ingestion.forget_missing()
        wanted = []
        for file in scan.files:
            if to_download := ingestion.reconcile(file):
                wanted.append(to_download)
            else:
                index.set_scan_digest(route, file.uri, file.digest)
    ingestion.download(fitting := files_that_fit(spool.parent, wanted))
    ingestion.counts.waiting += len(wanted) - len(fitting)
    ingestion.counts.room_needed = room_for(wanted) - room_for(fitting)
    scan.noted |= {file.entry.key for file in wanted} - {file.entry.key for file in fitting}
    with index:
        index.set_notices(route, scan.notices)
    ingestion.counts.notices = len(scan.notices)
    return ingestion.counts


class _Ingestion:
    def __init__(self, index: Index, settings: Intake, route: str, scan: Scan, spool: Path) -> None:
        self.counts = IngestCounts(waiting=scan.waiting, erased=len(scan.erased))
        self._index, self._settings, self._route, self._scan, self._spool = index, settings, route, scan, spool
        self._batches: dict[tuple[str, str], str] = {}
        self._unwanted: set[str] = set()
        uris = [file.uri for file in scan.files]
        self._seen = {file.uri: file for file in index.present_at(route, uris)}
        originals = index.present_at(SOURCE, uris) if route == ADD else []
        self._in_source = {file.uri + file.tag: file for file in originals if file.image}

    def forget_missing(self) -> None:
        unlisted = tuple(f"{uri}/" for uri in self._scan.unlisted)
        present = self._index.present_uris(self._route)
        missing: set[str] = set()
        for root, listed in self._scan.listed.items():
            # There is one source, so what was seen under its earlier address is gone too.
            scope = "" if self._route == SOURCE else root
            missing.update(uri for uri in present if uri not in listed and uri.startswith(scope))
        for file in self._index.present_at(self._route, missing):
            if f"{file.uri}/".startswith(unlisted):
                self.counts.waiting += file.state != UNLABELLED
            else:
                self._index.mark_gone(file)
                self._seen.pop(file.uri, None)

    def reconcile(self, file: SourceFile) -> SourceFile | None:
        """Record what needs no download. Return the file if it needs one."""
        seen = self._seen.get(file.uri)
        original = self._in_source.get(file.uri + file.entry.tag)
        if original and file.labels.label == BONA_FIDE:
            # A new label alone must not turn a recovered or pinned attack into a bona fide image.
            known = original.corrected_labels()
            values = {"origin": known.origin, "pinned": known.pinned} | file.labels.given_values()
            file = file._replace(labels=file.labels.corrected(values))
        if seen and seen.state != UNLABELLED:
            if seen.tag != file.entry.tag:
                return file
            self._revise(file, seen)
        elif original and file.labels.only_corrects():
            self._correct_original(file, original)
        elif file.is_labelled or self._may_be_erased(file, seen):
            return file
        else:
            self._note_unlabelled(file, seen)
        return None

    def download(self, files: list[SourceFile]) -> None:
        threads, failures = self._settings.threads, 0
        fetched = map_threads(self._fetch, files, "Downloading", threads)
        with self._index:
            for count, (file, image) in enumerate(zip(files, fetched, strict=True), 1):
                if isinstance(image, StoreError):
                    self.counts.waiting += 1
                    self._scan.note(file.entry.key, f"{file.uri}: {image}")
                    failures = 0 if isinstance(image, RefusedError) else failures + 1
                    if failures == MAX_FAILURES_IN_A_ROW:
                        self._index.commit()
                        raise image
                else:
                    failures = 0
                    self._record(file, image)
                    self._index.set_scan_digest(self._route, file.uri, file.digest)
                if count % COMMIT_EVERY == 0:
                    self._index.commit()
        for image in self._unwanted:
            (self._spool / image).unlink(missing_ok=True)

    def _fetch(self, file: SourceFile) -> str | StoreError:
        if file.entry.size > MAX_BYTES:
            return ""
        with FILE_BYTES.spend(file.entry.size):
            try:
                content = file.store.read(file.entry.key)
            except StoreError as error:
                return error
            except MemoryError:
                return RefusedError(NO_MEMORY)
            image = sha256(content)
            if file.is_labelled:
                add_to_spool(self._spool, image, content)
        return image

    def _may_be_erased(self, file: SourceFile, seen: IndexedFile | None) -> bool:
        """Whether an unlabelled capture is new and has the size of an erased image."""
        is_new = not seen or seen.tag != file.entry.tag
        return is_new and self._is_recent(file) and self._index.is_blocked(size_mark(file.entry.size))

    def _is_recent(self, file: SourceFile) -> bool:
        return self._route == ADD or file.entry.modified >= unlabelled_expiry(self._settings)

    def _record(self, file: SourceFile, image: str) -> None:
        seen = self._seen.get(file.uri)
        if seen and seen.state != UNLABELLED and seen.image == image:
            self._index.update_file(seen, tag=file.entry.tag)
            self._revise(file, seen)
            return
        if seen:
            self._index.mark_gone(seen)
        if self._index.is_blocked(image):
            self._index.block(file.uri, file.uri + file.entry.tag)
            self.counts.erased += 1
        elif moved := self._moved_from(file, image):
            self._index.update_file(moved, uri=file.uri, tag=file.entry.tag, present=True)
            self.counts.duplicates += moved.state == ACCEPTED
        elif file.is_labelled:
            self._correct_copies(file, image)
            # A withdrawal or a new label still applies when the image appears at another address in the source.
            corrected = self._route == SOURCE and self._index.corrected_batch(image, file.labels.label)
            self._insert(file, image, PENDING, corrected or self._batch(file), file.entry.modified)
        else:
            self._note_unlabelled(file, None)
        if image and not self._index.states_of(image):
            self._unwanted.add(image)
        else:
            self._unwanted.discard(image)

    def _moved_from(self, file: SourceFile, image: str) -> IndexedFile | None:
        """The file that left the source with these bytes and labels. It keeps its batch and its corrections."""
        others = self._index.files_of(image) if self._route == SOURCE else []
        gone = (other for other in others if other.route == SOURCE and not other.present)
        return next((other for other in gone if other.labels == file.labels.dump()), None)

    def _revise(self, file: SourceFile, seen: IndexedFile) -> None:
        labels, corrected = file.labels, False
        # Repeating an `add` with fewer options, or deleting a label file, removes no label.
        if self._route == ADD:
            earlier = seen.corrected_labels()
            labels = (labels if "origin" in labels.given else labels._replace(origin=earlier.origin)).over(earlier)
            corrected = self._correct_copies(file._replace(labels=labels), seen.image)
        elif not labels.stated and labels.dump() != seen.labels:
            labels = labels.over(ImageLabels.load(seen.labels))
        if labels.dump() != seen.labels or corrected:
            # A new label is judged as part of a new batch. Any other correction stays in its old one.
            same = seen.state == ACCEPTED and ImageLabels.load(seen.labels).label == labels.label
            batch = seen.batch if same else self._batch(file._replace(labels=labels))
            corrections = corrections_left(seen, labels) if self._route == SOURCE else "{}"
            self._index.update_file(seen, labels=labels.dump(), corrections=corrections, state=PENDING, batch=batch)
            self.counts.corrected += seen.state == ACCEPTED and not corrected
        elif self._route == ADD:
            self._count_known(seen)

    def _correct_original(self, file: SourceFile, original: IndexedFile) -> None:
        """An `add` that gives no label to a file of the source changes that file's other values, and makes no batch."""
        changed = correct(self._index, original, file.labels.given_values())
        if correct_copies(self._index, original.image, file.uri, file.labels._replace(fault="")) or changed:
            self.counts.corrected += 1
        else:
            self._count_known(original)

    def _correct_copies(self, file: SourceFile, image: str) -> bool:
        changed = self._route == ADD and correct_copies(self._index, image, file.uri, file.labels)
        self.counts.corrected += changed
        return changed

    def _count_known(self, file: IndexedFile) -> None:
        self.counts.duplicates += file.state == ACCEPTED
        self.counts.quarantined += file.state in (QUARANTINED, HELD)

    def _note_unlabelled(self, file: SourceFile, seen: IndexedFile | None) -> None:
        if seen and (seen.tag, seen.labels) == (file.entry.tag, file.labels.dump()) and self._route == SOURCE:
            return
        if seen:
            self._index.mark_gone(seen)
        self.counts.unlabelled += 1
        if self._is_recent(file):
            self._insert(file, "", UNLABELLED, "", file.entry.modified if self._route == SOURCE else time.time())

    def _insert(self, file: SourceFile, image: str, state: str, batch: str, modified: float) -> None:
        tag, size, labels = file.entry.tag, file.entry.size, file.labels.dump()
        self._index.add_file(IndexedFile(self._route, file.uri, tag, size, modified, image, labels, batch, state))

    def _batch(self, file: SourceFile) -> str:
        key = (file.folder, file.labels.origin)
        if key not in self._batches:
            self._batches[key] = self._index.new_batch(f"{datetime.now(UTC):%Y-%m-%d}")
            self.counts.batches.append(self._batches[key])
        return self._batches[key]


def unlabelled_expiry(settings: Intake) -> float:
    return time.time() - settings.unlabelled_days * 86400
