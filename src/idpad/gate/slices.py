"""Candidate against champion on parts of the test split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ..metrics.paired import excess_by_subject, holm, sign_flip_p_value
from ..metrics.scores import Flags, Floats
from ..metrics.wording import counted
from ..vocabulary import BONA_FIDE, UNKNOWN_TYPE
from .results import codes, is_recovered


@dataclass(frozen=True)
class Slice:
    name: str
    kind: str
    """"bona_fide", "species", "attacks", "document_type" or "recovered"."""
    images: int
    candidate_errors: int
    champion_errors: int
    excess: Floats
    """The candidate's errors less the champion's, for each subject."""

    def __str__(self) -> str:
        return (
            f"{self.name} ({counted(self.candidate_errors, 'error')} against the champion's "
            f"{self.champion_errors:,}, in {counted(self.images, 'image')})"
        )


def compare(images: pd.DataFrame, candidate_wrong: Flags, champion_wrong: Flags) -> list[Slice]:
    """Every slice that has an image."""
    subjects = codes(images.group)
    return [
        Slice(
            name,
            kind,
            int(own.sum()),
            int(candidate_wrong[own].sum()),
            int(champion_wrong[own].sum()),
            excess_by_subject(candidate_wrong[own], champion_wrong[own], subjects[own]),
        )
        for name, kind, own in _parts(images)
        if own.any()
    ]


def p_values(excesses: Sequence[Floats]) -> Floats:
    """That each total is above zero, Holm-corrected over them all."""
    return holm([sign_flip_p_value(excess) for excess in excesses])


def by_chance(slices: Sequence[Slice], chances: Floats) -> list[tuple[Slice, float]]:
    """The most telling first."""
    return sorted(zip(slices, chances.tolist(), strict=True), key=lambda pair: pair[1])


def type_name(document_type: str) -> str:
    return document_type or UNKNOWN_TYPE


def _parts(images: pd.DataFrame) -> Iterator[tuple[str, str, Flags]]:
    bona_fide = (images.label == BONA_FIDE).to_numpy()
    yield "bona fide", "bona_fide", bona_fide
    yield "all attacks", "attacks", ~bona_fide
    for species in sorted(images.label[~bona_fide].unique()):
        yield species, "species", (images.label == species).to_numpy()
    for document_type in sorted(images.document_type.unique()):
        own = (images.document_type == document_type).to_numpy()
        yield f"bona fide of type {type_name(document_type)}", "document_type", own & bona_fide
        yield f"attacks of type {type_name(document_type)}", "document_type", own & ~bona_fide
    yield "recovered attacks", "recovered", is_recovered(images).to_numpy()
