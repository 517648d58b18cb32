"""Work on one image at a time, in a form that can be sent to another machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from .. import __version__
from ..files import sha256
from ..imaging.decoding import UnreadableImageError
from ..imaging.geometry import full_frame
from ..segmentation.segmenter import Segmenter
from ..serving.bundle import Bundle
from ..serving.cascade import Loader, Network
from ..serving.config import NetworkConfig
from ..serving.lazy_image import Array, LazyImage
from ..serving.model import Model
from ..storage.store import RefusedError
from ..vocabulary import CORNERS, STAGES, Quad

Row = dict[str, Any]


class Job[A, R](Protocol):
    """Each image comes with an argument of type A, and gives a result of type R."""

    description: ClassVar[str]

    def load(self, loader: Loader) -> Callable[[LazyImage, A], R]: ...


class TableJob(Job[bool, Row], Protocol):
    """Its argument says whether the image is the card alone, and its results are the rows of a table."""

    columns: ClassVar[dict[str, str]]

    @property
    def name(self) -> str:
        """Differs whenever the results would."""


@dataclass(frozen=True)
class FindCards:
    segmenter: bytes
    columns: ClassVar = dict.fromkeys(CORNERS, "float32")
    description: ClassVar = "Finding cards"

    @property
    def name(self) -> str:
        return f"quads-{__version__}-{sha256(self.segmenter)[:12]}"

    def load(self, loader: Loader) -> Callable[[LazyImage, bool], Row]:
        segmenter, method = Segmenter(self.segmenter), self.name

        def locate(image: LazyImage, cropped: bool) -> Row:
            def corners() -> Array:
                pixels, reduction = image.photo.overview()
                quad = full_frame(pixels) if cropped else segmenter.locate(pixels)
                return np.full(8, np.nan) if quad is None else (reduction * quad).ravel()

            return dict(zip(CORNERS, image.cached(method, bytes([cropped]), corners).tolist(), strict=True))

        return locate


@dataclass(frozen=True)
class RunNetwork:
    """Gives a stage's evidence or, for frozen features, the embedding."""

    network: bytes
    config: NetworkConfig
    description: ClassVar = "Running the network"

    def load(self, loader: Loader) -> Callable[[LazyImage, Quad], Array]:
        return Network(self.network, self.config, loader).evidence


@dataclass(frozen=True)
class Score:
    """Its rows make a score table, as `gate.evidence` describes it."""

    bundle: Bundle
    columns: ClassVar = dict.fromkeys(["score", *STAGES, "milliseconds"], "float64") | {"species": "str"}
    description: ClassVar = "Scoring"

    @property
    def name(self) -> str:
        return f"scores-{__version__}-{self.bundle.contents.model}"

    def load(self, loader: Loader) -> Callable[[LazyImage, bool], Row]:
        model = Model(self.bundle, load=loader)

        def score(image: LazyImage, cropped: bool) -> Row:
            start = time.perf_counter()
            result = model.score_image(image, cropped)
            milliseconds = 1000 * (time.perf_counter() - start + getattr(image, "seconds_saved", 0))
            fields = {"score": result.score, "species": result.species or "", "milliseconds": milliseconds}
            return fields | result.stages

        return score


@dataclass(frozen=True)
class ScoreCaptures:
    """For files that were never validated: one may be a video, be damaged, or be gone."""

    bundle: Bundle
    columns: ClassVar = {"readable": "bool", "score": "float64", "document_type": "str"}
    description: ClassVar = "Scoring captures"

    def load(self, loader: Loader) -> Callable[[LazyImage, bool], Row]:
        model = Model(self.bundle, load=loader)

        def score(image: LazyImage, cropped: bool) -> Row:
            try:
                try:
                    result = model.score_image(image, cropped)
                except UnreadableImageError:
                    result = model.score(image.capture, cropped)  # It takes videos too.
            except RefusedError, UnreadableImageError:
                return {"readable": False, "score": None, "document_type": ""}
            return {"readable": True, "score": result.score, "document_type": result.document_type or ""}

        return score
