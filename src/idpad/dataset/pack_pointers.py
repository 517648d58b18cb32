"""The .dvc file of each pack, which names the pack's copy on the remote."""

from pathlib import Path

from ..storage.dvc_objects import object_key, pointer_of, tracked_md5


def remote_key(pack: Path) -> str:
    return object_key(tracked_md5(pointer_of(pack)) or "")
