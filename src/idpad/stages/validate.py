"""The validate stage: figures for experiments, from the training split alone."""

import json
from typing import Any

import numpy as np
import pandas as pd

from ..files import write_atomically
from ..gate.results import pad_scores
from ..metrics import bpcer_at, eer, eer_per_species
from ..workspace import Workspace
from .inference import run_network
from .plans import NETWORK, OUTCOME, STOPPING, VALIDATION_METRICS, TrainingOutcome


def validate(workspace: Workspace) -> None:
    figures = {stage: own for stage in ("border", "source") if (own := _figures(workspace, stage))}
    write_atomically(workspace.candidate / VALIDATION_METRICS, json.dumps({"validation": figures}, indent=1).encode())


def _figures(workspace: Workspace, stage: str) -> dict[str, Any] | None:
    """On the stage's own species: every training subject left out in turn if it can, or else the stopping subjects."""
    outcome = TrainingOutcome.read(workspace.candidate / stage / OUTCOME)
    if not outcome.config:
        return None
    images = pd.read_parquet(workspace.candidate / "cards" / f"{stage}.parquet")
    if outcome.left_out:
        images = images.assign(score=pd.Series(outcome.left_out))
    else:
        images = images[images["split"] == STOPPING]
        evidence = run_network(workspace, (workspace.candidate / stage / NETWORK).read_bytes(), outcome.config, images)
        images = images.assign(score=[-float(np.logaddexp.reduce(each)) for each in evidence])
    if not (scores := pad_scores(images, "score")):
        return None
    figures = {"eer": eer(scores).value, "bpcer20": bpcer_at(scores, 20).value, "subjects": images["group"].nunique()}
    return figures | {"eer_per_species": eer_per_species(scores)}
