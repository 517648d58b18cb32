"""EER, BPCER_AP and the DET curve. Tied scores move together, so every point is one a threshold gives."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from .scores import Floats, PadScores

ATTACK_POTENTIALS = (10, 20, 50, 100, 200, 500, 1000, 10000)


@dataclass(frozen=True)
class OperatingPoint:
    value: float
    threshold: float
    species: str
    """The worst one at the threshold."""
    resolved: bool
    """False if some class has too few subjects for one error to be as small as the rate in question."""


@dataclass(frozen=True)
class Det:
    """From accepting everything to rejecting everything. Each array has shape (points,)."""

    thresholds: Floats
    apcer: Floats
    bpcer: Floats


def bpcer_at(scores: PadScores, attack_potential: int) -> OperatingPoint:
    """BPCER_AP: the lowest BPCER at which every species has `APCER <= 1 / attack_potential`."""
    if attack_potential < 2:
        raise InputError(f"The attack potential must be 2 or more, not {attack_potential}.")
    must_reject = {name: s.scores[-(len(s) // attack_potential) - 1] for name, s in scores.attacks.items()}
    species = max(must_reject, key=must_reject.__getitem__)
    threshold = _middle_of_gap(scores, must_reject[species])
    resolved = all(sample.subject_count >= attack_potential for sample in scores.attacks.values())
    return OperatingPoint(float(scores.bpcer(threshold)), threshold, species, resolved)


def eer(scores: PadScores) -> OperatingPoint:
    """Where BPCER crosses the worst species' APCER, linear between the two adjacent operating points.

    The threshold is that of whichever of the two has its rates closer together.
    """
    after = lowest_threshold(scores, lambda threshold: scores.bpcer(threshold) >= scores.apcer(threshold))
    rejected = [(s, s.rejected(after, "left")) for s in scores.classes.values()]
    apcer_before = max((len(s) - count) / len(s) for s, count in rejected[1:])
    bpcer_before = rejected[0][1] / len(scores.bona_fide)
    apcer_after, bpcer_after = scores.apcer(after), scores.bpcer(after)
    value = float(crossing(apcer_before, bpcer_before, apcer_after, bpcer_after))

    lower = [s.scores[count - 1] for s, count in rejected if count]
    nearer = max(lower) if lower and apcer_before - bpcer_before < bpcer_after - apcer_after else after
    threshold = _middle_of_gap(scores, nearer)
    rates = scores.apcer_per_species(threshold)
    resolved = all(sample.subject_count * value >= 1 - 1e-9 for sample in scores.classes.values())
    return OperatingPoint(value, threshold, max(rates, key=rates.__getitem__), resolved)


def eer_per_species(scores: PadScores) -> dict[str, float]:
    return {species: eer(scores.only(species)).value for species in scores.attacks}


def av_rank(scores: PadScores) -> float:
    """0.2 BPCER10 + 0.3 BPCER20 + 0.5 BPCER100."""
    weights = {10: 0.2, 20: 0.3, 100: 0.5}
    return sum(weight * bpcer_at(scores, potential).value for potential, weight in weights.items())


def det_curve(scores: PadScores) -> Det:
    """Every operating point, with the worst species' APCER. `scores.only(species)` gives one species'."""
    thresholds = scores.distinct_scores()
    if thresholds[0] > -np.inf:
        thresholds = np.append(-np.inf, thresholds)
    return Det(thresholds, scores.apcer(thresholds), scores.bpcer(thresholds))


def crossing(apcer_before: Any, bpcer_before: Any, apcer_after: Any, bpcer_after: Any) -> Any:
    """Where the line from a point with APCER > BPCER to one with APCER <= BPCER has the two equal."""
    above, below = apcer_before - bpcer_before, bpcer_after - apcer_after
    return bpcer_before + (bpcer_after - bpcer_before) * above / (above + below)


def lowest_threshold(scores: PadScores, reached: Callable[[float], bool]) -> float:
    """The lowest score at which `reached` holds, or infinity. It must hold at every higher one too."""
    lowest = np.inf
    for sample in scores.classes.values():
        position = bisect_left(sample.scores, True, key=reached)
        if position < len(sample):
            lowest = min(lowest, sample.scores[position])
    return float(lowest)


def _middle_of_gap(scores: PadScores, score: float) -> float:
    """A threshold with the same rates as `score`, as far as it can be from the scores on either side."""
    higher = [s.scores[count] for s in scores.classes.values() if (count := s.rejected(score)) < len(s)]
    return between(float(score), float(min(higher, default=np.inf)))


def between(low: float, high: float) -> float:
    """The middle of [low, high), or `low` where infinity or rounding leaves no middle."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
