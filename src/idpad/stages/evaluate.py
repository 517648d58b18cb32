"""The evaluate stage."""

import json

import pandas as pd

from ..dataset.catalog import write_table
from ..files import write_atomically
from ..report.figures import det_points, summarise
from ..workspace import Workspace
from .export import read_candidate
from .inference import score_images
from .plans import IMAGES, SCORES


def evaluate(workspace: Workspace) -> None:
    images = pd.read_parquet(workspace.manifests / "evaluate" / IMAGES)
    scores = score_images(workspace, read_candidate(workspace), images)
    write_table(scores, workspace.candidate / SCORES)
    write_atomically(workspace.candidate / "metrics.json", json.dumps(summarise(images, scores), indent=1).encode())
    write_atomically(workspace.candidate / "det.csv", det_points(images, scores).to_csv(index=False).encode())
