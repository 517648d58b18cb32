"""Keeps a night's downloads within the free disk space."""

import shutil
from pathlib import Path

from ..errors import IdpadError
from ..imaging.decoding import MAX_BYTES
from .scan import SourceFile

# In the spool, in a pack, in DVC's cache, and in a remote that may be a folder on the same disk.
COPIES = 3


def files_that_fit(folder: Path, files: list[SourceFile]) -> list[SourceFile]:
    """The files to download now. The others count as waiting."""
    needed = COPIES * sum(file.entry.size for file in files if file.entry.size <= MAX_BYTES)
    if needed > (free := shutil.disk_usage(folder).free):
        raise IdpadError(
            f"The new images need {needed / 1e9:.1f} GB in the workspace, and {free / 1e9:.1f} GB is free. "
            "Nothing was downloaded. Free some space and run again."
        )
    return files
