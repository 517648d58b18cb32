"""Trains a head on cached frozen features: the source stage's linear probe, or the prototypes' scaling."""

import numpy as np

from ..detection.linear_probe import feature_scale, fit_linear_head, scaling_to_onnx
from ..files import write_atomically
from ..progress import console
from ..serving.bundle import FEATURES
from ..serving.cascade import widened
from ..serving.config import NetworkConfig
from ..workspace import Workspace
from .inference import run_network
from .plans import NETWORK, OUTCOME, PROBE_IMAGES, PROBE_VALUES, TrainingInput, TrainingOutcome


def train_head(workspace: Workspace, given: TrainingInput) -> None:
    settings, recipe, stage = workspace.settings, workspace.settings.source, given.stage
    config = NetworkConfig(card=recipe.card, margin=recipe.margin, framing=recipe.framing, frozen=True)
    table, left_out = given.table, {}
    backbone = (workspace.candidate / "backbones" / FEATURES).read_bytes()
    features = widened(np.array(run_network(workspace, backbone, config, table)))
    if stage == "source":
        config.species = given.species
        head, evidence = fit_linear_head(
            features, table, given.species, recipe.penalty, settings.training.recovered_weight
        )
        network, outputs = head.to_onnx(), features[:PROBE_IMAGES] @ head.matrix + head.bias
        left_out = dict(zip(table.index, np.ravel(-np.logaddexp.reduce(evidence, axis=1)).tolist(), strict=True))
    else:
        scale = feature_scale(features)
        network, outputs = scaling_to_onnx(scale), features[:PROBE_IMAGES] * scale
    write_atomically(workspace.candidate / stage / NETWORK, network)
    probe = dict(zip(table.index[:PROBE_IMAGES], outputs[:, :PROBE_VALUES].tolist(), strict=True))
    TrainingOutcome(config=config, probe=probe, left_out=left_out).write(workspace.candidate / stage / OUTCOME)
    console.print(f"  {stage}: fitted on {len(table):,} images")
