"""What `idpad add` would do, from the labels and a sample of the images. Nothing is stored."""

import random
import time
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from ..dataset.index import UNLABELLED, Index
from ..files import sha256
from ..parallel import map_threads
from ..workspace import Workspace
from .decoding import MAX_BYTES, TOO_LARGE
from .ingest import COPIES
from .inspection import Facts, inspect_image
from .requests import AddRequest, survey_request
from .suite import check
from .survey import Offer

SAMPLE = 200


@dataclass(frozen=True)
class Preview:
    accepted: int
    """An estimate, as is `quarantined`, unless every new image was sampled."""
    duplicates: int
    quarantined: int
    unlabelled: int
    labels: dict[str, int]
    missing_subjects: int
    sampled: int
    quarantine_rate: float
    disk_bytes: int
    seconds: float
    notices: list[str]


def preview(workspace: Workspace, index: Index, request: AddRequest) -> Preview:
    survey = survey_request(index, workspace.settings, request)
    index.rollback()
    seen = set(index.execute("SELECT uri, tag FROM sightings WHERE state != ?", (UNLABELLED,)))
    faulty = [offer for offer in survey.offers if offer.claim.fault]
    labelled = [offer for offer in survey.offers if offer.claim.label and not offer.claim.fault]
    new = [offer for offer in labelled if (offer.uri, offer.entry.tag) not in seen]
    sample = random.Random(0).sample(new, min(SAMPLE, len(new)))
    start = time.perf_counter()
    rows = list(map_threads(_inspect, sample, "Sampling", workspace.settings.intake.threads))
    seconds = time.perf_counter() - start
    bad = copies = 0.0
    if rows:
        table = pd.DataFrame(rows).assign(fault="", labels=1.0, subjects=1.0)
        good = check(table, workspace.settings, None)["rule"] == ""
        stored = table["image"].map(
            lambda image: bool(index.execute("SELECT 1 FROM images WHERE image = ?", (image,)).fetchone())
        )
        bad, copies = float((~good).mean()), float((good & (stored | table["image"].duplicated())).mean())
    quarantined, repeats = round(bad * len(new)), round(copies * len(new))
    return Preview(
        accepted=len(new) - quarantined - repeats,
        duplicates=len(labelled) - len(new) + repeats,
        quarantined=len(faulty) + quarantined,
        unlabelled=len(survey.offers) - len(labelled) - len(faulty),
        labels=dict(Counter(offer.claim.label for offer in labelled).most_common()),
        missing_subjects=sum(not offer.claim.subject for offer in labelled),
        sampled=len(sample),
        quarantine_rate=(len(faulty) + quarantined) / max(1, len(faulty) + len(new)),
        disk_bytes=COPIES * sum(offer.entry.size for offer in new),
        seconds=seconds * len(new) / max(1, len(sample)),
        notices=survey.notices + [f"{offer.uri}: {offer.claim.fault}" for offer in faulty],
    )


def _inspect(offer: Offer) -> dict[str, object]:
    if offer.entry.size > MAX_BYTES:
        return {"image": offer.uri, "label": offer.claim.label, **Facts(TOO_LARGE)._asdict()}
    content = offer.store.read(offer.entry.key)
    return {"image": sha256(content), "label": offer.claim.label, **inspect_image(content)._asdict()}
