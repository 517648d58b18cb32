"""The checks that a card passes through. Calibration, the gate and serving all run this code."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .. import __version__
from ..files import sha256, short_digest
from ..imaging.geometry import rectify
from ..segmentation.runtime import open_session
from ..vocabulary import UNKNOWN_TYPE, Image, Quad
from .bundle import ARRAYS, DESIGN, FEATURES
from .config import ModelConfig, NetworkConfig, Route
from .lazy_image import Array, LazyImage
from .recognition import Recogniser
from .same_card import CARD_SIZE

TEMPLATES = "templates"
INSPECTED = (800, 500)
"""From this size of a card on, its measured quality and its appearance no longer depend on the size."""


Runner = Callable[[Array], list[Array]]
"""From a batch of cards to a network's outputs."""
Loader = Callable[[bytes, NetworkConfig], Runner]
"""Prepares an ONNX file to be run."""


def load_on_cpu(content: bytes, config: NetworkConfig, threads: int = 1) -> Runner:
    session = open_session(content, threads)
    name = session.get_inputs()[0].name
    return lambda cards: session.run(None, {name: cards})


class Network:
    """An ONNX file that takes a card, and the framing that it expects."""

    def __init__(self, content: bytes, config: NetworkConfig, load: Loader = load_on_cpu) -> None:
        self._run, self._frame = load(content, config), config.frame
        self._method = short_digest([sha256(content), config.frame, __version__])
        self._dtype, self._scale = np.float16 if config.frozen else np.float32, config.registered

    def outputs(self, image: Image, quad: Quad) -> list[Array]:
        return [output[0] for output in self._run(self._frame(image, quad)[None])]

    def first_output(self, image: LazyImage, quad: Quad) -> Array:
        """`quad` is in the file's pixels. Frozen features are rounded to float16, which halves their cache."""

        def compute() -> Array:
            return np.atleast_1d(self.outputs(*image.photo.card(quad, self._frame.size))[0]).astype(self._dtype)

        return image.cached(self._method, quad.astype(np.float32).tobytes(), compute)

    def evidence(self, image: LazyImage, quad: Quad) -> Array:
        """The first output, which for a registered model has to be scaled."""
        output = self.first_output(image, quad)
        return self._scale.evidence(output) if self._scale else output


def widened(features: Array) -> NDArray[np.float32]:
    """Shape (images, features), from float16 to float32. NumPy takes ten times as long without AVX-512."""
    return cv2.multiply(features, 1, dtype=cv2.CV_32F)


def prototypes_key(document_type: str) -> str:
    return f"prototypes/{document_type}"


class Finding(NamedTuple):
    """One stage's output for a card."""

    stage: str
    evidence: dict[str, float]
    """Each species' log-odds against bona fide. Prototypes count in deviations from their boundary."""

    @property
    def score(self) -> float:
        """Above 0 for bona fide, in the units of `evidence`. Unlike a probability it never saturates."""
        return -float(np.logaddexp.reduce(list(self.evidence.values())))


class Cascade:
    def __init__(self, files: Mapping[str, bytes], load: Loader = load_on_cpu) -> None:
        self.config = ModelConfig.model_validate_json(files[DESIGN])
        arrays = safetensors.numpy.load(files[ARRAYS])
        self.routes = {name: (own, arrays[prototypes_key(name)]) for name, own in self.config.routes.items()}
        self.recogniser = Recogniser(self.config.document_types, arrays.get(TEMPLATES, np.zeros(0, np.float32)))
        configs = self.config.networks
        frozen = [name for name in configs if configs[name].frozen]
        self._heads = {name: open_session(files[f"{name}.onnx"], 1) for name in frozen}
        self.networks = {
            name: Network(files[f"{name}.onnx"], configs[name], load) for name in configs if name not in frozen
        }
        if frozen:
            self.networks |= dict.fromkeys(frozen, Network(files[FEATURES], configs[frozen[0]], load))

    def run(self, stage: str, image: LazyImage, quad: Quad) -> NDArray[np.float32]:
        """A stage's evidence for each species or, for the prototypes, the embedding."""
        output = self.networks[stage].evidence(image, quad)
        if stage in self._heads:
            return self._heads[stage].run(None, {"features": widened(output[None])})[0][0]
        return output

    def evidence(self, stage: str, image: LazyImage, quad: Quad) -> dict[str, float]:
        """For each of the stage's species. A stage that was left out has none."""
        if stage not in self.config.networks:
            return {}
        return dict(zip(self.config.networks[stage].species, self.run(stage, image, quad).tolist(), strict=True))

    def recognise(self, image: LazyImage, quad: Quad) -> str:
        found = self.recogniser.recognise(*image.photo.card(quad, INSPECTED))
        return found.document_type if found else UNKNOWN_TYPE

    def examine(self, image: LazyImage, quad: Quad, *document_types: str) -> Iterator[Finding]:
        """The finding of every stage, whatever the type, and then the worst of the given types' prototypes."""
        seen = {}
        for stage in ("source", "border"):
            seen[stage] = self.evidence(stage, image, quad)
            if seen[stage]:
                yield Finding(stage, seen[stage])
        if routes := [self.routes[name] for name in document_types if name in self.routes]:
            embedding = self.run("prototypes", image, quad)
            findings = [judge_by_prototypes(embedding, seen["source"], *route) for route in routes]
            yield findings[int(np.argmin([finding.score for finding in findings]))]


def judge_by_prototypes(
    embedding: NDArray[np.float32], source: Mapping[str, float], route: Route, directions: NDArray[np.float32]
) -> Finding:
    """`source` is that stage's evidence on the same card."""
    evidence = dict(zip(route.species, (directions.astype(float) @ embedding - route.offsets).tolist(), strict=True))
    for name, weight in route.stage_weights.items():
        evidence[name] += weight * source[name]
    return Finding("prototypes", evidence)


def card_appearance(image: Image, quad: Quad) -> Image:
    """The small rectified card that templates are learnt from and frames are compared by."""
    return rectify(image, quad, CARD_SIZE)
