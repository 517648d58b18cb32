"""Everything that a test report states about one set of scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .bounds import Rate, upper_bound
from .confusion import Confusion, binary_confusion, confusion
from .operating_points import ATTACK_POTENTIALS, OperatingPoint, av_rank, bpcer_at, eer, eer_per_species
from .point_bounds import rates_at
from .resampling import resampled_points
from .scores import PadScores, Sample, samples_by_label


@dataclass(frozen=True)
class Duration:
    """Processing time in milliseconds."""

    mean: float
    median: float
    p95: float


@dataclass(frozen=True)
class Assessment:
    scores: PadScores
    samples: dict[str, Sample]
    """As in `scores`, and any species that never got a response."""
    points: dict[str, OperatingPoint]
    """`eer`, then `bpcer10` to `bpcer10000`."""
    intervals: dict[str, tuple[float, float]]
    """One-sided lower and upper bootstrap bounds, for the points that are resolved."""
    eer_per_species: dict[str, float]
    av_rank: float
    confidence: float
    threshold: float
    bpcer: Rate
    apcer_per_species: dict[str, Rate]
    confusion: Confusion
    binary_confusion: Confusion
    duration: Duration | None

    @property
    def apcer(self) -> float:
        return max(rate.value for rate in self.apcer_per_species.values())

    @property
    def acer(self) -> float:
        """Not an ISO/IEC 30107-3 metric; it is here for comparison with papers."""
        return (self.apcer + self.bpcer.value) / 2


def assess(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    *,
    subjects: ArrayLike | None = None,
    predicted: ArrayLike | None = None,
    milliseconds: ArrayLike | None = None,
    confidence: float = 0.95,
    resamples: int = 1000,
) -> Assessment:
    """Each array has shape (presentations,). `predicted` is the species that each was taken for."""
    if np.isnan(threshold):
        raise InputError("The threshold must be a number.")
    samples = samples_by_label(labels, scores, subjects)
    test = PadScores.from_samples(samples)
    potentials = {f"bpcer{potential}": potential for potential in ATTACK_POTENTIALS}
    points = {"eer": eer(test)} | {name: bpcer_at(test, potential) for name, potential in potentials.items()}
    drawn = resampled_points(test, [ap for name, ap in potentials.items() if points[name].resolved], resamples)
    # Resampling cannot draw an error that the sample lacks, so it would bound a rate of 0 at 0.
    floor = upper_bound(0, test.bona_fide.subject_count, confidence)
    intervals = {}
    for name, values in drawn.items():
        if (point := points[name]).resolved:
            lower, upper = np.quantile(values, [1 - confidence, confidence]).tolist()
            # The worst of several equally bad species is worse in most resamples than in the sample.
            intervals[name] = (min(lower, point.value), max(upper, point.value, floor))
    bpcer, apcer_per_species = rates_at(test, threshold, confidence)
    return Assessment(
        scores=test,
        samples=samples,
        points=points,
        intervals=intervals,
        eer_per_species=eer_per_species(test),
        av_rank=av_rank(test),
        confidence=confidence,
        threshold=threshold,
        bpcer=bpcer,
        apcer_per_species=apcer_per_species,
        confusion=confusion(labels, scores, threshold, predicted),
        binary_confusion=binary_confusion(labels, scores, threshold),
        duration=None if milliseconds is None else duration_of(milliseconds),
    )


def duration_of(milliseconds: ArrayLike) -> Duration | None:
    times = np.asarray(milliseconds, float)
    times = times[np.isfinite(times)]
    return Duration(float(times.mean()), *np.quantile(times, [0.5, 0.95]).tolist()) if len(times) else None
