"""Upper bounds on EER and BPCER_AP that stay valid with few errors or none, where resampling does not.

Each rests on one bound for the attacks and one for the bona fide, so each of those takes half the risk.
"""

import numpy as np

from .bounds import Rate, error_rate
from .operating_points import lowest_threshold
from .scores import PadScores


def rates_at(scores: PadScores, threshold: float, confidence: float) -> tuple[Rate, dict[str, Rate]]:
    """BPCER, and each species' APCER."""
    bpcer = error_rate(scores.bona_fide.scores <= threshold, scores.bona_fide.subjects, confidence)
    attacks = scores.attacks.items()
    return bpcer, {name: error_rate(s.scores > threshold, s.subjects, confidence) for name, s in attacks}


def eer_upper_bound(scores: PadScores, confidence: float = 0.95) -> float:
    """The lowest rate that the bounds on BPCER and on every APCER are within at one threshold."""

    def crossed(threshold: float) -> bool:
        bpcer, apcer = _bounds(scores, threshold, confidence)
        return bpcer >= apcer

    after = lowest_threshold(scores, crossed)
    return min(max(_bounds(scores, side, confidence)) for side in (np.nextafter(after, -np.inf), after))


def bpcer_at_upper_bound(scores: PadScores, attack_potential: int, confidence: float = 0.95) -> float:
    """The bound on BPCER where every APCER's bound is within `1 / attack_potential`; 1 if it never is."""
    threshold = lowest_threshold(scores, lambda t: _bounds(scores, t, confidence)[1] <= 1 / attack_potential)
    return _bounds(scores, threshold, confidence)[0]


def each_side(confidence: float) -> float:
    return (1 + confidence) / 2


def _bounds(scores: PadScores, threshold: float, confidence: float) -> tuple[float, float]:
    bpcer, apcer = rates_at(scores, threshold, each_side(confidence))
    return bpcer.upper, max(rate.upper for rate in apcer.values())
