"""The spool: a folder where each downloaded image waits, under its hash, until it is packed.

Flushing each image to disk would take longer than downloading it, so only the packs and the images that stay are
flushed. After a power failure before that, the next run finds a damaged image by its hash and downloads it again.
"""

import uuid
from pathlib import Path

from ..files import flush
from ..parallel import map_threads

# Some disks take milliseconds to free a file's blocks.
DELETING_THREADS = 16


def add_to_spool(spool: Path, image: str, content: bytes) -> None:
    spool.mkdir(parents=True, exist_ok=True)
    scratch = spool / f".{uuid.uuid4().hex}.partial"
    try:
        scratch.write_bytes(content)
        if (spool / image).exists():
            flush(scratch)  # The file that it replaces may be the only copy.
        scratch.replace(spool / image)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise


def remove_from_spool(spool: Path, images: list[str]) -> None:
    list(map_threads(lambda image: (spool / image).unlink(), images, "Packing", DELETING_THREADS))
