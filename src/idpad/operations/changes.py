"""Locks the workspace for a change, and repairs it first."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..dataset.catalog import read_catalog
from ..dataset.index import open_index
from ..errors import IdpadError
from ..registry.models import Registry
from ..storage.store import StoreError, read_if_present
from ..workspace import Workspace
from . import repair
from .backup import LEDGER
from .creation import connect
from .disk import check_free_space
from .erasure import resume_erasure
from .ingestion import record_version
from .ownership import check_owner, record_location, record_remote
from .pack_space import drop_packs
from .state import RemovedImages
from .stored_files import stored_files


@contextmanager
def changing(workspace: Workspace, wait_seconds: float = 1) -> Iterator[None]:
    """Hold the workspace's lock. A marker file tells the next command if this one was interrupted."""
    with workspace.locked(wait_seconds):
        marker = workspace.private / "unfinished"
        repair.remove_leftovers(workspace, marker.stat().st_mtime if marker.exists() else None)
        marker.touch()
        try:
            yield
        except IdpadError:
            marker.unlink()
            raise
        else:
            marker.unlink()
        finally:
            with suppress(IdpadError):  # It must not hide the command's own error.
                repair.note_index_pushed(workspace)
                count_champions_removed_images(workspace)


def prepare(workspace: Workspace) -> None:
    """Check disk space, apply the storage settings, restore damaged files and finish any erasure."""
    with suppress(IdpadError):  # The steps below report the cause, or repair it.
        drop_packs(workspace)
    check_free_space(workspace)
    repair.restore_index(workspace)
    workspace.git.head()  # A commit in a repository that has lost its branch would start a new history.
    connect(workspace)
    with open_index(workspace.index) as index:
        record_location(index, workspace.root)
        record_remote(index, workspace.remote, workspace.root)
        remote_ledger = None
        with suppress(StoreError):  # An erasure must work while the remote is down. The push reports the outage.
            check_owner(index, workspace.remote)
            remote_ledger = read_if_present(workspace.remote, LEDGER)
        Registry(workspace.registry).restore_ledger(remote_ledger or b"")
        repair.restore_pointers(workspace)
        repair.remove_pack_leftovers(workspace, index)
        if repair.restore_files(workspace, stored_files(workspace)):
            repair.restore_champion(workspace)
        repair.check_catalog(workspace, index)
        repair.forget_lost_images(workspace, index, everywhere=index.fact("catalog") == "stale")
        resume_erasure(workspace)
        record_version(workspace, index)


def count_champions_removed_images(workspace: Workspace) -> None:
    """Store the count for `idpad status`."""
    registry, stored = Registry(workspace.registry), RemovedImages.read(workspace)
    if champion := registry.champion():
        with open_index(workspace.index) as index:
            data_version = index.fact("data_version") or ""
        if not stored or (stored.model, stored.data_version) != (champion, data_version):
            images = len(registry.removed_images(champion, read_catalog(workspace.catalog)))
            RemovedImages(model=champion, data_version=data_version, images=images).write(workspace)
