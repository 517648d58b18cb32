"""A batch of attacks labelled bona fide poisons the test split too, so only the champion can expose it."""

from collections.abc import Iterator

import pandas as pd

from ..dataset.catalog import TEST, among
from ..metrics import Rate
from ..metrics.wording import counted, percent
from ..settings import GateRules
from ..vocabulary import BONA_FIDE
from .check import Check
from .evidence import Champion, Evidence
from .results import is_of_new_type, iso_rate, was_bona_fide

FAR_ABOVE = 2
SMALL_BATCH = 10


def check_labels(evidence: Evidence, rules: GateRules) -> Iterator[Check]:
    champion = evidence.champion
    if not champion:
        yield Check(name="labels", outcome="not_applicable", detail="There is no champion to vet new labels.")
        return
    images = evidence.catalog[evidence.catalog.label == BONA_FIDE]
    images = images.assign(champion=champion.scores["score"].reindex(images.index).astype(float))
    settled = was_bona_fide(images, champion)
    usual = iso_rate(images[settled & (images.split == TEST)], "champion", rules.confidence, by="group")
    limit = max(rules.max_bpcer, FAR_ABOVE * usual.value if usual else 0)
    usually = f"it usually rejects {percent(usual.value)}" if usual else f"the limit is {percent(limit)}"

    unvetted = images[~settled & ~images.confirmed]
    batches = dict(list(unvetted.groupby("batch")))
    for batch, own in batches.items():
        _require_scores(str(batch), own, champion)
    # One label file for each session makes batches that are each too small to doubt.
    small = unvetted[unvetted.groupby("batch").group.transform("nunique") < SMALL_BATCH]
    lots = [*batches.values(), *([small] if small.batch.nunique() > 1 else [])]
    confidence = 1 - rules.significance / max(len(lots), 1)
    holds, highest = [], 0.0
    for own in lots:
        if rate := iso_rate(own[~is_of_new_type(own, champion)], "champion", confidence, by="group"):
            highest = max(highest, rate.lower)
            if rate.lower > limit:
                holds.append(_doubt(own, rate, usually))
    fine = "The champion rejects no new bona fide batch far more often than usual."
    yield Check(
        name="labels",
        outcome="failed" if holds else "passed",
        detail=" ".join(holds) or fine,
        value=highest,
        limit=limit,
        unit="rate",
    )


def _doubt(images: pd.DataFrame, rate: Rate, usually: str) -> str:
    subject, batch = f"Batch {images.batch.iloc[0]} is", images.batch.iloc[0]
    if images.batch.nunique() > 1:
        doubted = ", ".join(sorted(set(images.batch[images.champion <= 0])))
        subject, batch = f"A set of small batches ({doubted}) is", "BATCH"
    return (
        f"{subject} labelled bona fide, but the champion takes {rate.errors:,} of "
        f"{counted(rate.presentations, 'image')} from it ({percent(rate.value)}) for attacks, "
        f"where {usually}. They may be mislabelled attacks. Look at them, then run "
        f"`idpad withdraw {batch}` if so, or `idpad confirm {batch}` if the labels are right."
    )


def _require_scores(batch: str, images: pd.DataFrame, champion: Champion) -> None:
    if not among(images.index, champion.scores.index).any() and not is_of_new_type(images, champion).all():
        raise LookupError(f"the champion scored no image of batch {batch}")
