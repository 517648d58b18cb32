"""Runs per-image work: from cached results where they suffice, and else on Dask or on local threads."""

from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from ..parallel import map_threads
from ..serving.bundle import Bundle
from ..serving.config import NetworkConfig
from ..serving.lazy_image import Array, LazyImage
from ..vocabulary import CORNERS, Quad
from ..workspace import Workspace
from .cache import cached_rows
from .image_sources import ImageSource, packed_images
from .jobs import Job, RunNetwork, Score, TableJob
from .loading import pipeline_loader
from .shards import Task, run_on_dask, wants_dask
from .stored_image import ResultFiles, StoredImage

type Items[A] = Sequence[tuple[str, A]]
"""Each image's name, and its argument."""


class _NeedsPixelsError(Exception):
    pass


def run_job(workspace: Workspace, job: TableJob, images: pd.DataFrame) -> pd.DataFrame:
    """A row for each of the packed `images`. Only those without a cached row are computed."""

    def rows(new: pd.DataFrame) -> list[dict[str, object]]:
        return map_job(workspace, job, packed_images(workspace), list(new["cropped"].items()))

    return cached_rows(workspace.cache / f"{job.name}.parquet", images, rows, list(job.columns)).astype(job.columns)


def score_images(workspace: Workspace, bundle: Bundle, images: pd.DataFrame) -> pd.DataFrame:
    return run_job(workspace, Score(bundle), images)


def run_network(workspace: Workspace, network: bytes, config: NetworkConfig, rows: pd.DataFrame) -> list[Array]:
    """The network's evidence, or its frozen features, for each packed image of a table that has the CORNERS."""
    return map_job(workspace, RunNetwork(network, config), packed_images(workspace), _cards(rows))


def map_cards[R](
    workspace: Workspace, rows: pd.DataFrame, work: Callable[[LazyImage, Quad], R], description: str
) -> list[R]:
    """`work` on each packed image of a table that has the CORNERS, on this machine."""
    return _map_images(packed_images(workspace), work, _cards(rows), description, lambda missing: None)


def map_job[A, R](workspace: Workspace, job: Job[A, R], source: ImageSource, items: Items[A]) -> list[R]:
    def compute_on_dask(missing: Items[A]) -> None:
        if not wants_dask(workspace, len(missing)):
            return
        files = ResultFiles(source.results)
        names = files.names_by_image({image for image, _ in missing})

        def task_of(item: tuple[str, A]) -> Task:
            known = {name: record for name in names.get(item[0], ()) if (record := files.get(name))}
            return Task(*item, source.address(item[0]), known)

        for outcomes in run_on_dask(workspace, job, missing, task_of):
            for outcome in outcomes:
                for name, record in outcome.computed.items():
                    files[name] = record

    return _map_images(source, job.load(pipeline_loader(workspace)), items, job.description, compute_on_dask)


def _map_images[A, R](
    source: ImageSource,
    work: Callable[[LazyImage, A], R],
    items: Items[A],
    description: str,
    fill_cache: Callable[[Items[A]], None],
) -> list[R]:
    files, results = ResultFiles(source.results), dict[int, R]()

    def without_pixels() -> Iterator[int]:
        """Yield the positions that need them. This is pure Python, which threads would only slow down."""
        for position, (image, argument) in enumerate(items):
            try:
                results[position] = work(StoredImage(_refuse_pixels, files, image), argument)
            except _NeedsPixelsError:
                yield position

    def with_pixels(position: int) -> R:
        image, argument = items[position]
        return work(StoredImage(lambda: source.read(image), files, image), argument)

    missing = list(without_pixels())
    fill_cache([items[position] for position in missing])
    results.update(zip(missing, map_threads(with_pixels, missing, description), strict=True))
    return [results[position] for position in range(len(items))]


def _refuse_pixels() -> NoReturn:
    raise _NeedsPixelsError


def _cards(rows: pd.DataFrame) -> Items[Quad]:
    return list(zip(rows.index, rows[CORNERS].to_numpy(np.float32).reshape(-1, 4, 2), strict=True))
