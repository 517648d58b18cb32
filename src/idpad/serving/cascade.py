"""The checks that a card passes through. Calibration, the gate and serving all run this code."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ..segmentation.geometry import rectify
from ..segmentation.runtime import open_session
from ..vocabulary import UNKNOWN_TYPE, Image, Quad
from .bundle import ARRAYS, DESIGN
from .design import Design, Route
from .document_types import THUMBNAIL, look_of

TEMPLATES = "templates"


def prototypes_key(document_type: str) -> str:
    return f"prototypes/{document_type}"


class Finding(NamedTuple):
    """What one stage makes of a card."""

    stage: str
    evidence: dict[str, float]
    """Each species' log-odds against bona fide. Prototypes count in deviations from their boundary."""

    @property
    def score(self) -> float:
        """Above 0 for bona fide, in the units of `evidence`. Unlike a probability it never saturates."""
        return -float(np.logaddexp.reduce(list(self.evidence.values())))


class Cascade:
    def __init__(self, files: Mapping[str, bytes], threads: int = 1) -> None:
        self.design = Design.model_validate_json(files[DESIGN])
        self._arrays = safetensors.numpy.load(files[ARRAYS])
        self._session = cache(lambda name: open_session(files[f"{name}.onnx"], threads))
        for name in self.design.networks:
            if name != "prototypes" or self.design.routes:
                self._session(name)

    def run(self, network: str, image: Image, quad: Quad) -> list[NDArray[np.float32]]:
        """A network's outputs for one card."""
        card = self.design.networks[network].frame(image, quad)
        return [output[0] for output in self._session(network).run(None, {"pixels": card[None]})]

    def recognise(self, image: Image, quad: Quad) -> str:
        if not self.design.document_types:
            return UNKNOWN_TYPE
        matches = self._arrays[TEMPLATES] @ look_at(image, quad)
        name, least = list(self.design.document_types.items())[int(matches.argmax())]
        return name if matches.max() >= least else UNKNOWN_TYPE

    def examine(self, image: Image, quad: Quad, document_type: str) -> Iterator[Finding]:
        """The finding of each stage that applies to the type, computed as it is asked for."""
        run = partial(self.run, image=image, quad=quad)
        route = self.design.routes.get(document_type)
        for stage in ("source", "border"):
            species = self.design.networks[stage].species if stage in self.design.networks else []
            if kept := [name for name in species if not (route and name in route.stands_in_for)]:
                evidence = dict(zip(species, run(stage)[0].tolist(), strict=True))
                yield Finding(stage, {name: evidence[name] for name in kept})
        if route:
            yield judge_by_prototypes(run("prototypes")[0], route, self._arrays[prototypes_key(document_type)])


def judge_by_prototypes(embedding: NDArray[np.float32], route: Route, directions: NDArray[np.float32]) -> Finding:
    odds = directions.astype(float) @ embedding - route.offsets
    return Finding("prototypes", dict(zip(route.species, odds.tolist(), strict=True)))


def look_at(image: Image, quad: Quad) -> NDArray[np.float32]:
    return look_of(rectify(image, quad, (4 * THUMBNAIL[0], 4 * THUMBNAIL[1])))
