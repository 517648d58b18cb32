"""Finds a model's verdict in the ledger, and the scores that it rested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..dataset.catalog import HELD_OUT, TEST, version_of
from ..dataset.index import Index
from ..dataset.packs import open_packs
from ..dataset.samples import as_judged
from ..errors import InputError
from ..metrics.wording import counted
from ..registry.ledger import Entry
from ..registry.models import Registry
from ..stages.inference import score_images
from ..workspace import Workspace
from .restore import _old_catalog
from .stored_scores import read_stored_scores, score_table, scores_folder


@dataclass(frozen=True)
class JudgedScores:
    table: pd.DataFrame
    """As `stored_scores.score_table` makes it."""
    held_out: list[str]
    """The splits that the report's figures are of."""
    champion: str | None
    """The model that was live when the candidate was judged."""
    erased: int
    """How many of the report's images have been erased since."""
    recomputed: bool
    notes: list[str]
    """Each way in which these scores may differ from the report's."""


def verdicts_on(entries: Sequence[Entry], model: str | None) -> list[Entry]:
    """The entries in which the gate judged the model, or any model. Oldest first."""
    found = [entry for entry in entries if entry.is_verdict and model in (None, entry.model)]
    if not found:
        subject = f"Model {model!r} was never" if model else "No candidate has been"
        raise InputError(f"{subject} judged in this workspace. `idpad history` lists the models.")
    return found


def judged_scores(workspace: Workspace, index: Index, verdict: Entry) -> JudgedScores:
    entries = Registry(workspace.registry).ledger.entries()
    champion = next((entry.champion for entry in reversed(entries[: entries.index(verdict)])), None)
    table = read_stored_scores(scores_folder(workspace), index, verdict.report_name)
    if table is None or not verdict.held_out_images:
        return _recompute(workspace, index, verdict, champion)
    erased = verdict.held_out_images - int(table["split"].isin(HELD_OUT).sum())
    return JudgedScores(table, HELD_OUT, champion, erased, False, _erasure_note(erased, verdict.held_out_images))


def _recompute(workspace: Workspace, index: Index, verdict: Entry, champion: str | None) -> JudgedScores:
    whole = _old_catalog(workspace, verdict.data_version or "")
    sample = as_judged(whole, workspace.settings.evaluation)
    notes = [
        "No scores are stored for this verdict, so its images were scored again by today's idpad. The figures may "
        "differ from the report's, and the processing times will."
    ]
    # 0.1.0 judged by the test split alone, and the limits on the sample may have changed.
    choices = [(splits, each[each["split"].isin(splits)]) for each in (sample, whole) for splits in (HELD_OUT, [TEST])]
    same = [(splits, images) for splits, images in choices if version_of(images[["label"]]) == verdict.test_set]
    splits, images = (same or choices)[0]
    if not same:
        notes.append("The report's sample of images could not be found again, so these are today's sample.")
    blocked, packs = index.blocked(), open_packs(workspace)
    kept = images[[index.keyed(image) not in blocked and image in packs for image in images.index]]
    registry = Registry(workspace.registry)
    own, champions = (
        model and score_images(workspace, registry.bundle(model), kept) for model in (verdict.model, champion)
    )
    erased = len(images) - len(kept)
    table = score_table(kept, own, champions)
    return JudgedScores(table, splits, champion, erased, True, notes + _erasure_note(erased, len(images)))


def _erasure_note(erased: int, images: int) -> list[str]:
    text = f"Erased since the verdict: {erased:,} of its {counted(images, 'held-out image')}."
    return [f"{text} Their rows are gone, so the figures differ from the report's."] if erased else []
