"""What a GPU computes in training must be what a CPU computes in serving."""

import numpy as np
import pandas as pd
import pytest
import torch
from commands import CARDS

from idpad.detection.features import create_features, torch_runner
from idpad.detection.linear_probe import fit_linear_head
from idpad.gate.integrity import MAX_SCORE_GAP
from idpad.segmentation.annotations import parse_quad
from idpad.serving.cascade import Network
from idpad.serving.config import NetworkConfig
from idpad.serving.lazy_image import LazyImage
from idpad.settings import read_preset, settings_with
from idpad.stages.backbones import export_features
from idpad.synthesis.sets import generate_set

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_a_head_fitted_on_the_gpus_features_scores_alike_on_the_exported_ones(tmp_path):
    settings = settings_with({"source": read_preset("large")["source"] | {"pretrained": False}})
    exported = export_features(settings), NetworkConfig(card=settings.source.card, frozen=True)
    generate_set(CARDS, tmp_path)
    rows = pd.read_csv(tmp_path / "labels.csv").assign(group=lambda table: table["subject"], origin="lab")

    def features(network, rows):
        cards = zip(rows["path"], map(parse_quad, rows["quad"]), strict=True)
        return np.array([network.first_output(LazyImage.of(tmp_path / path), quad) for path, quad in cards], np.float32)

    on_gpu = features(Network(*exported, lambda *_: torch_runner(create_features(settings, None))), rows)
    head, _ = fit_linear_head(on_gpu, rows, ["display", "print"], settings.source.penalty, 1)
    gap = np.abs((features(Network(*exported), rows[:8]) - on_gpu[:8]) @ head.matrix).max()
    assert gap < MAX_SCORE_GAP / 3
