"""Brings the index up to date with a survey, downloading only what it has not seen."""

import json
import shutil
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from .. import __version__
from ..dataset.index import ACCEPTED, HELD, LISTING, PENDING, QUARANTINED, SETTLED_PARTS, UNLABELLED, WITHDRAWN, Index
from ..errors import IdpadError
from ..files import sha256, short_digest, write_whole
from ..parallel import map_threads
from ..stores.store import RefusedError, StoreError
from ..workspace import Workspace
from .batches import list_notices
from .claims import Claim
from .decoding import MAX_BYTES
from .parts import split_listing
from .requests import survey_source
from .survey import Offer, Survey

SOURCE, ADD = "source", "add"
COMMIT_EVERY = 500
# In the spool, in a pack, in DVC's cache, and in a remote that may be a folder on the same disk.
COPIES = 3
# With this many failures in a row the store is down, and retrying each further image would take all night.
MAX_FAILURES_IN_A_ROW = 50


@dataclass
class Tally:
    """What became of the images of one run or one `idpad add`."""

    accepted: int = 0
    duplicates: int = 0
    corrected: int = 0
    quarantined: int = 0
    unlabelled: int = 0
    waiting: int = 0
    """They or their label file could not be read. The next run tries again."""
    erased: int = 0
    notices: int = 0
    batches: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """A message for each batch that is held whole."""


class _Seen(NamedTuple):
    id: int
    tag: str
    image: str
    claim: str
    state: str
    batch: str


def ingest_source(workspace: Workspace, index: Index) -> Tally:
    settings = workspace.settings
    store = workspace.store(settings.storage.source)
    entries = list(store.entries())
    terms = short_digest([__version__, store.url, settings.intake.model_dump(), settings.species])
    parts = {short_digest([terms, part]): [entry.key for entry in part] for part in split_listing(entries)}
    listing = short_digest([terms, *parts])
    with index:
        index.execute("DELETE FROM sightings WHERE state = ? AND modified < ?", (UNLABELLED, _expiry(workspace)))
    if index.fact(LISTING) == listing:
        return Tally(notices=len(list_notices(index, SOURCE)))
    settled = parts.keys() & (index.fact(SETTLED_PARTS) or "").split()
    # Should this run fail half way, a part that is then put back as it was must not pass for settled.
    _note_surveyed(index, "", settled)
    survey = survey_source(index, settings, store, entries, skip={key for part in settled for key in parts[part]})
    tally = ingest(workspace, index, SOURCE, survey)
    if not tally.waiting:
        settled = {part for part, keys in parts.items() if survey.noted.isdisjoint(keys)}
    _note_surveyed(index, "" if tally.waiting else listing, settled)
    return tally


def _note_surveyed(index: Index, listing: str, settled: set[str]) -> None:
    with index:
        index.set_fact(LISTING, listing)
        index.set_fact(SETTLED_PARTS, " ".join(sorted(settled)))


def ingest(workspace: Workspace, index: Index, route: str, survey: Survey) -> Tally:
    for uri, tag in survey.erased:
        # An image that came in without a subject, and has now been said to show someone who was erased.
        query = "SELECT 1 FROM sightings WHERE route IN (?, ?) AND uri = ? AND tag = ?"
        if index.execute(query, (SOURCE, ADD, uri, tag)).fetchone():
            from ..dataset.erasure import Selection, commit_erasure, select

            commit_erasure(index, select(workspace, index, Selection(object=uri + tag)))
    ingestion = _Ingestion(workspace, index, route, survey)
    with index:
        if route == ADD:
            # The source's label files may say that what is added shows somebody who was erased.
            index.forget_listing()
        ingestion.forget_missing()
        wanted = [offer for offer in map(ingestion.reconcile, survey.offers) if offer]
    _check_space(workspace, sum(offer.entry.size for offer in wanted if offer.entry.size <= MAX_BYTES))
    ingestion.download(wanted)
    with index:
        index.set_fact(f"notices:{route}", json.dumps(survey.notices))
    ingestion.tally.notices = len(survey.notices)
    return ingestion.tally


class _Ingestion:
    def __init__(self, workspace: Workspace, index: Index, route: str, survey: Survey) -> None:
        self.tally = Tally(waiting=survey.waiting, erased=len(survey.erased))
        self._workspace, self._index, self._route, self._survey = workspace, index, route, survey
        self._batches: dict[tuple[str, str], str] = {}
        self._expiry = _expiry(workspace)
        self._unwanted: set[str] = set()
        query = "SELECT uri, id, tag, image, claim, state, batch FROM sightings WHERE route = ? AND present"
        self._seen = {uri: _Seen(*rest) for uri, *rest in index.execute(query, (route,))}

    def forget_missing(self) -> None:
        for root, listed in self._survey.listed.items():
            # There is one source, so what was seen under its earlier address is gone too.
            scope = "" if self._route == SOURCE else root
            for uri in [uri for uri in self._seen if uri.startswith(scope) and uri not in listed]:
                self._supersede(self._seen.pop(uri))

    def reconcile(self, offer: Offer) -> Offer | None:
        """Record what needs no download. Return the offer if it needs one."""
        seen = self._seen.get(offer.uri)
        if seen and seen.state != UNLABELLED:
            if seen.tag != offer.entry.tag:
                return offer
            self._revise(offer, seen)
        elif offer.claim.label or offer.claim.fault:
            return offer
        else:
            self._note_unlabelled(offer, seen)
        return None

    def download(self, offers: list[Offer]) -> None:
        threads, failures = self._workspace.settings.intake.threads, 0
        fetched = map_threads(self._fetch, offers, "Downloading", threads)
        with self._index:
            for count, (offer, image) in enumerate(zip(offers, fetched, strict=True), 1):
                if isinstance(image, StoreError):
                    self.tally.waiting += 1
                    self._survey.notices.append(f"{offer.uri}: {image}")
                    failures = 0 if isinstance(image, RefusedError) else failures + 1
                    if failures == MAX_FAILURES_IN_A_ROW:
                        self._index.commit()
                        raise image
                else:
                    failures = 0
                    self._record(offer, image)
                if count % COMMIT_EVERY == 0:
                    self._index.commit()
        for image in self._unwanted:
            (self._workspace.spool / image).unlink(missing_ok=True)

    def _fetch(self, offer: Offer) -> str | StoreError:
        if offer.entry.size > MAX_BYTES:
            return ""
        try:
            content = offer.store.read(offer.entry.key)
        except StoreError as error:
            return error
        image = sha256(content)
        write_whole(self._workspace.spool / image, content)
        return image

    def _record(self, offer: Offer, image: str) -> None:
        seen = self._seen.get(offer.uri)
        if seen and seen.state != UNLABELLED and seen.image == image:
            self._index.execute("UPDATE sightings SET tag = ? WHERE id = ?", (offer.entry.tag, seen.id))
            self._revise(offer, seen)
            return
        if seen:
            self._supersede(seen)
        if self._index.execute("SELECT 1 FROM erased WHERE name = ?", (self._index.keyed(image),)).fetchone():
            self._index.bar(offer.uri, offer.uri + offer.entry.tag)
            self._index.execute("DELETE FROM label_files")
            self.tally.erased += 1
        elif offer.claim.label or offer.claim.fault:
            self._insert(
                offer, image, PENDING, self._decided_batch(offer, image) or self._batch(offer), offer.entry.modified
            )
        else:
            self._note_unlabelled(offer, None)
        if image and not self._index.execute("SELECT 1 FROM sightings WHERE image = ?", (image,)).fetchone():
            self._unwanted.add(image)
        else:
            self._unwanted.discard(image)

    def _decided_batch(self, offer: Offer, image: str) -> str | None:
        """A withdrawal or a new label follows the bytes when they turn up at another address in the source."""
        query = """
            SELECT batch FROM sightings JOIN batches USING (batch)
            WHERE image = ? AND json_extract(claim, '$.label') = ? AND (standing = ? OR relabel != '')
        """
        found = self._index.execute(query, (image, offer.claim.label, WITHDRAWN)).fetchone()
        return found[0] if found and self._route == SOURCE else None

    def _revise(self, offer: Offer, seen: _Seen) -> None:
        claim = offer.claim.dump()
        # A label file that was rotated away, or a second `add` with fewer options, unsays nothing.
        if claim != seen.claim and (self._route == ADD or not offer.claim.stated):
            offer = offer._replace(claim=offer.claim.over(Claim.load(seen.claim)))
            claim = offer.claim.dump()
        if claim != seen.claim:
            # A new label is judged as part of a new batch. Any other correction stays in its old one.
            same = seen.state == ACCEPTED and Claim.load(seen.claim).label == offer.claim.label
            self._index.execute(
                "UPDATE sightings SET claim = ?, state = ?, batch = ? WHERE id = ?",
                (claim, PENDING, seen.batch if same else self._batch(offer), seen.id),
            )
            self.tally.corrected += seen.state == ACCEPTED
        elif self._route == ADD:
            self.tally.duplicates += seen.state == ACCEPTED
            self.tally.quarantined += seen.state in (QUARANTINED, HELD)

    def _note_unlabelled(self, offer: Offer, seen: _Seen | None) -> None:
        if seen and (seen.tag, seen.claim) == (offer.entry.tag, offer.claim.dump()) and self._route == SOURCE:
            return
        if seen:
            self._supersede(seen)
        self.tally.unlabelled += 1
        modified = offer.entry.modified if self._route == SOURCE else time.time()
        if modified >= self._expiry:
            self._insert(offer, "", UNLABELLED, "", modified)

    def _supersede(self, seen: _Seen) -> None:
        """The place is gone or holds other bytes. An image that entered the data set stays in it."""
        self._index.execute("UPDATE sightings SET present = 0 WHERE id = ?", (seen.id,))
        self._index.execute(
            "DELETE FROM sightings WHERE id = ? AND (image = '' OR image IN "
            "(SELECT image FROM images WHERE image = sightings.image AND damage != ''))",
            (seen.id,),
        )
        self._index.reopen_disputes("image = ?", seen.image)

    def _insert(self, offer: Offer, image: str, state: str, batch: str, modified: float) -> None:
        entry = offer.entry
        self._index.execute(
            "REPLACE INTO sightings (route, uri, tag, size, modified, image, claim, batch, state) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                self._route,
                offer.uri,
                entry.tag,
                entry.size,
                modified,
                image,
                offer.claim.dump(),
                batch,
                state,
            ),
        )

    def _batch(self, offer: Offer) -> str:
        key = (offer.folder, offer.claim.origin)
        if key not in self._batches:
            day = f"{datetime.now(UTC):%Y-%m-%d}"
            (today,) = self._index.execute("SELECT count(*) FROM batches WHERE batch LIKE ?", (f"{day}%",)).fetchone()
            self._batches[key] = batch = f"{day}-{today + 1}"
            self._index.execute("INSERT INTO batches (batch) VALUES (?)", (batch,))
            self.tally.batches.append(batch)
        return self._batches[key]


def _expiry(workspace: Workspace) -> float:
    return time.time() - workspace.settings.intake.unlabelled_days * 86400


def _check_space(workspace: Workspace, incoming: int) -> None:
    needed, free = COPIES * incoming, shutil.disk_usage(workspace.root).free
    if needed > free:
        raise IdpadError(
            f"The new images need {needed / 1e9:.1f} GB in the workspace, and {free / 1e9:.1f} GB is free. "
            "Nothing was downloaded. Free some space and run again."
        )
