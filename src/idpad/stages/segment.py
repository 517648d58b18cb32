"""The segment stage."""

import pandas as pd

from ..dataset.catalog import write_table
from ..serving.bundle import SEGMENTER
from ..vocabulary import STAGES
from ..workspace import Workspace
from .inference import run_job
from .jobs import FindCards
from .plans import IMAGES

_MANIFESTS = (*STAGES, "calibrate")


def segment(workspace: Workspace) -> None:
    """Give each manifest's images their quads, in a file of its own so that a change reruns only its own stage."""
    images = pd.concat(pd.read_parquet(workspace.manifests / name / IMAGES, columns=["cropped"]) for name in _MANIFESTS)
    job = FindCards((workspace.manifests / SEGMENTER).read_bytes())
    quads = run_job(workspace, job, images[~images.index.duplicated()]).dropna()
    for name in _MANIFESTS:
        rows = pd.read_parquet(workspace.manifests / name / IMAGES)
        write_table(rows.join(quads, how="inner"), workspace.candidate / "cards" / f"{name}.parquet")
