"""The spool: a folder where each downloaded image waits, under its hash, until it is packed.

Flushing each image to disk would take longer than downloading it, so only the packs and the images that stay are
flushed. After a power failure before that, the next run finds a damaged image by its hash and downloads it again.
"""

import os
import uuid
from pathlib import Path

from ..parallel import map_threads
from .index import Index
from .index.database import ACCEPTED
from .packs import Packs, write_packs

# Some disks take milliseconds to free a file's blocks.
DELETING_THREADS = 16


def add_to_spool(spool: Path, image: str, content: bytes) -> None:
    spool.mkdir(parents=True, exist_ok=True)
    scratch = spool / f".{uuid.uuid4().hex}.partial"
    try:
        scratch.write_bytes(content)
        if (spool / image).exists():
            _flush(scratch)  # The file that it replaces may be the only copy.
        scratch.replace(spool / image)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise


def pack_accepted(index: Index, spool: Path, folder: Path) -> None:
    """Move accepted images from the spool into packs in `folder`. The spool keeps only quarantined images."""
    packs, sizes, recent = Packs(folder), {}, set(index.changed_images())
    for path in spool.glob("*"):
        if path.name in packs or not (states := index.states_of(path.name)):
            path.unlink()
        elif ACCEPTED in states:
            sizes[path.name] = path.stat().st_size
        elif path.name in recent:
            _flush(path)
    for members in write_packs(folder, sizes, lambda image: (spool / image).read_bytes()):
        list(map_threads(lambda image: (spool / image).unlink(), members, "Packing", DELETING_THREADS))


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
