"""The area under the ROC curve, with a bound that allows for repeated subjects."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .scores import Floats


def auc_with_lower_bound(
    values: ArrayLike, positive: ArrayLike, subjects: ArrayLike, confidence: float = 0.95
) -> tuple[float, float]:
    """The chance that a positive's value exceeds a negative's, ties counting half.

    The bound is normal, with DeLong's variance summed by subject. Each array has shape (presentations,).
    """
    numbers, flags = np.asarray(values, float), np.asarray(positive, bool)
    owners = np.unique(subjects, return_inverse=True)[1]
    if flags.all() or not flags.any() or not owners.any():
        raise InputError("AUC and its bound need both classes and at least two subjects.")
    wins = np.empty(len(numbers))
    wins[flags] = _share_below(numbers[flags], numbers[~flags])
    wins[~flags] = 1 - _share_below(numbers[~flags], numbers[flags])
    auc = float(wins[flags].mean())
    influence = np.bincount(owners, (wins - auc) / np.where(flags, flags.sum(), (~flags).sum()))
    variance = np.square(influence).sum() * len(influence) / (len(influence) - 1)
    return auc, max(0.0, auc - NormalDist().inv_cdf(confidence) * float(np.sqrt(variance)))


def _share_below(values: Floats, others: Floats) -> Floats:
    ranked = np.sort(others)
    return (np.searchsorted(ranked, values, "left") + np.searchsorted(ranked, values, "right")) / 2 / len(ranked)
