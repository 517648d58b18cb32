"""Bounded, stable samples of a catalog, so that a night's scoring does not grow with the archive."""

import pandas as pd

from ..settings import Evaluation
from .catalog import TEST


def sample_for_bounds(images: pd.DataFrame, limits: Evaluation) -> pd.DataFrame:
    """Chosen by hash alone, never by a score. Recovered and pinned attacks are always kept."""
    people = images[["label", "document_type", "group", "subject"]].drop_duplicates(["label", "group"])
    people = people.assign(nameless=people["subject"] == "").sort_values(["nameless", "group"])
    people["turn"] = people.groupby(["label", "document_type"]).cumcount()
    chosen = people.sort_values(["nameless", "turn"], kind="stable").groupby("label").head(limits.max_subjects)
    wanted = pd.MultiIndex.from_frame(images[["label", "group"]]).isin(
        pd.MultiIndex.from_frame(chosen[["label", "group"]])
    )
    frame = images.groupby(["label", "document_type", "group"]).cumcount()
    return images[(wanted & (frame < limits.max_frames)) | _always_scored(images)]


def as_judged(catalog: pd.DataFrame, limits: Evaluation) -> pd.DataFrame:
    """The catalog without the test images that the bounds do not need."""
    test = catalog[catalog["split"] == TEST]
    return catalog.drop(test.index.difference(sample_for_bounds(test, limits).index))


def to_score(judged: pd.DataFrame) -> pd.DataFrame:
    return judged[(judged["split"] == TEST) | _always_scored(judged)]


def spread(images: pd.DataFrame, by: list[str], most: int) -> pd.DataFrame:
    """Up to `most` images for each value of `by`, from as many people as there are."""
    turn = images.groupby([*by, "group"]).cumcount()
    return images.iloc[turn.to_numpy().argsort(kind="stable")].groupby(by).head(most).sort_index()


def _always_scored(images: pd.DataFrame) -> pd.Series:
    return (images["origin"] == "attacker") | images["pinned"]
