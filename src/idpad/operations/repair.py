"""Puts right what a kill or a bad disk left behind, so that the next run needs no help."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from ..dataset.history import POINTERS, History
from ..dataset.tracking import Tracking, md5_of, object_key, tracked_md5
from ..errors import IdpadError
from ..files import write_whole
from ..workspace import Workspace


def keep_lock_file(workspace: Workspace) -> None:
    """DVC rewrites dvc.lock in place, so a kill can cut it short."""
    if (lock := workspace.root / "dvc.lock").exists():
        write_whole(workspace.private / "dvc.lock", lock.read_bytes())


def clean_up(workspace: Workspace) -> None:
    root, history = workspace.root, History(workspace.root)
    stale = [*root.glob(".dvc/tmp/*lock*"), *root.glob(".git/*.lock"), *root.glob(".git/refs/**/*.lock")]
    for folder in (
        workspace.private,
        workspace.packs.parent,
        workspace.manifests,
        workspace.candidate,
        workspace.registry,
    ):
        stale += folder.rglob(".*.partial")
    for path in stale + list(root.glob(".dvc/cache/**/*.tmp")):
        if path.is_file():
            path.unlink()
    # Pointers are written in place too. The committed ones are whole, and the rest will be made again.
    history.git("reset", "--quiet", "--", *POINTERS)
    for name in history.paths("--others", "--", *POINTERS):
        (root / name).unlink()
    if changed := history.paths("--modified", "--", *POINTERS):
        history.git("checkout", "--quiet", "--", *changed)
    if (kept := workspace.private / "dvc.lock").exists():
        shutil.copy(kept, root / "dvc.lock")


def restore_damaged_data(workspace: Workspace) -> list[str]:
    """Check each pack whose size or time has changed, and fetch again those that are missing or damaged."""
    record = workspace.private / "verified.json"
    verified = json.loads(record.read_text()) if record.exists() else {}
    stamps, restored = {}, []
    for pointer in sorted(workspace.packs.glob("*.zip.dvc")):
        pack = pointer.with_suffix("")
        if verified.get(pack.name) != _stamp(pack) and md5_of(pack) != (md5 := tracked_md5(pointer)):
            _restore(workspace, pointer, md5)
            restored.append(pack.name)
        stamps[pack.name] = _stamp(pack)
    if stamps != verified:
        write_whole(record, json.dumps(stamps).encode())
    return restored


def _restore(workspace: Workspace, pointer: Path, md5: str) -> None:
    pack, cached = pointer.with_suffix(""), workspace.dvc_cache / object_key(md5)
    if md5_of(cached) != md5:
        cached.unlink(missing_ok=True)
        with suppress(IdpadError):  # The check below says more than DVC's error would.
            Tracking(workspace.root).fetch(pointer)
    if md5_of(cached) != md5:
        raise IdpadError(
            f"The pack {pack.name} is damaged, and the remote has no sound copy of it. "
            "Check storage.remote, or restore the pack from a backup."
        )
    write_whole(pack, cached.read_bytes())


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_ctime_ns] if path.exists() else []
