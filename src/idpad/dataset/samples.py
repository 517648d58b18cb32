"""Bounded, stable samples of a catalog, so that a night's scoring does not grow with the archive."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..settings import Evaluation
from .catalog import HELD_OUT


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
    return images[(wanted & (frame < limits.max_frames)) | is_recovered_or_pinned(images)]


def as_judged(catalog: pd.DataFrame, limits: Evaluation) -> pd.DataFrame:
    """The catalog without the held-out images that the bounds do not need."""
    held_out = catalog[is_held_out(catalog)]
    return catalog.drop(held_out.index.difference(sample_for_bounds(held_out, limits).index))


def is_held_out(images: pd.DataFrame) -> NDArray[np.bool_]:
    return images["split"].isin(HELD_OUT).to_numpy()


def is_judged(images: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether the gate needs each image's score: it is held out, recovered or pinned."""
    return is_held_out(images) | is_recovered_or_pinned(images).to_numpy()


def stopping_subjects(train: pd.DataFrame, share: float, most: int) -> pd.Index:
    """The groups of the training split that judge each epoch: `share` of each label's, and at most `most`.

    Recovered, pinned and onboarded images are too scarce to be kept from training, so their subjects never do.
    """
    scarce = train["group"][is_recovered_or_pinned(train) | train["support"]]
    ordinary = train[~train["group"].isin(scarce)].sort_index()
    # The last digits of a subject's first image are arbitrary, yet the same each night and in every workspace.
    order = pd.Series(ordinary.index.str[-12:], ordinary.index).groupby(ordinary["group"]).transform("first")
    people = ordinary.assign(order=order).drop_duplicates(["label", "group"]).sort_values("order")
    by_label = people.groupby("label")["group"]
    wanted = np.minimum(np.floor(share * by_label.transform("size") + 1e-9), most)
    return pd.Index(people["group"][by_label.cumcount() < wanted].unique())


def spread(images: pd.DataFrame, by: list[str], most: int) -> pd.DataFrame:
    """Up to `most` images for each value of `by`, from as many people as there are."""
    turn = images.groupby([*by, "group"]).cumcount()
    return images.iloc[turn.to_numpy().argsort(kind="stable")].groupby(by).head(most).sort_index()


def balanced_sample(images: pd.DataFrame, most: int) -> pd.DataFrame:
    """Up to `most` images: the recovered and pinned attacks, then each label and type in turn, from many people."""
    by_person = images.iloc[images.groupby(["label", "document_type", "group"]).cumcount().argsort(kind="stable")]
    turn = by_person.groupby(["label", "document_type"]).cumcount()
    # Recovered attacks come first, but leave room for the rest.
    turn = turn.mask(is_recovered_or_pinned(by_person) & (is_recovered_or_pinned(by_person).cumsum() <= most // 2), -1)
    return by_person.iloc[turn.argsort(kind="stable")[:most]].sort_index()


def is_recovered_or_pinned(images: pd.DataFrame) -> pd.Series:
    return (images["origin"] == "attacker") | images["pinned"]
