"""Atomic writes, and the digests that serve as ids."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has written it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def short_digest(value: object) -> str:
    """Twelve hex digits that name a JSON-serialisable value."""
    return sha256(json.dumps(value, sort_keys=True).encode())[:12]
