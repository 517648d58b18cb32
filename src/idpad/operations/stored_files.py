"""The files that never change once written, and that idpad keeps both in the workspace and on the remote."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..dataset.index import open_index
from ..dataset.pack_contents import is_dropped
from ..files import sha256
from ..registry.models import Registry
from ..serving.bundle import DamagedBundleError, read_contents
from ..serving.model_store import contents_key, file_key
from ..stages.graph import COMMANDS
from ..storage.dvc_objects import md5, object_key, pointer_of, stage_outputs, tracked_md5
from ..storage.git import OWN_FILES, PACK_POINTERS
from ..workspace import Workspace
from .remote_status import PREFIX
from .state import RemoteFile
from .stored_scores import score_files, scores_folder


class StoredFile(NamedTuple):
    key: str
    """On the remote."""
    copies: list[Path]
    is_valid: Callable[[bytes], bool]
    required: bool = False
    """The command cannot go on without it."""

    always_read: bool = False
    """It is verified on every run, because a bad disk changes no file's time."""

    has_checksum: bool = True
    """Whether `is_valid` sees every change of the content."""

    dropped: bool = False
    """It is a pack that only the remote holds, on purpose."""

    spares: tuple[Path, ...] = ()
    """Copies that may exist, and that idpad never makes."""

    def is_intact(self, content: bytes | None, pushed: Mapping[str, RemoteFile]) -> bool:
        """A file without a checksum of its own is also compared with what was first pushed."""
        if content is None or not self.is_valid(content):
            return False
        return self.has_checksum or self.key not in pushed or pushed[self.key].md5 == md5(content)


def stored_files(workspace: Workspace) -> Iterator[StoredFile]:
    """A file that lists others is read after it is yielded, so that the caller can repair it first."""
    cache = workspace.dvc.cache

    def dvc_object(name: str, *paths: Path) -> StoredFile:
        key = object_key(name)
        return StoredFile(key, [*paths, cache / key], partial(_has_md5, name[:32]))

    yield from pack_files(workspace)
    if catalog := tracked_md5(pointer_of(workspace.catalog)):
        yield dvc_object(catalog, workspace.catalog)
    # The catalog of every earlier data version is kept for `idpad restore`.
    history = workspace.git.run("log", "--patch", "--format=", "--", str(pointer_of(workspace.catalog)))
    yield from map(dvc_object, sorted(set(re.findall(r"md5: ([0-9a-f]{32})", history)) - {catalog}))

    stages = stage_outputs(workspace.root / "dvc.lock", skip=OWN_FILES)
    outputs = [
        tracked_md5(pointer_of(workspace.manifests)),
        *(name for own in COMMANDS for name in stages.get(own, ())),
    ]
    for name in filter(None, outputs):
        yield (listing := dvc_object(name))
        if name.endswith(".dir") and (content := _valid_content(listing)):
            yield from (dvc_object(entry["md5"]) for entry in json.loads(content))

    registry = Registry(workspace.registry)
    entries, champion = registry.ledger.entries(), registry.champion()
    versions = {entry.data_version for entry in entries if entry.attempt}
    seen = set()  # Models share files. The champion comes first, so that each of its files is always read.
    for model in dict.fromkeys(filter(None, [champion, *(entry.model for entry in entries)])):
        for file in model_files(workspace, model, False):
            if file.key not in seen:
                seen.add(file.key)
                yield file._replace(always_read=model == champion)
    versions |= {path.stem for path in workspace.registry.glob("data/*.parquet")}
    for version in sorted(filter(None, versions)):
        yield _registry_file(workspace, registry.catalog_path(version), _is_table)
    for report in dict.fromkeys(entry.report_name for entry in entries if entry.is_verdict):
        yield _registry_file(workspace, workspace.reports / report, lambda content: b"</html>" in content[-64:])
    with open_index(workspace.index) as index:
        names = sorted(set(score_files(index).values()))
    for name in names:
        yield StoredFile(object_key(name), [scores_folder(workspace) / name], partial(_has_md5, name))


def pack_files(workspace: Workspace) -> Iterator[StoredFile]:
    """DVC's cache holds a pack only if 0.1.0, or a `dvc` command run by hand, put it there."""
    cache = workspace.dvc.cache
    for pointer in sorted(workspace.root.glob(PACK_POINTERS)):
        if name := tracked_md5(pointer):
            key, pack, is_valid = object_key(name), pointer.with_suffix(""), partial(_has_md5, name)
            yield StoredFile(key, [pack], is_valid, required=True, dropped=is_dropped(pack), spares=(cache / key,))


def model_files(workspace: Workspace, model: str, required: bool) -> Iterator[StoredFile]:
    folder = workspace.registry
    yield (
        listing := _registry_file(workspace, folder / contents_key(model), partial(_is_contents_of, model), required)
    )
    if content := _valid_content(listing):
        contents = read_contents(content)
        for name, checksum in contents.checksums.items():
            file = _registry_file(
                workspace, folder / file_key(contents, name), partial(_has_sha256, checksum), required
            )
            yield file._replace(has_checksum=True)


def read_if_exists(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _registry_file(
    workspace: Workspace, path: Path, is_valid: Callable[[bytes], bool], required: bool = False
) -> StoredFile:
    return StoredFile(f"{PREFIX}{path.relative_to(workspace.root)}", [path], is_valid, required, has_checksum=False)


def _valid_content(file: StoredFile) -> bytes | None:
    return content if file.is_intact(content := read_if_exists(file.copies[0]), {}) else None


def _is_contents_of(model: str, content: bytes) -> bool:
    try:
        return read_contents(content).model == model
    except DamagedBundleError:
        return False


def _has_md5(checksum: str, content: bytes) -> bool:
    return md5(content) == checksum


def _has_sha256(checksum: str, content: bytes) -> bool:
    return sha256(content) == checksum


def _is_table(content: bytes) -> bool:
    from ..dataset.catalog import read_table  # `idpad status` imports this module, and needs no pandas.

    return read_table(io.BytesIO(content)) is not None
