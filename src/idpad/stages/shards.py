"""Runs a job on Dask. Workers read the job and its images from object storage, so no pixel passes through Dask."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched
from typing import Any, NamedTuple

from ..errors import IdpadError, InputError
from ..files import sha256
from ..parallel import map_threads
from ..progress import console
from ..serving.cascade import load_on_cpu
from ..serving.lazy_image import LazyImage
from ..storage.store import RefusedError, StoreError, open_store
from ..workspace import Workspace
from .image_sources import Address
from .jobs import Job
from .stored_image import Records, StoredImage

SHARD_IMAGES = 32
"""Less work than this is done locally, because sending the job would take longer."""
LEAST_SHARDS_IN_FLIGHT = 16

_open_store = lru_cache(open_store)


class Task(NamedTuple):
    image: str
    argument: Any
    address: Address
    known: Records
    """What need not be computed again."""


class Outcome(NamedTuple):
    image: str
    result: Any
    computed: Records


@dataclass(frozen=True, repr=False)  # Dask logs the arguments of a failed task, and addresses may name people.
class _Shard:
    remote: str
    job: str
    """The SHA-256 of the job, which lies on the remote because its networks are too large to send each time."""
    tasks: list[Task]


def wants_dask(workspace: Workspace, images: int) -> bool:
    return bool(workspace.settings.compute.dask) and images >= SHARD_IMAGES


def run_on_dask[T](
    workspace: Workspace, job: Job[Any, Any], items: Sequence[T], task_of: Callable[[T], Task]
) -> Iterator[list[Outcome]]:
    """Yield each shard's outcomes, for the caller to store at once. An image that workers may not read has none."""
    remote, content, done = workspace.remote, pickle.dumps(job), 0
    with _connect(str(workspace.settings.compute.dask)) as client:
        remote.write(_job_key(digest := sha256(content)), content)

        def run(own: tuple[T, ...]) -> list[Outcome]:
            return client.submit(_run_shard, _Shard(remote.url, digest, list(map(task_of, own))), pure=False).result()

        in_flight = max(LEAST_SHARDS_IN_FLIGHT, 2 * sum(client.nthreads().values()))
        try:
            for outcomes in map_threads(
                run, list(batched(items, SHARD_IMAGES, strict=False)), job.description, in_flight
            ):
                done += len(outcomes)
                yield outcomes
        finally:
            remote.purge(_job_key(digest))
    if done < len(items):
        console.print(f"  Dask's workers could not read {len(items) - done:,} of the images, so those are done here.")


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("compute.dask needs Dask. Install idpad with its `dask` extra.") from None
    try:
        client = Client(address, set_as_default=False)
    except OSError, ValueError:
        raise IdpadError(f"No Dask scheduler answers at {address}. Start it, or change compute.dask.") from None
    with client:
        yield client


def _run_shard(shard: _Shard) -> list[Outcome]:
    outcomes = []
    with suppress(StoreError):  # This worker cannot read the job, or cannot reach a store at all.
        work = _load(shard.remote, shard.job)
        for image, argument, address, known in shard.tasks:
            with suppress(RefusedError):
                content, records = _read(address), dict(known)
                result = work(StoredImage(partial(bytes, content), records, image), argument)
                outcomes.append(Outcome(image, result, dict(records.items() - known.items())))
    return outcomes


@lru_cache(maxsize=1)
def _load(remote: str, digest: str) -> Callable[[LazyImage, Any], Any]:
    # The digest came through Dask, so whoever can write to the remote still cannot choose what is unpickled.
    return pickle.loads(_read(Address(remote, _job_key(digest), checksum=digest))).load(load_on_cpu)


def _read(address: Address) -> bytes:
    content = _open_store(address.store).read(address.key, address.part)
    if address.checksum and sha256(content) != address.checksum:
        raise RefusedError("A worker read other bytes than were stored.")
    return content


def _job_key(digest: str) -> str:
    return f"idpad/jobs/{digest}"
