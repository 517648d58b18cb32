"""A job's images in shards that a worker can fetch from the remote alone."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache

import pandas as pd

from ..dataset.pack_pointers import remote_key
from ..dataset.packs import open_packs
from ..errors import IdpadError
from ..files import sha256
from ..serving.lazy_image import LazyImage
from ..storage.store import open_store
from ..workspace import Workspace
from .inference import Job, Row, Work

SHARD_IMAGES = 64


@dataclass(frozen=True)
class Shard:
    remote: str
    job: str
    """The SHA-256 of the job, which lies on the remote because its networks are too large to send each time."""
    images: list[tuple[str, bool, str, int, int]]
    """Each image's hash, whether it is cropped, its pack's key, and its start and size there."""


@contextmanager
def shards_of(workspace: Workspace, job: Job, images: pd.DataFrame) -> Iterator[list[Shard]]:
    """The packs must have been pushed."""
    remote, packs = workspace.remote, open_packs(workspace)
    content = pickle.dumps(job)
    key_of = cache(remote_key)
    rows = [
        (image, bool(cropped), key_of(packs.place(image)[0]), *packs.place(image)[1:])
        for image, cropped in images["cropped"].items()
    ]
    digest = sha256(content)
    remote.write(_job_key(digest), content)
    try:
        yield [
            Shard(remote.url, digest, rows[start : start + SHARD_IMAGES]) for start in range(0, len(rows), SHARD_IMAGES)
        ]
    finally:
        remote.purge(_job_key(digest))


def run_shard(shard: Shard) -> list[Row]:
    remote, work = open_store(shard.remote), _load(shard.remote, shard.job)
    return [
        work(LazyImage.of(_verified(remote.read(key, (start, size)), image)), cropped)
        for image, cropped, key, start, size in shard.images
    ]


@lru_cache(maxsize=1)
def _load(remote: str, digest: str) -> Work:
    # The digest came through Dask, so whoever can write to the remote still cannot choose what is unpickled.
    return pickle.loads(_verified(open_store(remote).read(_job_key(digest)), digest)).load()


def _verified(content: bytes, digest: str) -> bytes:
    if sha256(content) != digest:
        raise IdpadError("A worker read damaged bytes from the remote.")
    return content


def _job_key(digest: str) -> str:
    return f"idpad/jobs/{digest}"
