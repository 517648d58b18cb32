"""Whether one detector errs more than another on the same presentations."""

import numpy as np
from numpy.typing import ArrayLike

from .scores import Floats


def excess_by_subject(first: ArrayLike, second: ArrayLike, subjects: ArrayLike) -> Floats:
    """For each subject, the first detector's errors less the second's. Each has shape (presentations,)."""
    owners = np.unique(subjects, return_inverse=True)[1]
    return np.bincount(owners, np.asarray(first, float) - np.asarray(second, float)).astype(float)


def sign_flip_p_value(excess: ArrayLike) -> float:
    """The chance of a total this high or higher if each subject's whole-number excess had a random sign.

    It is exact, and with one presentation a subject it is McNemar's exact one-sided test.
    """
    from scipy.special import gammaln

    signed = np.asarray(excess).astype(np.int64)
    chances = np.ones(1)  # Of each sum of the excesses that come out positive.
    for size, count in zip(*np.unique(np.abs(signed[signed != 0]), return_counts=True), strict=True):
        log_factorials = gammaln(np.arange(count + 1) + 1)
        spaced = np.zeros(size * count + 1)
        spaced[::size] = np.exp(log_factorials[-1] - log_factorials - log_factorials[::-1] - count * np.log(2))
        chances = np.convolve(chances, spaced)
    return float(min(chances[signed[signed > 0].sum() :].sum(), 1))


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted p-values: acting on those `<= alpha` errs anywhere with probability at most alpha."""
    raw = np.asarray(p_values, float)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)
