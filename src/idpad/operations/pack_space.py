"""Drops packs from the local disk when it runs short, once the remote is seen to hold them intact."""

import shutil
from pathlib import Path

from ..dataset.index import open_index
from ..dataset.pack_contents import drop
from ..dataset.packs import list_packs, track_new_packs
from ..progress import console
from ..storage.dvc_objects import pointer_of
from ..storage.git import PACK_POINTERS
from ..storage.store import read_if_present
from ..workspace import Workspace
from . import backup
from .ownership import check_owner
from .stored_files import pack_files

GB = 10**9


def excess_bytes(workspace: Workspace, needed: int = 0) -> float:
    """How much of the packs must leave the disk to meet the `disk` settings, with room for `needed` more bytes."""
    limits, local = workspace.settings.disk, sum(map(_local_size, list_packs(workspace.packs)))
    excess = 0 if limits.max_packs_gb is None else local - limits.max_packs_gb * GB
    if limits.keep_free_gb is not None and not remote_is_on_this_disk(workspace):
        excess = max(excess, limits.keep_free_gb * GB + needed - shutil.disk_usage(workspace.root).free)
    return max(0, min(excess, local))


def remote_is_on_this_disk(workspace: Workspace) -> bool:
    folder = workspace.folder_of(workspace.settings.storage.remote)
    return folder is not None and (not folder.exists() or folder.stat().st_dev == workspace.root.stat().st_dev)


def drop_packs(workspace: Workspace, needed: int = 0) -> None:
    """Drop the oldest packs, until the `disk` settings are met. Each is first read back from the remote."""
    if not (excess := excess_bytes(workspace, needed)):
        return
    with open_index(workspace.index) as index:
        check_owner(index, workspace.remote)
    # Repair deletes a pointer that git does not have, and the pack's key would be lost with it.
    uncommitted = {workspace.root / name for name in workspace.git.changed(PACK_POINTERS)}
    local = [file for file in pack_files(workspace) if _local_size(file.copies[0])]
    count = 0
    for file in sorted(local, key=lambda file: file.copies[0].stat().st_mtime):
        if excess <= 0:
            break
        pack = file.copies[0]
        content = None if pointer_of(pack) in uncommitted else read_if_present(workspace.remote, file.key)
        if file.is_intact(content, {}) and content == pack.read_bytes():
            excess -= _local_size(pack)
            drop(pack)
            count += 1
    if count:
        console.print(f"Packs dropped from this disk: {count:,}. Their images are now read from the remote.")


def make_room(workspace: Workspace, needed: int = 0) -> None:
    """As `drop_packs`, for a step that has written packs that are not yet committed or pushed."""
    # Between rounds it always pushes: a remote on this disk must take its room before the next round is sized.
    if needed or excess_bytes(workspace):
        track_new_packs(workspace)
        workspace.git.commit("Record new packs")
        backup.push(workspace)
        drop_packs(workspace, needed)


def _local_size(pack: Path) -> int:
    return pack.stat().st_size if pack.exists() else 0
