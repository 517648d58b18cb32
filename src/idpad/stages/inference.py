"""Segmentation and scoring with cached results. The same job runs on local threads or on Dask workers."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from .. import __version__
from ..dataset.packs import open_packs
from ..files import sha256
from ..imaging.geometry import full_frame
from ..parallel import map_threads
from ..segmentation.segmenter import Segmenter
from ..serving.bundle import Bundle
from ..serving.lazy_image import LazyImage
from ..serving.model import Model
from ..vocabulary import CORNERS, STAGES
from ..workspace import Workspace
from .cache import cached_rows
from .stored_image import StoredImage

Row = dict[str, Any]
Work = Callable[[LazyImage, bool], Row]
"""From an image, and whether it is the card alone."""


class Job(Protocol):
    columns: ClassVar[dict[str, str]]
    description: ClassVar[str]

    @property
    def name(self) -> str:
        """Differs whenever the results would."""

    def load(self) -> Work: ...


@dataclass(frozen=True)
class FindCards:
    segmenter: bytes
    columns: ClassVar = dict.fromkeys(CORNERS, "float32")
    description: ClassVar = "Finding cards"

    @property
    def name(self) -> str:
        return f"quads-{__version__}-{sha256(self.segmenter)[:12]}"

    def load(self) -> Work:
        segmenter = Segmenter(self.segmenter)

        def locate(lazy: LazyImage, cropped: bool) -> Row:
            image, reduction = lazy.photo.overview()
            quad = full_frame(image) if cropped else segmenter.locate(image)
            return dict(
                zip(CORNERS, np.full(8, np.nan) if quad is None else (reduction * quad).ravel().tolist(), strict=True)
            )

        return locate


@dataclass(frozen=True)
class Score:
    """Its rows make a score table, as `gate.evidence` describes it."""

    bundle: Bundle
    columns: ClassVar = dict.fromkeys(["score", *STAGES, "milliseconds"], "float64") | {"species": "str"}
    description: ClassVar = "Scoring"

    @property
    def name(self) -> str:
        return f"scores-{__version__}-{self.bundle.contents.model}"

    def load(self) -> Work:
        model = Model(self.bundle)

        def score(image: LazyImage, cropped: bool) -> Row:
            start = time.perf_counter()
            result = model.score_image(image, cropped)
            milliseconds = 1000 * (time.perf_counter() - start + getattr(image, "seconds_saved", 0))
            fields = {"score": result.score, "species": result.species or "", "milliseconds": milliseconds}
            return fields | result.stages

        return score


def run_job(
    workspace: Workspace,
    job: Job,
    images: pd.DataFrame,
    elsewhere: Callable[[pd.DataFrame], Iterator[Row]] | None = None,
) -> pd.DataFrame:
    """A row for each of the packed `images`. Only those without a cached result are computed."""

    def here(new: pd.DataFrame) -> Iterator[Row]:
        work, packs = job.load(), open_packs(workspace)

        def on_image(row: tuple[str, bool]) -> Row:
            return work(StoredImage(lambda: packs.read(row[0]), workspace.results, row[0]), row[1])

        return map_threads(on_image, list(new["cropped"].items()), job.description)

    path = workspace.cache / f"{job.name}.parquet"
    return cached_rows(path, images, elsewhere or here, list(job.columns)).astype(job.columns)


def score_images(workspace: Workspace, bundle: Bundle, images: pd.DataFrame) -> pd.DataFrame:
    return run_job(workspace, Score(bundle), images)
