"""Loads the exported bundle in a new process, as a server would, and compares it with the trained networks."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from ..dataset.packs import open_packs
from ..gate.evidence import SmokeTest
from ..parallel import map_threads
from ..registry.models import Registry
from ..serving.lazy_image import LazyImage
from ..serving.model import Model
from ..subprocesses import managed_process
from ..workspace import Workspace
from .plans import OUTCOME, TrainingOutcome

TIMEOUT_SECONDS = 600
TIMED_IMAGES = 5
_RESULT = TypeAdapter(SmokeTest)


class _Probe(NamedTuple):
    stage: str
    image: str
    cropped: bool
    expected: list[float]
    """The first outputs that the trained network gave."""


def run_smoke_test(workspace: Workspace, model: str) -> SmokeTest:
    command = [sys.executable, "-P", "-m", __name__, str(workspace.root), model]
    with managed_process(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            output, errors = child.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            return SmokeTest(f"no answer in {TIMEOUT_SECONDS} s", np.nan, np.nan)
    if child.returncode:
        return SmokeTest(errors.strip().rpartition("\n")[2] or f"exit status {child.returncode}", np.nan, np.nan)
    return _RESULT.validate_json(output)


def _measure(workspace: Workspace, model_id: str) -> SmokeTest:
    model, packs = Model(Registry(workspace.registry).bundle(model_id)), open_packs(workspace)
    networks = model.cascade.config.networks
    # The frozen features are the slowest, so the images that need them are the ones that are scored whole.
    stages = sorted(networks, key=lambda stage: not networks[stage].frozen)
    if not (probes := [probe for stage in stages for probe in _probes(workspace, stage)]):
        raise SystemExit("it holds no network")
    cropped = {probe.image: probe.cropped for probe in probes}
    # Each keeps its results, so no network sees an image twice.
    images = {name: LazyImage.of(packs.read(name)) for name in cropped}

    def milliseconds(name: str) -> float:
        start = time.perf_counter()
        model.score_image(images[name], cropped[name])
        return 1000 * (time.perf_counter() - start)

    def gap(probe: _Probe) -> float:
        pixels, reduction = images[probe.image].photo.overview()
        if (quad := model.locate(pixels, probe.cropped)) is None:
            raise SystemExit("its segmenter finds no card in an image that training found one in")
        outputs = model.cascade.run(probe.stage, images[probe.image], quad * np.float32(reduction))
        return float(np.abs(outputs[: len(probe.expected)] - probe.expected).max())

    latency = statistics.median(map(milliseconds, list(images)[:TIMED_IMAGES]))
    return SmokeTest(None, float(np.max(list(map_threads(gap, probes, "Comparing")))), latency)


def _probes(workspace: Workspace, stage: str) -> list[_Probe]:
    cropped = pd.read_parquet(workspace.candidate / "cards" / f"{stage}.parquet")["cropped"]
    expected = TrainingOutcome.read(workspace.candidate / stage / OUTCOME).probe
    return [_Probe(stage, image, cropped[image], outputs) for image, outputs in expected.items()]


if __name__ == "__main__":
    sys.stdout.buffer.write(_RESULT.dump_json(_measure(Workspace(Path(sys.argv[1])), sys.argv[2])))
