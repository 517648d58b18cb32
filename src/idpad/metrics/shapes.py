"""Curves reduced to what a plot needs."""

import numpy as np
from scipy.special import ndtri

from .operating_points import Det
from .scores import Floats, PadScores


def thinned(curve: Det, steps: int = 200) -> Det:
    """Points of the curve that are spread evenly on probit axes, with both of its ends."""
    apcer, bpcer = (ndtri(np.clip(rate, 1e-6, 1 - 1e-6)) for rate in (curve.apcer, curve.bpcer))
    travelled = bpcer - apcer
    cells = np.digitize(travelled, np.linspace(travelled[0], travelled[-1], steps))
    kept = np.unique([0, *np.flatnonzero(np.diff(cells)), *np.flatnonzero(np.diff(cells)) + 1, len(cells) - 1])
    return Det(curve.thresholds[kept], curve.apcer[kept], curve.bpcer[kept])


def score_axis(scores: PadScores, threshold: float, points: int = 512) -> Floats:
    """Evenly spaced values over the threshold and all scores but the wildest thousandth of each class."""
    ends = [threshold]
    for sample in scores.classes.values():
        finite = sample.scores[np.isfinite(sample.scores)]
        ends += [*finite[len(finite) // 1000 :][:1], *finite[::-1][len(finite) // 1000 :][:1]]
    shown = np.clip([end for end in ends if np.isfinite(end)] or [0.0], -1e150, 1e150)
    margin = max(np.ptp(shown) / 20, np.abs(shown).max() * 1e-9) if np.ptp(shown) else max(abs(shown[0]), 1.0)
    return np.linspace(shown.min() - margin, shown.max() + margin, points)


def density(scores: Floats, axis: Floats) -> Floats:
    """A Gaussian kernel estimate with Silverman's bandwidth, binned so that a million scores cost no more."""
    step = axis[1] - axis[0]
    shown = scores[(scores >= axis[0]) & (scores <= axis[-1])]
    if not len(shown):
        return np.zeros(len(axis))
    bins = np.rint((shown - axis[0]) / step).astype(int)
    spread = min(bins.std(), np.ptp(np.quantile(bins, [0.25, 0.75])) / 1.34)
    width = max(0.9 * spread * len(bins) ** -0.2, 1.5)
    kernel = np.exp(-0.5 * (np.arange(1 - len(axis), len(axis)) / width) ** 2)
    counts = np.bincount(bins, minlength=len(axis))
    return np.convolve(counts, kernel / kernel.sum(), "valid") / (len(scores) * step)
