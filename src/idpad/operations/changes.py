"""The frame around every change to a workspace."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..creation import connect
from ..dataset.catalog import read_catalog
from ..dataset.index import open_index
from ..progress import console
from ..registry.models import Registry
from ..workspace import Workspace
from .erasing import resume_erasure
from .housekeeping import check_free_space
from .journal import Taint
from .repair import clean_up, restore_damaged_data


@contextmanager
def changing(workspace: Workspace, wait_seconds: float = 1) -> Iterator[None]:
    """Hold the workspace's lock, after repairing it if the last change did not end."""
    with workspace.locked(wait_seconds):
        marker = workspace.private / "unfinished"
        if marker.exists():
            clean_up(workspace)
        marker.touch()
        try:
            yield
        finally:
            _note_taint(workspace)
        (workspace.private / "dvc.lock").unlink(missing_ok=True)
        marker.unlink()


def prepare(workspace: Workspace) -> None:
    """Bring the workspace's parts into agreement, before work that relies on them."""
    check_free_space(workspace)
    with open_index(workspace):
        connect(workspace)
    Registry(workspace.registry).settle()
    for pack in restore_damaged_data(workspace):
        console.print(f"The pack {pack} was missing or damaged, and has been restored.")
    resume_erasure(workspace)


def _note_taint(workspace: Workspace) -> None:
    registry, noted = Registry(workspace.registry), Taint.read(workspace)
    if champion := registry.champion():
        with open_index(workspace) as index:
            data_version = index.fact("data_version") or ""
        if not noted or (noted.model, noted.data_version) != (champion, data_version):
            images = len(registry.disowned(champion, read_catalog(workspace.catalog)))
            Taint(model=champion, data_version=data_version, images=images).write(workspace)
