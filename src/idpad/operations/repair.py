"""Repairs what a killed command or a damaged disk left behind, or stops with the cause and the fix."""

import json
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from ..dataset.index import DamagedIndexError, Index, open_index
from ..dataset.index.copies import count_changes, is_consistent, verified_copy
from ..dataset.index.database import ACCEPTED
from ..dataset.index.erasures import OBJECTS_TO_PURGE
from ..dataset.pack_contents import DamagedPackError, contents_of, drop, is_dropped, toc_of
from ..dataset.packs import list_packs, open_packs
from ..errors import IdpadError
from ..files import sha256, write_atomically
from ..progress import console
from ..registry.models import Registry
from ..serving.model_store import ModelStore
from ..storage.dvc_objects import is_readable, md5, pointer_of, tracked_md5
from ..storage.git import PACK_POINTERS, POINTERS
from ..storage.store import StoreError, read_if_present
from ..workspace import Workspace
from .backup import last_push
from .ownership import INDEX
from .pack_space import excess_bytes
from .salvage import salvage_pack
from .state import RemoteFile, Verified
from .stored_files import StoredFile, read_if_exists

IDLE_SECONDS = 60
INDEX_AHEAD = ".index"
"""A file in `unpushed`, present whenever the index may hold changes that the remote lacks."""


def remove_leftovers(workspace: Workspace, interrupted_at: float | None) -> None:
    """Delete DVC's unusable state and, after an interrupted command, its scratch files."""
    shutil.rmtree(workspace.dvc_site_cache, ignore_errors=True)
    workspace.git.remove_own_locks()
    workspace.git.remove_broken_tags()
    workspace.git.rebuild_damaged_index()
    readers_and_writers = workspace.root / ".dvc/tmp/rwlock"
    if not _is_json(read_if_exists(readers_and_writers) or b""):
        readers_and_writers.unlink(missing_ok=True)
    if interrupted_at is not None:
        # A rollback may be writing in the registry itself, so only its subfolders are searched.
        own = [workspace.private, workspace.catalog.parent, workspace.manifests, workspace.candidate]
        scratch = [path for folder in [*own, *workspace.registry.glob("*/")] for path in folder.rglob(".*.partial")]
        # Another project may be writing to a shared cache right now.
        idle_since = time.time() - (IDLE_SECONDS if workspace.dvc.shares_cache else 0)
        cached = [path for pattern in (".*.partial", "*.tmp") for path in workspace.dvc.cache.rglob(pattern)]
        scratch += [path for path in cached if interrupted_at <= path.stat().st_mtime <= idle_since]
        for path in scratch:
            path.unlink(missing_ok=True)


def restore_index(workspace: Workspace) -> None:
    """Verify the index. A damaged one is replaced by the remote's copy, if that loses no change."""
    pushed, ahead = last_push(workspace), workspace.unpushed / INDEX_AHEAD
    expected = pushed.files[INDEX].md5 if INDEX in pushed.files else None
    try:
        with open_index(workspace.index) as index:
            if (changes := count_changes(workspace.index)) < pushed.index_changes:
                intact = False  # An older copy was put in its place, and would undo erasures.
            elif expected and not ahead.exists() and changes == pushed.index_changes:
                intact = md5(index.serialize()) == expected
            else:
                intact = is_consistent(index)
    except DamagedIndexError:
        if not expected and not workspace.index.exists():
            raise
        intact = False
    if not intact:
        copy = None if ahead.exists() else verified_copy(read_if_present(workspace.remote, INDEX))
        if not copy or md5(copy) != expected:
            raise DamagedIndexError(
                f"{workspace.index} is damaged or out of date, and the remote's copy may lack its last changes. "
                "Run `idpad recover NEW_FOLDER --remote URL`, and repeat any erasure, withdrawal or "
                "relabelling since the last push."
            )
        write_atomically(workspace.index, copy)
        console.print("The index was missing, damaged or out of date, and has been restored.")
    write_atomically(ahead, b"")


def note_index_pushed(workspace: Workspace) -> None:
    if workspace.index.exists() and count_changes(workspace.index) == last_push(workspace).index_changes:
        (workspace.unpushed / INDEX_AHEAD).unlink(missing_ok=True)


def restore_pointers(workspace: Workspace) -> None:
    """Repair idpad's .dvc files and dvc.lock, which DVC writes in place. An edit that leaves one valid is kept."""
    for name, committed in workspace.git.changed(*POINTERS).items():
        path = workspace.root / name
        last = workspace.git.run("show", f"HEAD:{name}") if committed else None
        # A pack never changes, so neither does the object that its pointer names.
        if is_readable(path) and (path.parent != workspace.packs or (last and tracked_md5(last) == tracked_md5(path))):
            continue
        # The copy of dvc.lock is from after the last stage that finished.
        if (kept := workspace.private / name).exists() and is_readable(kept):
            last = kept.read_text()
        if last:
            write_atomically(path, last.encode())
        else:
            path.unlink(missing_ok=True)


def remove_pack_leftovers(workspace: Workspace, index: Index) -> None:
    """Delete the pointers of replaced packs, and each .toc file that does not stand for a dropped pack."""
    # An interrupted erasure may have replaced a pack that the remote never had, and that cannot be restored.
    if replaced := index.to_do(OBJECTS_TO_PURGE):
        held = set(list_packs(workspace.packs))
        for pointer in workspace.root.glob(PACK_POINTERS):
            # One that is only dropped has not been replaced yet, and still holds other people's images.
            if tracked_md5(pointer) in replaced and pointer.with_suffix("") not in held:
                pointer.unlink()
    for pack in list_packs(workspace.packs):
        if is_dropped(pack) and not pointer_of(pack).exists():
            raise IdpadError(
                f"The pack {pack.name} is only on the remote, and {pointer_of(pack)}, which says where, is in no "
                "current commit. `git reflog` lists earlier commits: restore it from one, and commit it."
            )
        if toc_of(pack).exists() and not (is_dropped(pack) and _has_contents(pack)):
            toc_of(pack).unlink()


def restore_files(workspace: Workspace, files: Iterable[StoredFile]) -> list[StoredFile]:
    """Verify each copy whose size or time has changed, and replace a bad one from another copy or the remote.

    Returns the files that could not be restored.
    """
    verified, pushed = Verified.read(workspace) or Verified(), last_push(workspace).files
    stamps: dict[str, list[int]] = {}
    lost = []
    for file in files:
        if file.dropped:
            continue
        doubted = [path for path in file.copies if file.always_read or verified.stamps.get(str(path)) != _stamp(path)]
        bad = [path for path in doubted if not file.is_intact(read_if_exists(path), pushed)]
        if bad and not _restore(workspace, file, bad, pushed):
            lost.append(file)
            continue
        stamps |= {str(path): _stamp(path) for path in file.copies}
    if (stamps := verified.stamps | stamps) != verified.stamps:
        Verified(stamps={path: stamp for path, stamp in stamps.items() if Path(path).exists()}).write(workspace)
    return lost


def check_catalog(workspace: Workspace, index: Index) -> None:
    """Have the catalog built again from the index, unless it is the one that the index last recorded."""
    pointer = pointer_of(workspace.catalog)
    tracked = tracked_md5(pointer)
    if index.fact("data_version") and not (
        tracked and workspace.catalog.exists() and index.fact("catalog_md5") in (None, tracked)
    ):
        pointer.unlink(missing_ok=True)
        with index:
            index.mark_catalog_stale()


def forget_lost_images(workspace: Workspace, index: Index, everywhere: bool) -> None:
    """Forget the files whose bytes are neither in the spool nor in a pack, so that the next run reads them again.

    Their subjects keep their splits. Accepted files are checked only with `everywhere`.
    """
    files = index.image_files() if everywhere else index.unaccepted_files()
    # Whatever has not changed since the last push was verified before it.
    verified_at = pushed.timestamp() if (pushed := last_push(workspace).time) else 0
    if missing := [file for file in files if not _is_spooled(workspace.spool / file.image, verified_at)]:
        packs = open_packs(workspace)
        if lost := [file for file in missing if file.image not in packs]:
            with index:
                index.delete_files(file.id for file in lost)
                index.forget_listing()
                if any(file.state == ACCEPTED for file in lost):
                    index.mark_catalog_stale()


def restore_champion(workspace: Workspace) -> None:
    """If the registry and the remote have both lost the champion, the published copy may be whole."""
    registry = Registry(workspace.registry)
    if champion := registry.champion():
        try:
            registry.bundle(champion)
        except IdpadError:
            with suppress(IdpadError):  # Whatever needs the champion then fails with the cause, and erasure works.
                registry.put(ModelStore(workspace.store(workspace.settings.storage.publish)).bundle(champion))


def _restore(workspace: Workspace, file: StoredFile, bad: list[Path], pushed: Mapping[str, RemoteFile]) -> bool:
    spares = (path for path in file.spares if file.is_intact(read_if_exists(path), pushed))
    good, path = next(chain((path for path in file.copies if path not in bad), spares), None), file.copies[0]
    try:
        content = good.read_bytes() if good else read_if_present(workspace.remote, file.key)
    except StoreError:
        if file.required:
            raise
        return False
    if content is not None and file.is_intact(content, pushed):
        for copy in bad:
            write_atomically(copy, content)
        if path in bad and (file.required or file.always_read):
            console.print(f"{path.relative_to(workspace.root)} was missing or damaged, and has been restored.")
        if path.parent == workspace.packs and not good and excess_bytes(workspace):
            drop(path)  # It has just been read from the remote. An archive may be larger than this disk.
        return True
    if path.parent == workspace.packs:
        salvage_pack(workspace, file, content)
    elif file.required:
        raise IdpadError(
            f"{path} is missing or damaged, and so is {workspace.remote.url}{file.key}. Restore either from a backup."
        )
    elif {workspace.registry, workspace.reports}.isdisjoint(path.parents):
        # What DVC tracks is built again. A damaged report stays. So does a model, which says so if it is ever used.
        for copy in file.copies:
            copy.unlink(missing_ok=True)
    return False


def _has_contents(pack: Path) -> bool:
    try:
        return bool(contents_of(pack))
    except DamagedPackError:
        return False


def _is_spooled(path: Path, verified_at: float) -> bool:
    return path.exists() and (path.stat().st_ctime < verified_at or sha256(path.read_bytes()) == path.name)


def _is_json(content: bytes) -> bool:
    try:
        return isinstance(json.loads(content), dict)
    except ValueError:
        return False


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_ctime_ns] if path.exists() else []
