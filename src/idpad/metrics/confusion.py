"""Confusion matrices at a threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..vocabulary import BONA_FIDE
from .scores import bona_fide_first

ATTACK, NO_RESPONSE = "attack", "no_response"


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` presentations of class `truths[i]` were given `decisions[j]`."""

    truths: list[str]
    decisions: list[str]
    counts: list[list[int]]


def confusion(labels: ArrayLike, scores: ArrayLike, threshold: float, predicted: ArrayLike | None = None) -> Confusion:
    """A row for each species. The score decides; `predicted` only names the species of what it rejects."""
    truths, values = np.asarray(labels, str), np.asarray(scores, float)
    named = np.full(len(values), ATTACK) if predicted is None else np.asarray(predicted, str)
    rejected_as = np.where(np.isin(named, ["", BONA_FIDE]), ATTACK, named)
    decisions = np.where(np.isnan(values), NO_RESPONSE, np.where(values > threshold, BONA_FIDE, rejected_as))
    rows = bona_fide_first(truths)
    expected = [ATTACK] if predicted is None else rows
    columns = bona_fide_first([BONA_FIDE, *expected, *np.unique(decisions)])
    columns.sort(key=lambda name: name == NO_RESPONSE)
    given = [decisions[truths == row] for row in rows]
    return Confusion(rows, columns, [[int((own == column).sum()) for column in columns] for own in given])


def binary_confusion(labels: ArrayLike, scores: ArrayLike, threshold: float) -> Confusion:
    """All species as one class. Its attack row is no APCER, which is the worst species' alone."""
    return confusion(np.where(np.asarray(labels, str) == BONA_FIDE, BONA_FIDE, ATTACK), scores, threshold)
