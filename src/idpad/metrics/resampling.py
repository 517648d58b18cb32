"""The bootstrap of EER and BPCER_AP, resampling each class on its own.

An operating point is found by bisection, which asks how many resampled scores lie below some twenty
thresholds. Given the counts at both ends of a range, the count at its middle is binomial. Drawing those
counts alone gives exactly the bootstrap's distribution without ever building a resample.
"""

from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from .operating_points import crossing
from .scores import Flags, Floats, Integers, PadScores, Sample

# Resampling by subject keeps a running count for each resample and score: this many at a time.
CELLS = 4_000_000


def resampled_points(
    scores: PadScores, attack_potentials: Sequence[int] = (), resamples: int = 1000, seed: int = 0
) -> dict[str, Floats]:
    """`eer`, and `bpcer10` and so on for each attack potential. Each has shape (resamples,).

    Each has the bootstrap's distribution on its own; entries at one position need not share a resample.
    """
    if resamples < 1:
        raise InputError(f"There must be at least one resample, not {resamples}.")
    rng, thresholds, samples = np.random.default_rng(seed), scores.distinct_scores(), scores.classes.values()
    step = max(1, CELLS // (1 + sum(len(sample) for sample in samples if sample.subjects is not None)))
    found = []
    for start in range(0, resamples, step):
        brackets = [_Bracket(sample, min(step, resamples - start), rng) for sample in samples]
        points = {"eer": crossing(*_search(brackets, thresholds, None))}
        found.append(points | {f"bpcer{ap}": _search(brackets, thresholds, 1 / ap)[-1] for ap in attack_potentials})
    return {name: np.concatenate([points[name] for points in found]) for name in found[0]}


class _Bracket:
    """One class in many resamples at once: how many draws lie below each end of the range searched."""

    def __init__(self, sample: Sample, resamples: int, rng: np.random.Generator) -> None:
        self.sample, self.rng = sample, rng
        self.running = None if sample.subjects is None else _running_counts(sample.subjects, resamples, rng)
        self.total = np.full(resamples, len(sample)) if self.running is None else self.running[:, -1]

    def open(self) -> None:
        # Each end is (its position among the sample's scores, the draws below it).
        self.low = np.zeros((2, len(self.total)), np.int64)
        self.high = np.stack([np.full_like(self.total, len(self.sample)), self.total])

    def probe(self, thresholds: Floats) -> Integers:
        position = self.sample.rejected(thresholds)
        if self.running is not None:
            return np.stack([position, self.running[np.arange(len(position)), position]])
        width, draws = self.high - self.low
        share = np.clip((position - self.low[0]) / np.maximum(width, 1), 0, 1)
        return np.stack([position, self.low[1] + self.rng.binomial(draws, share)])

    def narrow(self, probe: Integers, reached: Flags) -> None:
        self.low, self.high = np.where(reached, self.low, probe), np.where(reached, probe, self.high)


def _search(brackets: list[_Bracket], thresholds: Floats, target: float | None) -> tuple[Floats, ...]:
    """APCER and BPCER just before APCER falls to `target`, or else to BPCER, and just after."""
    for bracket in brackets:
        bracket.open()
    low, high = np.full_like(brackets[0].total, -1), np.full_like(brackets[0].total, len(thresholds) - 1)
    while (high - low > 1).any():
        middle = (low + high + 1) // 2  # Rounded up, so that a finished search stays where it is.
        probes = [bracket.probe(thresholds[middle]) for bracket in brackets]
        apcer, bpcer = _rates(brackets, probes)
        reached = apcer <= (bpcer if target is None else target)
        for bracket, probe in zip(brackets, probes, strict=True):
            bracket.narrow(probe, reached)
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return *_rates(brackets, [b.low for b in brackets]), *_rates(brackets, [b.high for b in brackets])


def _rates(brackets: list[_Bracket], ends: list[Integers]) -> tuple[Floats, Floats]:
    accepted = [(b.total - end[1]) / b.total for b, end in zip(brackets[1:], ends[1:], strict=True)]
    return np.max(accepted, axis=0), ends[0][1] / brackets[0].total


def _running_counts(subjects: Integers, resamples: int, rng: np.random.Generator) -> Integers:
    """Draws among the first i scores when whole subjects are drawn. Shape (resamples, scores + 1)."""
    count = int(subjects.max()) + 1
    drawn = rng.integers(count, size=(resamples, count)) + count * np.arange(resamples)[:, None]
    times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return np.pad(times[:, subjects].cumsum(axis=1), ((0, 0), (1, 0)))
