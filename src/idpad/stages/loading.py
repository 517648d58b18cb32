"""How the pipeline loads networks: only once an image needs them, and on a GPU if that gives the same features."""

import threading
from importlib.util import find_spec

import numpy as np

from ..progress import console
from ..serving.cascade import Loader, Runner, load_on_cpu
from ..serving.config import NetworkConfig
from ..serving.lazy_image import Array
from ..workspace import Workspace

MAX_FEATURE_GAP = 0.01
"""As a share of the deviation of a card's features."""


def pipeline_loader(workspace: Workspace) -> Loader:
    def load(content: bytes, config: NetworkConfig) -> Runner:
        runners: list[Runner] = []
        lock = threading.Lock()

        def run(cards: Array) -> list[Array]:
            with lock:
                if not runners:
                    on_cpu = load_on_cpu(content, config)
                    runners.append((config.frozen and _on_gpu(workspace, on_cpu, cards)) or on_cpu)
            return runners[0](cards)

        return run

    return load


def _on_gpu(workspace: Workspace, on_cpu: Runner, cards: Array) -> Runner | None:
    """None without a GPU, and for int8, whose rounding PyTorch does not reproduce."""
    recipe = workspace.settings.source
    if recipe.int8 or recipe.method != "linear_probe" or not find_spec("torch"):  # idpad-serving has no PyTorch.
        return None
    from ..detection.features import create_features, torch_runner
    from ..training.devices import DEVICE

    if DEVICE.type != "cuda":
        return None
    runner = torch_runner(create_features(workspace.settings, workspace.weights))
    if gives_same_features(runner, on_cpu, cards):
        return runner
    console.print("  These features run on the CPU, because params.yaml gives others on the GPU.")
    return None


def gives_same_features(runner: Runner, on_cpu: Runner, cards: Array) -> bool:
    """A champion may have been exported under other settings than today's."""
    try:
        found, expected = runner(cards)[0], on_cpu(cards)[0]
    except RuntimeError, IndexError:  # It takes cards of another size.
        return False
    return found.shape == expected.shape and bool(np.abs(found - expected).max() <= MAX_FEATURE_GAP * expected.std())
