"""Loads the exported bundle in a new process, as a server would, and compares it with the trained networks."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from ..dataset.packs import open_packs
from ..gate.evidence import SmokeTest
from ..registry.models import Registry
from ..serving.lazy_image import LazyImage
from ..serving.model import Model
from ..subprocesses import managed_process
from ..workspace import Workspace
from .plans import OUTCOME, TrainingOutcome

TIMEOUT_SECONDS = 600
TIMED_IMAGES = 5
_RESULT = TypeAdapter(SmokeTest)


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
    images: dict[str, LazyImage] = {}  # Each keeps its results, so no network sees an image twice.
    gaps, times = list[float](), list[float]()
    for stage in model.cascade.config.networks:
        cropped = pd.read_parquet(workspace.candidate / "cards" / f"{stage}.parquet")["cropped"]
        for name, expected in TrainingOutcome.read(workspace.candidate / stage / OUTCOME).probe.items():
            if name not in images:
                images[name] = LazyImage.of(packs.read(name))
                if len(times) < TIMED_IMAGES:
                    start = time.perf_counter()
                    model.score_image(images[name], cropped[name])
                    times.append(1000 * (time.perf_counter() - start))
            pixels, reduction = images[name].photo.overview()
            if (quad := model.locate(pixels, cropped[name])) is None:
                raise SystemExit("its segmenter finds no card in an image that training found one in")
            outputs = model.cascade.run(stage, images[name], quad * np.float32(reduction))
            gaps.append(np.abs(outputs[: len(expected)] - expected).max())
    if not times:
        raise SystemExit("it holds no network")
    return SmokeTest(None, float(np.max(gaps)), statistics.median(times))


if __name__ == "__main__":
    sys.stdout.buffer.write(_RESULT.dump_json(_measure(Workspace(Path(sys.argv[1])), sys.argv[2])))
