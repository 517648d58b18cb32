"""The calibrate stage's manifest: the held-out images, and the training images that make templates and prototypes."""

import pandas as pd

from ..dataset.catalog import TRAIN, among, write_table
from ..dataset.columns import MANIFEST_COLUMNS
from ..dataset.samples import is_held_out, is_recovered_or_pinned, spread
from ..detection.routing import assign_roles
from ..vocabulary import BONA_FIDE
from ..workspace import Workspace
from .plans import HELD_OUT_IMAGES, IMAGES, PLAN, CalibrationPlan

SUPPORT_IMAGES = 32
RECENT_SAMPLES = 200
"""This many of the newest recovered and pinned training images are scored with their person left out."""


def write_calibration_manifest(
    workspace: Workspace,
    judged: pd.DataFrame,
    usable: pd.DataFrame,
    learnt: dict[str, list[str]],
    registered: bool = False,
) -> None:
    """`usable` is what the networks may train on, and `learnt` the species of each stage.

    A `registered` model may have learnt from any training image, so nobody can be left out of it.
    """
    settings = workspace.settings
    train = judged[judged["split"] == TRAIN]
    subjects = train.groupby(["document_type", "label"])["group"].nunique()
    trained = (
        usable[(usable["split"] == TRAIN) & (usable["label"] == BONA_FIDE)].groupby("document_type")["group"].nunique()
    )
    # Only a fine-tuned source stage needs prototypes to stand in for it on a type that it has seen little of.
    min_type_subjects = settings.training.min_type_subjects if settings.source.method == "fine_tune" else 0
    species = sorted(set(train["label"]) - {BONA_FIDE})
    types = sorted(set(train["document_type"]) - {""})
    plan = CalibrationPlan(
        roles=assign_roles(subjects, learnt, trained, min_type_subjects),
        uncovered={
            name: absent for name in types if (absent := [each for each in species if (name, each) not in subjects])
        },
        provisional=sorted(
            set(train.loc[~among(train.index, usable.index) & (train["label"] == BONA_FIDE), "document_type"])
        ),
    )
    held_out = judged[is_held_out(judged)]
    onboarded = train.index.difference(usable.index)
    # A species that is known only from recovered attacks has few held-out images, so its training images help.
    guarded = train[is_recovered_or_pinned(train)]
    recent = guarded.sort_values("batch", kind="stable").tail(0 if registered else RECENT_SAMPLES).index
    collected = held_out["label"][held_out["origin"] != "attacker"]
    guarded = guarded[guarded["pinned"] | ~guarded["label"].isin(collected)]
    guarded = guarded.sort_values("pinned", ascending=False, kind="stable").head(settings.evaluation.max_subjects)
    # The oldest images, so that the templates stay the same and each image's cached type stays valid.
    support = spread(train.sort_values("batch", kind="stable"), ["document_type", "label"], SUPPORT_IMAGES).index
    support = support.union(onboarded).union(guarded.index).union(recent)
    rows = train.loc[support, [*MANIFEST_COLUMNS, "pinned"]]
    rows = rows.assign(onboarded=rows.index.isin(onboarded), guarded=rows.index.isin(guarded.index))
    rows = rows.assign(recent_sample=rows.index.isin(recent))
    write_table(rows, workspace.manifests / "calibrate" / IMAGES)
    write_table(held_out[[*MANIFEST_COLUMNS, "pinned"]], workspace.manifests / "calibrate" / HELD_OUT_IMAGES)
    plan.write(workspace.manifests / "calibrate" / PLAN)
