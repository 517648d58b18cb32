"""Scoring one capture on one core, against the papers' three networks behind idpad's decoder and segmenter."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cards
import cv2
import numpy as np
import timm
import torch
from nightly import PAD
from recipes import backbone_of, preset
from rows import sized, speed_up
from workspaces import timed

from idpad.detection.linear_probe import LinearHead, scaling_to_onnx
from idpad.imaging.decoding import decode
from idpad.imaging.geometry import rectify
from idpad.registry.models import Registry
from idpad.segmentation.runtime import open_session
from idpad.segmentation.segmenter import Segmenter
from idpad.serving.bundle import FEATURES, Bundle
from idpad.serving.model import Model
from idpad.training.export import export_onnx

PAPERS = (("mobilenetv2_100", 448), ("mobilenetv2_100", 448), ("tf_efficientnetv2_b0", 224))


def measure() -> Iterator[str]:
    plan = replace(cards.skilled(cards.TEST), subjects=sized(5))
    captures = [path.read_bytes() for path in cards.generated_folder(plan).rglob("*.jpg")]
    registry = Registry(PAD / "registry")
    champion, segmenter = registry.bundle(registry.champion()), Segmenter()

    def theirs(runners, content: bytes) -> None:
        quad = segmenter.locate(image := decode(content))
        sides = [side for _, side in PAPERS]
        blobs = {side: cv2.dnn.blobFromImage(rectify(image, quad, (side, side)), 1 / 255) for side in set(sides)}
        for run, side in zip(runners, sides, strict=True):
            run(blobs[side])

    in_onnx, in_torch = [], []
    for name, side in PAPERS:
        network = timm.create_model(name, pretrained=True).eval()
        session = open_session(export_onnx(network, torch.zeros(1, 3, side, side), ["x"], ["y"]).SerializeToString(), 1)
        in_onnx.append(lambda blob, session=session: session.run(None, {"x": blob}))
        in_torch.append(lambda blob, network=network: network(torch.from_numpy(blob)))
    contenders = (
        partial(theirs, in_onnx),
        partial(theirs, in_torch),
        Model(champion).score,
        Model(as_fast(champion)).score,
    )
    with torch.inference_mode():
        times = [[timed(work, content) for work in contenders] for content in captures]
    onnx, eager, default, fast = 1000 * np.median(times, axis=0)
    yield speed_up("Scoring a 720p JPEG, against the papers' networks in ONNX Runtime", onnx, default, "ms", 1.5)
    yield speed_up("The same, against eager PyTorch", eager, default, "ms")
    yield speed_up("The same with the `fast` preset, against ONNX Runtime", onnx, fast, "ms")


def as_fast(champion: Bundle) -> Bundle:
    """The preset changes only the backbone. The head's values do not affect the time."""
    features = backbone_of(preset("fast"))
    size, species = open_session(features, 1).get_outputs()[0].shape[1], champion.config.networks["source"].species
    head = LinearHead(np.ones((size, len(species)), np.float32), np.zeros(len(species), np.float32))
    files = {FEATURES: features, "source.onnx": head.to_onnx(), "prototypes.onnx": scaling_to_onnx(head.matrix[:, 0])}
    return Bundle.of({**champion.files, **files}, champion.contents.lineage)
