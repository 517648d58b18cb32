"""Putting the champion where servers read it."""

from ..errors import IdpadError
from ..files import write_whole
from ..serving.shelf import POINTER, Shelf
from ..stores.store import read_if_present
from ..workspace import Workspace
from .models import Registry

_NOTE = "published.json"


def publish(workspace: Workspace) -> None:
    """Publish the champion unless it is there already: the bundle first, then the pointer, conditionally."""
    registry = Registry(workspace.registry)
    if not (pointer := registry.pointer()):
        return
    target = Shelf(workspace.store(workspace.settings.storage.publish))
    standing = read_if_present(target.store, POINTER)
    if standing == pointer:
        _note(workspace, pointer)
        return
    if (live := target.parse_pointer(standing)) and live not in {entry.champion for entry in registry.reigns()}:
        raise IdpadError(
            f"{target.store.url} serves model {live}, which this workspace never promoted, so it was left as it "
            f"is. Change storage.publish, or delete {POINTER} there to take over."
        )
    target.put(registry.bundle(registry.parse_pointer(pointer) or ""))
    target.store.replace(POINTER, pointer, standing)
    _note(workspace, pointer)


def is_published(workspace: Workspace) -> bool:
    """Whether the last publishing that succeeded was of the champion. It asks nothing of the network."""
    note = workspace.private / _NOTE
    return Registry(workspace.registry).pointer() == (note.read_bytes() if note.exists() else None)


def _note(workspace: Workspace, pointer: bytes) -> None:
    if not is_published(workspace):
        write_whole(workspace.private / _NOTE, pointer)
