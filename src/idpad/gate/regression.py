"""What the champion does right, the candidate must go on doing right."""

from collections.abc import Iterator

import numpy as np

from ..metrics.wording import counted, first_few
from ..settings import GateRules
from ..vocabulary import BONA_FIDE
from .check import Check, passed_if
from .evidence import Evidence
from .results import is_recovered, results, results_on_test, wrong
from .slices import Slice, by_chance, compare, p_values


def check_regression(evidence: Evidence, rules: GateRules) -> Iterator[Check]:
    if not evidence.champion:
        yield Check(name="regression", outcome="not_applicable", detail="There is no champion to fall behind.")
        return
    test = results_on_test(evidence)
    slices = compare(test, wrong(test, "candidate"), wrong(test, "champion"))
    chances = p_values([own.excess for own in slices])
    worse = [
        f"{own}, p = {chance:.2g}" if chance <= rules.significance else str(own)
        for own, chance in by_chance(slices, chances)
        if chance <= rules.significance or _worse_by_count(own, rules.significance / len(slices), rules)
    ]
    detail = f"The candidate is no worse than the champion on any of {counted(len(slices), 'slice')}."
    if worse:
        detail = f"The candidate is worse than the champion on {first_few(worse)}."
    yield Check(name="regression", outcome=passed_if(not worse), detail=detail, value=len(worse), limit=0)


def check_recovered(evidence: Evidence, rules: GateRules) -> Iterator[Check]:
    recovered = results(evidence, is_recovered(evidence.catalog))
    if recovered.empty:
        yield Check(name="recovered", outcome="not_applicable", detail="There are no recovered attacks.")
        return
    caught = int((~wrong(recovered, "candidate")).sum())
    detail = f"The candidate catches {caught:,} of {counted(len(recovered), 'recovered attack')}"
    if not evidence.champion:
        yield Check(name="recovered", outcome="reported", detail=f"{detail}.", value=caught)
        return
    before = int((~wrong(recovered, "champion")).sum())
    detail += f" and the champion {before:,}. That count may not fall."
    yield Check(name="recovered", outcome=passed_if(caught >= before), detail=detail, value=caught, limit=before)


def check_pinned(evidence: Evidence, rules: GateRules) -> Iterator[Check]:
    pinned = results(evidence, evidence.catalog.pinned & (evidence.catalog.label != BONA_FIDE))
    if pinned.empty:
        yield Check(name="pinned", outcome="not_applicable", detail="No attack is pinned.")
        return
    missed = pinned.index[wrong(pinned, "candidate")]
    detail = f"The candidate accepts {len(missed):,} of {counted(len(pinned), 'pinned attack')}"
    detail += f": {first_few([image[:12] for image in missed])}." if len(missed) else "."
    yield Check(name="pinned", outcome=passed_if(missed.empty), detail=detail, value=len(missed), limit=0)


def _worse_by_count(own: Slice, level: float, rules: GateRules) -> bool:
    """What the paired test is too weak to see in a small slice."""
    if own.kind == "species":
        # A species with few subjects has no limit to protect it, so it may not slip by a whole limit.
        return own.candidate_errors - own.champion_errors > rules.max_apcer * own.images
    subjects = len(own.excess)
    untestable = 0.5**subjects > level
    return untestable and np.sign(own.excess).sum() > max(1, subjects / 2)
