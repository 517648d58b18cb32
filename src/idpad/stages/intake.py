"""Decodes newly downloaded images on Dask. Validation then decodes only what the workers could not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from ..dataset.columns import Measurements
from ..dataset.index import Index
from ..ingest.inspection import inspect_image
from ..serving.cascade import Loader
from ..serving.lazy_image import LazyImage
from ..workspace import Workspace
from .image_sources import Address
from .shards import Task, run_on_dask, wants_dask


@dataclass(frozen=True)
class Measure:
    description: ClassVar = "Decoding"

    def load(self, loader: Loader) -> Callable[[LazyImage, None], Measurements | None]:
        def measure(image: LazyImage, _: None) -> Measurements | None:
            assert isinstance(image.capture, bytes)
            with suppress(MemoryError):
                return inspect_image(image.capture)
            return None

        return measure


def measure_on_dask(workspace: Workspace, index: Index) -> None:
    """Workers read each image where it was found, and check its hash. Each finished shard is committed."""
    if not wants_dask(workspace, len(images := index.unmeasured_images())):
        return
    tasks = [Task(image, None, Address.of_uri(index.files_of(image)[-1].uri, image), {}) for image in images]
    for outcomes in run_on_dask(workspace, Measure(), tasks, lambda task: task):
        with index:
            for image, measured, _ in outcomes:
                if measured:
                    index.add_measurements(image, measured)
