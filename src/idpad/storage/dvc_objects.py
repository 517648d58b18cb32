"""Reads DVC's pointers and finds the objects that they name."""

import hashlib
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from ..files import write_atomically


def md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def object_key(name: str) -> str:
    """Where DVC keeps an object, in its cache and on a remote. A folder's listing has `.dir` after its MD5."""
    return f"files/md5/{name[:2]}/{name[2:]}"


def pointer_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.dvc")


def write_pointer(path: Path) -> None:
    """Write the .dvc file that `dvc add` would, without copying the file into DVC's cache."""
    content = path.read_bytes()
    text = f"outs:\n- md5: '{md5(content)}'\n  size: {len(content)}\n  hash: md5\n  path: {path.name}\n"
    write_atomically(pointer_of(path), text.encode())


def tracked_md5(pointer: Path | str) -> str | None:
    """The object that a .dvc file, or its text, names. None if it is missing or damaged."""
    return next(iter(_outputs(_load(pointer))), None)


def stage_outputs(lock: Path, skip: Collection[str]) -> dict[str, list[str]]:
    """The objects of each stage in dvc.lock, but for the paths in `skip`. Empty if it is missing or damaged."""
    stages = _load(lock).get("stages")
    return {name: _outputs(stage, skip) for name, stage in stages.items()} if isinstance(stages, dict) else {}


def is_readable(path: Path) -> bool:
    """Whether DVC can use this .dvc file or dvc.lock. One that it cannot makes every DVC command fail."""
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA, COMPILED_SINGLE_STAGE_SCHEMA
    from voluptuous import Invalid

    try:
        if path.suffix == ".lock":
            return bool(COMPILED_LOCKFILE_SCHEMA(_load(path)))
        return [out.get("path") for out in COMPILED_SINGLE_STAGE_SCHEMA(_load(path)).get("outs") or ()] == [path.stem]
    except Invalid:
        return False


def _load(source: Path | str) -> dict[str, Any]:
    try:
        return _parse(source.read_bytes() if isinstance(source, Path) else source)
    except FileNotFoundError:
        return {}


@cache  # A night reads every pack's pointer several times, and each takes a millisecond to parse.
def _parse(text: bytes | str) -> dict[str, Any]:
    try:
        loaded = YAML(typ="safe").load(text)
    except YAMLError:
        return {}
    return loaded if isinstance(loaded, dict) else {}


def _outputs(stage: Any, skip: Collection[str] = ()) -> list[str]:
    try:
        names = [out["md5"] for out in stage["outs"] if out["path"] not in skip]
        return [name for name in names if re.fullmatch(r"[0-9a-f]{32}(\.dir)?", name)]
    except KeyError, TypeError:
        return []
