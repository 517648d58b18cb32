"""Keeps a night's downloads within the free disk space. What does not fit is left for the next round."""

import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from ..errors import IdpadError
from ..imaging.decoding import MAX_BYTES
from .counts import IngestCounts
from .scan import SourceFile

# In the spool or a pack, and in a remote that may be a folder on the same disk.
COPIES = 2
RESERVED_BYTES = 2**29


def files_that_fit(folder: Path, files: list[SourceFile]) -> list[SourceFile]:
    """The files to download now. The others count as waiting."""
    free = shutil.disk_usage(folder).free
    needed, room = room_for(files), max(0, free - RESERVED_BYTES)
    if needed <= room:
        return files
    # A folder becomes a batch, which is validated as a whole, so one is divided only if no whole one fits.
    batches: dict[str, list[SourceFile]] = defaultdict(list)
    for file in files:
        batches[file.folder].append(file)
    fitting, left = [], room
    for batch in batches.values():
        if (size := room_for(batch)) <= left:
            fitting += batch
            left -= size
    if not fitting:
        batch = next(iter(batches.values()))
        fitting = batch[: sum(total <= room for total in accumulate(room_for([file]) for file in batch))]
    if not fitting:
        raise IdpadError(
            f"The images that are left to download need {(needed + RESERVED_BYTES) / 1e9:.1f} GB in the workspace, and "
            f"{free / 1e9:.1f} GB is free. Free some space and run again, or put storage.remote on another disk, so "
            "that packs can be dropped from this one."
        )
    return fitting


def counts_of_rounds(earlier: IngestCounts, last: IngestCounts, repeats: bool) -> IngestCounts:
    """`repeats` is whether the last round counted the earlier rounds' files again, as `idpad add` does."""
    known = earlier.accepted + earlier.corrected
    return replace(
        last,
        accepted=earlier.accepted + last.accepted,
        corrected=earlier.corrected + last.corrected,
        duplicates=max(0, last.duplicates - known) if repeats else earlier.duplicates + last.duplicates,
        quarantined=last.quarantined if repeats else earlier.quarantined + last.quarantined,
        unlabelled=max(earlier.unlabelled, last.unlabelled),
        erased=max(earlier.erased, last.erased),
        batches=earlier.batches + last.batches,
        held=list(dict.fromkeys(earlier.held + last.held)),
    )


def room_for(files: list[SourceFile]) -> int:
    return COPIES * sum(file.entry.size for file in files if file.entry.size <= MAX_BYTES)
