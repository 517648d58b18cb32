"""Removes erased images from the packs, those that are only on the remote included."""

from ..dataset.index import Index
from ..dataset.index.erasures import OBJECTS_TO_PURGE
from ..dataset.pack_contents import contents_of, is_dropped, toc_of
from ..dataset.packs import list_packs, open_packs, write_pack
from ..parallel import map_threads
from ..storage.dvc_objects import md5, pointer_of, tracked_md5
from ..workspace import Workspace
from .pack_space import make_room


def rewrite_packs(workspace: Workspace, index: Index, images: set[str]) -> None:
    """Replace each pack that holds one of the images, and note the old one for the purge of the remote."""
    packs, threads = open_packs(workspace), workspace.settings.intake.threads
    # Dropped packs come last, so that a remote that is down leaves no copy on this disk.
    for pack in sorted(list_packs(workspace.packs), key=is_dropped):
        members, dropped = set(contents_of(pack).images), is_dropped(pack)
        if members.isdisjoint(images):
            continue
        if kept := list(members - images):
            contents = dict(zip(kept, map_threads(packs.read, kept, "Rewriting a pack", threads), strict=True))
            write_pack(workspace.packs, kept, contents.__getitem__)
        with index:
            index.add_to_do(OBJECTS_TO_PURGE, [tracked_md5(pointer_of(pack)) or md5(pack.read_bytes())])
        for path in (toc_of(pack), pointer_of(pack), pack):
            path.unlink(missing_ok=True)
        if dropped:
            make_room(workspace)
