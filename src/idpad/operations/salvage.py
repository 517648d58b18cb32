"""Saves what it can of a pack of which every copy is damaged."""

import io
import zipfile

from ..dataset.index import open_index
from ..dataset.index.erasures import OBJECTS_TO_PURGE
from ..dataset.packs import write_pack
from ..errors import IdpadError
from ..files import sha256
from ..progress import console
from ..storage.dvc_objects import pointer_of, tracked_md5
from ..workspace import Workspace
from .alerts import alert
from .stored_files import StoredFile, read_if_exists


def salvage_pack(workspace: Workspace, file: StoredFile, remote_copy: bytes | None) -> None:
    """Its undamaged images go into a new pack. The others are read from the source again, if they are still there."""
    pack, members, images = file.copies[0], set[str](), dict[str, bytes]()
    for content in filter(None, [*map(read_if_exists, (pack, *file.spares)), remote_copy]):
        found = _read_members(content)
        members |= set(found)
        images |= {name: image for name, image in found.items() if sha256(image) == name}
    if not images:
        raise IdpadError(
            f"The pack {pack.name} is missing or unreadable, and so is {workspace.remote.url}{file.key}. Check "
            f"storage.remote, or restore that object from a backup. To go on without its images, run "
            f"`git rm data/packs/{pack.name}.dvc` and `git commit` in the workspace, and delete data/catalog.parquet."
        )
    if write_pack(workspace.packs, images, images.__getitem__) == pack:
        return
    with open_index(workspace.index) as index, index:
        # The damaged copies are purged as after an erasure, which could not reach them later.
        index.add_to_do(OBJECTS_TO_PURGE, [tracked_md5(pointer_of(pack)) or ""])
        index.mark_catalog_stale()
    for path in (pack, *file.spares, pointer_of(pack)):
        path.unlink(missing_ok=True)
    message = (
        f"Every copy of the pack {pack.name} was damaged. {len(images):,} of its {len(members):,} images were saved. "
        "The next run reads the others from the source again, if they are still there."
    )
    console.print(message, style="yellow")
    alert(workspace, "pack_damaged", message, {})


def _read_members(content: bytes) -> dict[str, bytes]:
    """A member that cannot be read is empty."""
    members = {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.infolist():
                try:
                    members[member.filename] = archive.read(member)
                except Exception:  # zipfile raises many kinds on a damaged header.
                    members[member.filename] = b""
    except zipfile.BadZipFile, ValueError, NotImplementedError:
        pass
    return members
