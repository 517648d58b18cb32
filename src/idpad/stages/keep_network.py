"""A training stage that has nothing to learn, and passes on the network in its manifest."""

import pandas as pd

from ..files import write_atomically
from ..progress import console
from ..serving.config import NetworkConfig
from ..workspace import Workspace
from .inference import run_network
from .plans import (
    NETWORK,
    OUTCOME,
    PARENT_NETWORK,
    PARENT_WEIGHTS,
    PROBE_IMAGES,
    PROBE_VALUES,
    WEIGHTS,
    TrainingOutcome,
)


def keep_network(workspace: Workspace, stage: str, config: NetworkConfig, table: pd.DataFrame) -> None:
    manifest, folder = workspace.manifests / stage, workspace.candidate / stage
    for given, name in ((PARENT_NETWORK, NETWORK), (PARENT_WEIGHTS, WEIGHTS)):
        if (manifest / given).exists():
            write_atomically(folder / name, (manifest / given).read_bytes())
    table = table.head(PROBE_IMAGES)
    outputs = run_network(workspace, (folder / NETWORK).read_bytes(), config, table)
    probe = {image: output[:PROBE_VALUES].tolist() for image, output in zip(table.index, outputs, strict=True)}
    TrainingOutcome(config=config, probe=probe).write(folder / OUTCOME)
    console.print(f"  {stage}: weights kept as they are")
